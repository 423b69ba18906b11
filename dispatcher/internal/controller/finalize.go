package controller

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
	"github.com/terrajob/terrajob/dispatcher/internal/problem"
	"github.com/terrajob/terrajob/store"
)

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
	run := p.object.Status.Run
	if run.IsOpen() && run.Cluster != "" && !p.loaded && p.object.Annotations[v1alpha1.AnnotationRelease] != run.ID {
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
	current.Deployed = nil
	current.Waiting = nil
	current.Applied = nil
	current.LastPlanned = nil
	current.Lock = store.Ref{}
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
