package controller

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
	"github.com/terrajob/terrajob/dispatcher/internal/problem"
	"github.com/terrajob/terrajob/dispatcher/internal/zone"
)

// admit refuses objects that could read the dispatcher's own Secrets or other tenants' orders, and gives the rest
// their finalizer before anything is done for them.
func (p *pass) admit(ctx context.Context) error {
	zones, err := p.Zones.All(ctx)
	if err != nil {
		return err
	}
	if p.name.Namespace == p.Zones.Namespace ||
		slices.ContainsFunc(zones, func(z zone.Settings) bool { return z.Teardown == p.name.Namespace }) {
		return problem.Stall(problem.AccessDenied,
			"The namespace %s is terrajob's own, and holds its keys or other tenants' runs. "+
				"Put the object in another.", p.name.Namespace)
	}
	if p.deleting() || !controllerutil.AddFinalizer(p.object, v1alpha1.Finalizer) {
		return nil
	}
	return p.patchFinalizers(ctx)
}

func (p *pass) patchFinalizers(ctx context.Context) error {
	changed := p.before.DeepCopy()
	changed.Finalizers = p.object.Finalizers
	err := p.Live.Patch(ctx, changed, client.MergeFromWithOptions(p.before, client.MergeFromWithOptimisticLock{}))
	p.before.ObjectMeta, p.object.ObjectMeta = changed.ObjectMeta, *changed.ObjectMeta.DeepCopy()
	return err
}
