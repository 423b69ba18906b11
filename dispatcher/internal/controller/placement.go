package controller

import (
	"cmp"
	"context"
	"slices"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
	"github.com/terrajob/terrajob/dispatcher/internal/problem"
	"github.com/terrajob/terrajob/dispatcher/internal/site"
	"github.com/terrajob/terrajob/dispatcher/internal/zone"
)

// selectZone keeps an open run in the zone that it started in, whatever the namespace's labels now say.
func (p *pass) selectZone(ctx context.Context) (zone.Settings, error) {
	seen := cmp.Or(p.object.Status.Ledger, &v1alpha1.LedgerStatus{})
	if p.object.Status.Run.IsOpen() {
		all, err := p.Zones.All(ctx)
		if i := slices.IndexFunc(all, func(s zone.Settings) bool { return s.Name == seen.Zone }); i >= 0 {
			return all[i], err
		}
	}
	return p.zoneOfNamespace(ctx)
}

func (p *pass) zoneOfNamespace(ctx context.Context) (zone.Settings, error) {
	seen := cmp.Or(p.object.Status.Ledger, &v1alpha1.LedgerStatus{})
	settings, err := p.Zones.Select(ctx, p.namespace, seen.Zone)
	if want := p.object.Spec.Zone; err == nil && want != "" && want != settings.Name {
		return settings, problem.Stall(problem.ZoneConflict,
			"spec.zone expects the zone %s, but the namespace is in the zone %s. "+
				"Create that TrustZone and label the namespace for it, or correct spec.zone.", want, settings.Name)
	}
	if err == nil && seen.Zone != "" && seen.Zone != settings.Name && p.hasState() {
		return settings, problem.Stall(problem.ZoneChanged,
			"The object's state is in the zone %s, but its namespace is now in the zone %s. "+
				"Undo that change; docs/zones.md says how to move state on purpose.", seen.Zone, settings.Name)
	}
	return settings, err
}

// checkZone is for a pass that an open run kept in its zone, once that run is closed.
func (p *pass) checkZone(ctx context.Context) error {
	settings, err := p.zoneOfNamespace(ctx)
	if err == nil && settings.Name != p.zone.Name {
		return problem.Wait(problem.ZoneChanged, "The namespace is now in the zone %s.", settings.Name)
	}
	return err
}

func (p *pass) hasState() bool { return p.object.Status.State != nil || p.object.Status.Hold != nil }

// siteForNewRun returns where the object's next Job would run, if its zone allows that Job.
func (p *pass) siteForNewRun(ctx context.Context) (*site.Site, error) {
	where, err := p.Sites.Open(ctx, p.name.Namespace, p.clusterName())
	switch {
	case err != nil:
		return nil, err
	case where.Name != "" && where.Zone != p.zone.Name:
		return nil, problem.Stall(problem.ZoneConflict,
			"RunnerCluster %s is in the zone %s, and this object in the zone %s. Use a cluster of its own zone.",
			where.Name, where.Zone, p.zone.Name)
	case where.Closing && !p.deleting() && p.current().LastRun == nil:
		return nil, problem.Stall(problem.ClusterInvalid,
			"RunnerCluster %s is being deleted, and takes no new objects.", where.Name)
	}
	return where, checkPolicy(&p.object.Spec, p.zone.Settings, where.Defaults)
}

func (p *pass) clusterName() string {
	if ref := p.object.Spec.ClusterRef; ref != nil {
		return ref.Name
	}
	return ""
}

// placeRun returns the namespace for a new Job.
func (p *pass) placeRun(where *site.Site, deletion bool) (string, error) {
	if p.namespace.DeletionTimestamp == nil || (where.Name != "" && deletion) {
		return cmp.Or(where.Namespace, p.name.Namespace), nil
	}
	spec, template := &p.object.Spec, p.object.Spec.RunnerPodTemplate.Spec
	switch {
	case !deletion:
		return "", problem.Wait(problem.DeletionBlocked, "The namespace is being deleted, and accepts no Job.")
	case p.zone.Teardown == "":
		return "", problem.Stall(problem.DeletionBlocked,
			"The namespace is being deleted and accepts no Job, and no teardown namespace is set. "+
				"An administrator can set the chart's teardownNamespace. %s", wayOut)
	case spec.ServiceAccountName+spec.PlanServiceAccountName != "" ||
		len(template.Volumes)+len(template.InitContainers)+len(template.ImagePullSecrets) > 0:
		return "", problem.Stall(problem.DeletionBlocked,
			"The namespace is being deleted and accepts no Job. The destroy cannot run in the teardown "+
				"namespace while the object names a service account, volumes, init containers or pull secrets. "+
				"Remove those. %s", wayOut)
	}
	return p.zone.Teardown, nil
}
