package controller

import (
	"context"
	"errors"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
	"github.com/terrajob/terrajob/store"
)

// afterCounting counts the runs that an earlier dispatcher left open before any new one can start.
func (r *Reconciler) afterCounting() reconcile.Func {
	var mu sync.Mutex
	counted := false
	return func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		mu.Lock()
		if !counted {
			if err := r.countOpenRuns(ctx); err != nil {
				mu.Unlock()
				return reconcile.Result{}, err
			}
		}
		counted = true
		mu.Unlock()
		return r.Reconcile(ctx, request)
	}
}

func (r *Reconciler) countOpenRuns(ctx context.Context) error {
	var objects v1alpha1.TerraformList
	var jobs batchv1.JobList
	err := errors.Join(r.Cache.List(ctx, &objects, client.UnsafeDisableDeepCopy),
		r.Cache.List(ctx, &jobs, client.UnsafeDisableDeepCopy))
	if err != nil {
		return err
	}
	for i := range objects.Items {
		if object := &objects.Items[i]; object.Status.Run.IsOpen() && object.Status.Run.Job != "" {
			r.Queue.Hold(store.Name(client.ObjectKeyFromObject(object)))
		}
	}
	for i := range jobs.Items {
		for _, request := range r.owner(ctx, &jobs.Items[i]) {
			if isUnfinished(jobs.Items[i]) {
				r.Queue.Hold(store.Name(request.NamespacedName))
			}
		}
	}
	return nil
}
