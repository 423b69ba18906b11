package controller

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
	"github.com/terrajob/terrajob/dispatcher/internal/pod"
	"github.com/terrajob/terrajob/dispatcher/internal/site"
	"github.com/terrajob/terrajob/store"
)

const (
	// keptJobs is how many Jobs stay for kubectl logs, beside the one whose plan is waiting.
	keptJobs = 3
	// lingering is how long a pod may outlive its result, as it does for good when a sidecar was injected.
	lingering = 10 * time.Second
	expiry    = `{"spec":{"ttlSecondsAfterFinished":3600}}`
)

// tidy does what can wait until after status. Whatever fails is tried again in a later pass.
func (p *pass) tidy(ctx context.Context) {
	p.tidyJobs(ctx)
	for _, do := range p.afterwards {
		if err := do(ctx); err != nil {
			p.logRun(ctx).Error(err, "Cannot update the provider cache")
		}
	}
	if p.gone && p.current().Run == nil {
		p.heads.forget(p.name)
		p.Results.stop(p.name)
	}
}

// tidyJobs removes the orders of closed runs, their pods if those are still alive, and old Jobs.
func (p *pass) tidyJobs(ctx context.Context) {
	runners := []string{"", p.clusterName(), cmp.Or(p.current().LastRun, &store.Run{}).Runner}
	slices.Sort(runners)
	for _, runner := range slices.Compact(runners) {
		where, err := p.Sites.Open(ctx, p.name.Namespace, runner)
		// A cluster that hangs must not slow a run's passes twice.
		if err != nil || (runner != "" && p.current().Run != nil) {
			continue
		}
		if err := errors.Join(p.removeOrders(ctx, where), p.removeJobs(ctx, where)); err != nil {
			p.logRun(ctx).Error(err, "Cannot clean up after runs")
			p.lookAgainIn(runPoll)
		}
	}
}

// isClosed is true only when the ledger shows it. A run past the newest known record may be another dispatcher's.
func (p *pass) isClosed(object metav1.Object) bool {
	id, open := object.GetLabels()[v1alpha1.LabelRun], p.current().Run
	return p.loaded && store.StartedAt(id) <= p.head.Mark().Sequence && (open == nil || open.ID != id)
}

// scopes lists where the object's Jobs can be. In any other namespace, labels and annotations prove nothing.
func (p *pass) scopes(ctx context.Context, where *site.Site) []string {
	if where.Name != "" {
		return []string{where.Namespace}
	}
	namespaces := []string{p.name.Namespace}
	zones, _ := p.Zones.All(ctx) // At worst the default zone is all.
	for _, settings := range zones {
		if settings.Teardown != "" && !slices.Contains(namespaces, settings.Teardown) {
			namespaces = append(namespaces, settings.Teardown)
		}
	}
	return namespaces
}

func (p *pass) listOwn(ctx context.Context, where *site.Site, namespace string, list client.ObjectList) error {
	return where.Cache.List(ctx, list, client.InNamespace(namespace), client.MatchingLabels(pod.Selector(p.name)),
		client.HasLabels{v1alpha1.LabelRun})
}

func (p *pass) isOwn(object metav1.Object) bool {
	owner, _ := pod.Owner(object)
	return owner == p.name && object.GetDeletionTimestamp() == nil
}

// listJobs returns the newest first.
func (p *pass) listJobs(ctx context.Context, where *site.Site) (jobs []batchv1.Job, err error) {
	for _, namespace := range p.scopes(ctx, where) {
		var list batchv1.JobList
		if err := p.listOwn(ctx, where, namespace, &list); err != nil {
			return nil, err
		}
		jobs = append(jobs, slices.DeleteFunc(list.Items, func(j batchv1.Job) bool { return !p.isOwn(&j) })...)
	}
	slices.SortFunc(jobs, func(a, b batchv1.Job) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time),
			cmp.Compare(store.StartedAt(b.Labels[v1alpha1.LabelRun]), store.StartedAt(a.Labels[v1alpha1.LabelRun])))
	})
	return jobs, nil
}

func isUnfinished(j batchv1.Job) bool {
	return !slices.ContainsFunc(j.Status.Conditions, func(c batchv1.JobCondition) bool {
		return (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue
	})
}

func (p *pass) removeOrders(ctx context.Context, where *site.Site) error {
	for _, namespace := range p.scopes(ctx, where) {
		orders := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "SecretList"}}
		if err := p.listOwn(ctx, where, namespace, orders); err != nil {
			return err
		}
		for _, order := range orders.Items {
			if !p.isOwn(&order) || !p.isClosed(&order) || !strings.HasPrefix(order.Name, pod.OrderPrefix) {
				continue
			}
			secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: order.Name}}
			if err := where.Live.Delete(ctx, secret); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}

func (p *pass) removeJobs(ctx context.Context, where *site.Site) error {
	jobs, err := p.listJobs(ctx, where)
	waiting := cmp.Or(p.current().Waiting, &store.Plan{}).Run
	for i := 0; i < len(jobs) && err == nil; i++ {
		switch j := &jobs[i]; {
		case isUnfinished(*j) && p.isClosed(j) && p.overstays(ctx, where, j),
			i >= keptJobs && !isUnfinished(*j) && p.loaded && j.Labels[v1alpha1.LabelRun] != waiting &&
				j.Labels[v1alpha1.LabelRun] != cmp.Or(p.current().Run, &store.Run{}).ID:
			err = where.Live.Delete(ctx, j, client.PropagationPolicy(metav1.DeletePropagationBackground))
		case p.gone && j.Spec.TTLSecondsAfterFinished == nil:
			err = where.Live.Patch(ctx, j, client.RawPatch(types.MergePatchType, []byte(expiry)))
		}
		err = client.IgnoreNotFound(err)
	}
	return err
}

// overstays reports whether the unfinished Job of a closed run could still start a pod, or has one that will not end.
func (p *pass) overstays(ctx context.Context, where *site.Site, j *batchv1.Job) bool {
	var pods corev1.PodList
	if p.listOwn(ctx, where, j.Namespace, &pods) != nil {
		return false
	}
	pods.Items = slices.DeleteFunc(pods.Items, func(o corev1.Pod) bool {
		return o.Labels[v1alpha1.LabelRun] != j.Labels[v1alpha1.LabelRun]
	})
	alive := func(o corev1.Pod) bool {
		return o.Status.Phase != corev1.PodSucceeded && o.Status.Phase != corev1.PodFailed
	}
	if len(pods.Items) > 0 && !slices.ContainsFunc(pods.Items, alive) {
		return false
	}
	// A run that left a log had a pod that is about to end. The last run's end is not before any other's.
	last := p.current().LastRun
	if last == nil || (last.ID == j.Labels[v1alpha1.LabelRun] &&
		(last.Log.Key == "" || last.Outcome == store.OutcomeInterrupted)) {
		return true
	}
	left := last.Finished.Add(lingering).Sub(p.Now())
	p.lookAgainIn(max(left, 0))
	return left <= 0
}
