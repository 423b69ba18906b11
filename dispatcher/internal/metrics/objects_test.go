package metrics

import (
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
)

func TestWhichObjectsAreBlockedOrHoldUnstoredState(t *testing.T) {
	applying, unlaunched := &v1alpha1.RunStatus{Kind: "auto", Job: "app-1"}, &v1alpha1.RunStatus{Kind: "auto"}
	for _, c := range []struct {
		reason            string
		retrying          bool
		failures          int
		run               *v1alpha1.RunStatus
		blocked, unstored bool
	}{
		{reason: "SourceUnavailable", retrying: true, blocked: true},
		{reason: "DependencyNotReady", retrying: true},
		{reason: "PlanFailed", retrying: true, failures: 1},
		{reason: "PlanWaiting"},
		{reason: "ClusterUnavailable", retrying: true, run: applying, blocked: true, unstored: true},
		{reason: "ClusterUnavailable", retrying: true, run: unlaunched, blocked: true},
	} {
		object := &v1alpha1.Terraform{Status: v1alpha1.TerraformStatus{Failures: c.failures, Run: c.run}}
		conditions := &object.Status.Conditions
		meta.SetStatusCondition(conditions, metav1.Condition{
			Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: c.reason,
		})
		if c.retrying {
			meta.SetStatusCondition(conditions, metav1.Condition{
				Type: v1alpha1.ConditionReconciling, Status: metav1.ConditionTrue,
			})
		}
		if isBlocked(object) != c.blocked || stateUnstored(object) != c.unstored {
			t.Errorf("%+v is blocked: %t, and unstored: %t", c, isBlocked(object), stateUnstored(object))
		}
	}
}
