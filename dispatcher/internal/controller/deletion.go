package controller

import (
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
	"github.com/terrajob/terrajob/dispatcher/internal/problem"
	"github.com/terrajob/terrajob/dispatcher/internal/site"
	"github.com/terrajob/terrajob/job"
	"github.com/terrajob/terrajob/store"
)

const wayOut = "To let the object go and keep its state and resources, set spec.destroyResourcesOnDeletion to false."

func decideDeletion(f facts) decision {
	current := f.current
	switch {
	case !f.spec.DestroyResourcesOnDeletion || nothingToDestroy(current):
		return decision{letGo: true}
	case f.spec.Suspend:
		return blockedDeletion(`The destroy waits while the object is suspended. Undo that with "terrajob resume %s".`, f.name.Name)
	case !f.mayApply():
		return blockedDeletion("The destroy waits while the object has planOnly or approvePlan: disable. Remove that.")
	}
	plan := f.waiting()
	approval, unrunnable := f.approval(plan), current.Deployed == nil && f.unresolved != nil
	switch {
	case approval != nil:
		return run(f.applying(approval))
	case plan != nil && (!f.asked() || unrunnable):
		return decision{verdict: waitingVerdict(f, plan)}
	case unrunnable:
		return blockedDeletion("No stored workspace is left to destroy from, and the current inputs do not resolve: %v", f.unresolved)
	}
	return f.destroy()
}

func blockedDeletion(format string, args ...any) decision {
	return decision{problem: problem.Stall(problem.DeletionBlocked, "%s %s", fmt.Sprintf(format, args...), wayOut)}
}

// destroy runs from what was last applied, which needs no second approval. The current inputs are the fallback: they
// were never reviewed, so their plan waits.
func (f facts) destroy() decision {
	deployed, last := f.current.Deployed, f.current.LastRun
	fallback := intent{kind: store.RunPlan, deletion: true, request: f.request}
	first := fallback
	first.deployed = deployed != nil
	if first.deployed && f.current.Hold == nil && !f.policy.ApprovalByRequestOnly && f.action() != v1alpha1.ActionAdopt {
		first.kind = store.RunAuto
	}
	switch {
	case f.asked() || !f.failing() || !last.Deletion:
		return run(first)
	case first.deployed && f.inputs != "" && f.inputs != deployed.Inputs && last.Bundle.Inputs == deployed.Inputs:
		return run(fallback)
	}
	return f.retry(first)
}

func nothingToDestroy(current *store.Current) bool {
	switch {
	case current.Hold != nil && current.Hold.Unaccounted:
		return false
	case current.Destroyed || (current.Deployed == nil && !current.Inherited):
		return true
	}
	// The copy of a module's own state may lag behind its backend.
	return current.Resources() == 0 && current.Backend == job.ManagedBackend
}

// placeRun returns the namespace for a new Job.
func (p *pass) placeRun(where *site.Site, deletion bool) (string, error) {
	if p.namespace.DeletionTimestamp == nil || (where.Name != "" && deletion) {
		if where.Name != "" {
			return where.Namespace, nil
		}
		return p.name.Namespace, nil
	}
	spec, template := &p.object.Spec, p.object.Spec.RunnerPodTemplate.Spec
	switch {
	case !deletion:
		return "", problem.Wait(problem.DeletionBlocked, "The namespace is being deleted, and accepts no Job.")
	case p.zone.Teardown == "":
		return "", problem.Stall(problem.DeletionBlocked, "The namespace is being deleted and accepts no Job, and no teardown namespace is set. "+
			"An administrator can set the chart's teardownNamespace. %s", wayOut)
	case spec.ServiceAccountName+spec.PlanServiceAccountName != "" || len(template.Volumes)+len(template.InitContainers)+len(template.ImagePullSecrets) > 0:
		return "", problem.Stall(problem.DeletionBlocked, "The namespace is being deleted and accepts no Job. The destroy cannot run in the teardown "+
			"namespace while the object names a service account, volumes, init containers or pull secrets. Remove those. %s", wayOut)
	}
	return p.zone.Teardown, nil
}

// mayLeaveUnseen reports whether an object that cannot reach its ledger may still go: when nothing is to be
// destroyed, and no run of it is known to be at work.
func (p *pass) mayLeaveUnseen(ctx context.Context, cause *problem.Problem) bool {
	if !p.deleting() || p.gone {
		return false
	}
	if cause.Reason == problem.RunUnreachable && (!p.object.Spec.DestroyResourcesOnDeletion || !p.owns()) {
		return true
	}
	// Only the ledger shows a run in another cluster, and nothing there would bring its object back to mind.
	if run := p.object.Status.Run; run.IsOpen() && run.Cluster != "" && !p.loaded && p.object.Annotations[v1alpha1.AnnotationRelease] != run.ID {
		return false
	}
	neverRan := p.seen().Sequence == 0 && p.head == nil
	if (p.object.Spec.DestroyResourcesOnDeletion && !neverRan) || p.current().Run != nil {
		return false
	}
	jobs, err := p.listJobs(ctx, p.Sites.Local)
	return err == nil && !slices.ContainsFunc(jobs, isUnfinished)
}

// letGo records the deletion, purges what could rebuild a workspace, and removes the finalizer.
func (p *pass) letGo(ctx context.Context) error {
	if p.head != nil && p.owns() {
		if err := p.recordDeletion(ctx); err != nil {
			return err
		}
		if err := p.ledger.Purge(ctx); err != nil {
			log.FromContext(ctx).Error(err, "Cannot purge workspaces and plans; retention will try again")
		}
	}
	return p.release(ctx)
}

func (p *pass) recordDeletion(ctx context.Context) error {
	if p.head.Event == store.EventDeleted {
		return nil
	}
	next := p.draft(store.EventDeleted)
	current := &next.Current
	current.Inherited = current.Inherited || (current.Deployed != nil && current.Resources() > 0)
	current.Deployed, current.Waiting, current.Applied, current.LastPlanned, current.Lock = nil, nil, nil, nil, store.Ref{}
	if last := current.LastRun; last != nil {
		last.Bundle, last.PlanText, last.PlanJSON = store.Bundle{}, store.Ref{}, store.Ref{}
	}
	return p.append(ctx, next)
}

func (p *pass) release(ctx context.Context) error {
	p.gone = true
	p.tidyJobs(ctx)
	if controllerutil.RemoveFinalizer(p.object, v1alpha1.Finalizer) {
		return p.patchFinalizers(ctx)
	}
	return nil
}

// finishOrphan closes the run of an object whose finalizer was removed by hand. Its namespace may be gone too, so
// every zone is asked.
func (p *pass) finishOrphan(ctx context.Context) (verdict, error) {
	zones, err := p.Zones.All(ctx)
	if err != nil {
		return verdict{}, err
	}
	if selected, err := p.Zones.Select(ctx, p.namespace, ""); err == nil && p.namespace.Name != "" {
		zones = append(zones[:0], selected)
	}
	var failed error
	for _, settings := range zones {
		p.head, p.loaded = nil, false
		if err := p.enter(ctx, settings); err != nil {
			failed = err
		} else if run := p.current().Run; run != nil && run.Cluster == p.Cluster {
			return p.supervise(ctx)
		} else if p.head != nil {
			return verdict{}, nil
		}
	}
	if jobs, err := p.listJobs(ctx, p.Sites.Local); err == nil && len(jobs) == 0 {
		return verdict{}, nil // Nothing of it is left to wait for the store for.
	}
	return verdict{}, failed
}
