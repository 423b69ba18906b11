package controller

import (
	"cmp"
	"context"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
	"github.com/terrajob/terrajob/dispatcher/internal/problem"
	"github.com/terrajob/terrajob/job"
	"github.com/terrajob/terrajob/store"
)

const maxMessage = 6000

// report writes status once, then the answers to requests, then events.
func (p *pass) report(ctx context.Context, v verdict) error {
	tracked := p.trackRequests(ctx)
	if !p.gone {
		if p.loaded {
			p.mirrorLedger(v)
		}
		p.setConditions(v)
		if !equality.Semantic.DeepEqual(p.before.Status, p.object.Status) {
			err := p.Live.Status().Patch(ctx, p.object.DeepCopy(), client.MergeFrom(p.before))
			if client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	answered := p.writeAnswers(ctx)
	p.emit(ctx)
	return cmp.Or(tracked, answered)
}

// mirrorLedger copies the newest record into status.
func (p *pass) mirrorLedger(v verdict) {
	status, current, keyring := &p.object.Status, p.current(), p.zone.Store.Keyring()
	status.Ledger = &v1alpha1.LedgerStatus{
		Zone:      p.zone.Name,
		Store:     keyring.StoreID(),
		Recipient: keyring.Recipient(),
		Sequence:  clamp(p.head.Mark().Sequence),
		Hash:      p.head.Mark().Hash,
	}
	status.State, status.Hold, status.Failures = nil, nil, current.Failures
	if state := current.State; state != nil {
		status.State = &v1alpha1.StateStatus{
			Backend:   current.Backend,
			Lineage:   state.Lineage,
			Serial:    clamp(state.Serial),
			Resources: state.Resources,
			Outputs:   state.Outputs,
		}
	}
	if current.Hold != nil {
		status.Hold = &v1alpha1.HoldStatus{
			Reason: string(current.Hold.Reason), Message: p.notes().Hold, Untracked: p.notes().Untracked,
		}
	}
	// Status may be ahead of the ledger here: a revision that changes no input is applied without a record.
	if applied := current.Applied; applied != nil && (p.justApplied() || status.LastAppliedRevision == "") {
		status.LastAppliedRevision = applied.Revision
	}
	status.LastAppliedRevision = cmp.Or(v.revision, status.LastAppliedRevision)
	if current.Run == nil && current.SyncToken == p.syncToken() {
		status.LastHandledReconcileAt = p.object.Annotations[v1alpha1.AnnotationReconcile]
	}
	p.mirrorRun()
	p.mirrorPlan()
	p.setDrifted()
}

// justApplied reports whether the last run applied, and status has not shown its end yet.
func (p *pass) justApplied() bool {
	last, shown := p.current().LastRun, p.before.Status.Run
	return last != nil && (last.Outcome == store.OutcomeApplied || last.Outcome == store.OutcomeNoChanges) &&
		(shown == nil || (shown.ID == last.ID && shown.IsOpen()))
}

func clamp(n uint64) int64 { return int64(min(n, math.MaxInt64)) } // It was clamped.

func (p *pass) mirrorRun() {
	status, current := &p.object.Status, p.current()
	run := cmp.Or(current.Run, current.LastRun)
	if run == nil {
		status.Run = nil
		return
	}
	shown := &v1alpha1.RunStatus{
		ID:        run.ID,
		Kind:      string(run.Kind),
		Namespace: run.Namespace,
		Cluster:   run.Runner,
		StartedAt: secondOf(run.Started),
		Outcome:   string(run.Outcome),
	}
	if p.launched || (status.Run != nil && status.Run.ID == run.ID && status.Run.Job != "") || run.Log.Key != "" {
		shown.Job = run.Job
	}
	if current.Run == nil {
		shown.FinishedAt = new(secondOf(run.Finished))
	}
	if last := current.LastRun; last != nil && last.Reason == "" && !last.Kind.IsSession() {
		status.LastSuccessAt = new(secondOf(last.Finished))
	}
	status.Run, status.LastAttemptedRevision = shown, run.Bundle.Revision
}

// secondOf drops what the API server would, so that an unchanged status compares as equal.
func secondOf(t time.Time) metav1.Time { return metav1.NewTime(t.Truncate(time.Second)) }

func (p *pass) mirrorPlan() {
	current := p.current()
	shown := v1alpha1.PlanStatus{LastApplied: current.LastAppliedPlan}
	switch plan := current.Waiting; {
	case plan != nil:
		shown.Counts, shown.IsDestroyPlan = v1alpha1.Counts(plan.Counts), plan.Destroy
		superseded := plan.Deletion != p.deleting() ||
			(!plan.Deletion && p.inputs != "" && p.inputs != plan.Bundle.Inputs)
		if !superseded && p.owns() && p.object.Spec.ApprovePlan != v1alpha1.ApproveDisable {
			shown.Pending = plan.ID
		}
	case current.Run != nil && current.Run.Kind == store.RunApply:
		shown.Counts = v1alpha1.Counts(current.Run.Counts)
	case current.LastRun != nil:
		shown.Counts = v1alpha1.Counts(current.LastRun.Counts)
	}
	if shown.Counts != (v1alpha1.Counts{}) {
		for _, change := range p.notes().Changes {
			shown.Changes = append(shown.Changes, v1alpha1.Change(change))
		}
	}
	p.object.Status.Plan = shown
}

// setDrifted leaves the condition as it is while nothing new is known.
func (p *pass) setDrifted() {
	plan, last := p.current().Waiting, p.current().LastRun
	switch {
	case plan != nil && !plan.Deletion && (plan.Drift || p.object.Spec.ApprovePlan == v1alpha1.ApproveDisable):
		p.setCondition(v1alpha1.ConditionDrifted, metav1.ConditionTrue, reasonDriftDetected,
			"These differ from the configuration: "+addressesOf(p.notes(), plan.Counts)+".")
	case last == nil || last.Kind.IsSession():
	case last.Drift && last.Outcome == store.OutcomeApplied:
		p.setCondition(v1alpha1.ConditionDrifted, metav1.ConditionFalse, reasonDriftRepaired,
			"Run "+last.ID+" repaired: "+addressesOf(p.notes(), last.Counts)+".")
	case last.Drift && last.Counts != (store.Counts{}) && last.Reason != "":
		p.setCondition(v1alpha1.ConditionDrifted, metav1.ConditionTrue, reasonDriftDetected,
			"Run "+last.ID+" could not repair: "+addressesOf(p.notes(), last.Counts)+".")
	case last.Outcome == store.OutcomeApplied || last.Outcome == store.OutcomeNoChanges:
		p.setCondition(v1alpha1.ConditionDrifted, metav1.ConditionFalse, reasonNoDrift,
			"The resources match the configuration.")
	}
}

func (p *pass) setConditions(v verdict) {
	status := &p.object.Status
	old := meta.FindStatusCondition(p.before.Status.Conditions, v1alpha1.ConditionReady)
	if !v.quiet || old == nil || old.ObservedGeneration != p.object.Generation ||
		meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionStalled) {
		p.setCondition(v1alpha1.ConditionReady, v.ready, v.reason, v.message)
	}
	status.ObservedGeneration = p.object.Generation
	p.setOrRemove(v1alpha1.ConditionReconciling, v.working != "", v.working, v.message)
	p.setOrRemove(v1alpha1.ConditionStalled, v.stalled, v.reason, v.message)
	hold := cmp.Or(status.Hold, &v1alpha1.HoldStatus{})
	p.setOrRemove(v1alpha1.ConditionInterrupted,
		hold.Reason == string(store.HoldInterrupted) || hold.Reason == string(store.HoldLateState), hold.Reason,
		hold.Message)

	// The text of a passing failure may differ at each try, and is not news.
	news := old == nil || old.Reason != v.reason ||
		(old.Message != job.OneLine(v.message, maxMessage) && v.working == "")
	switch {
	case !v.announce || !news:
	case v.reason == reasonPlanWaiting || v.reason == reasonPlanOnly || v.reason == string(problem.DependencyNotReady):
		p.note(v.reason, "%s", v.message)
	default:
		p.warn(v.reason, "%s", v.message)
	}
}

func (p *pass) setOrRemove(kind string, present bool, reason, message string) {
	if present {
		p.setCondition(kind, metav1.ConditionTrue, reason, message)
	} else {
		meta.RemoveStatusCondition(&p.object.Status.Conditions, kind)
	}
}

func (p *pass) setCondition(kind string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&p.object.Status.Conditions, metav1.Condition{
		Type: kind, Status: status, Reason: reason, Message: job.OneLine(message, maxMessage),
		ObservedGeneration: p.object.Generation, LastTransitionTime: secondOf(p.Now()),
	})
}
