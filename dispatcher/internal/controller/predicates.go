package controller

import (
	"maps"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlevent "sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/terrajob/terrajob/dispatcher/internal/pod"
)

func never[E any](E) bool { return false }

// isLeftOver is true for what a dispatcher finds at its start. What it makes itself needs no further reconcile.
func isLeftOver(e ctrlevent.CreateEvent) bool { return e.IsInInitialList }

func isNotNewOrder(e ctrlevent.CreateEvent) bool { return isLeftOver(e) || !isOrder(e.Object) }
func isNotOrder(e ctrlevent.DeleteEvent) bool    { return !isOrder(e.Object) }
func isOrder(secret client.Object) bool          { return strings.HasPrefix(secret.GetName(), pod.OrderPrefix) }

func jobEnded(e ctrlevent.UpdateEvent) bool {
	before, _ := e.ObjectOld.(*batchv1.Job)
	after, _ := e.ObjectNew.(*batchv1.Job)
	return before.Status.Failed != after.Status.Failed || isUnfinished(*before) != isUnfinished(*after)
}

// podMatters skips the changes of a pod that is starting or running as it should.
func podMatters(e ctrlevent.UpdateEvent) bool {
	assess := func(object client.Object) pod.Assessment {
		changed, _ := object.(*corev1.Pod)
		a := pod.Assess(nil, []corev1.Pod{*changed}, "", time.Now())
		if a.Phase == pod.Running || (a.Phase == pod.Starting && a.Cause == "") {
			return pod.Assessment{}
		}
		return a
	}
	return assess(e.ObjectOld) != assess(e.ObjectNew)
}

func namespaceMatters(e ctrlevent.UpdateEvent) bool {
	return !maps.Equal(e.ObjectOld.GetLabels(), e.ObjectNew.GetLabels()) ||
		!equality.Semantic.DeepEqual(e.ObjectOld.GetDeletionTimestamp(), e.ObjectNew.GetDeletionTimestamp())
}
