package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
	"github.com/terrajob/terrajob/dispatcher/internal/pod"
	"github.com/terrajob/terrajob/dispatcher/internal/problem"
	"github.com/terrajob/terrajob/job"
	"github.com/terrajob/terrajob/store"
)

const (
	// startPoll and runPoll are for what no watch reports: events, lost nodes, and other clusters.
	startPoll = 2 * time.Second
	runPoll   = 15 * time.Second
	// slowStart, times the start timeout, is how long a pod is waited for when nothing is known to be in its way.
	slowStart      = 10
	defaultTimeout = time.Hour
)

// A sighting is what a cluster shows of a run.
type sighting struct {
	job  *batchv1.Job
	pods []corev1.Pod
}

// began is when the run last made progress towards its work, which is long after its record if its cluster was down.
func (s sighting) began(run *store.Run) time.Time {
	times := []time.Time{run.Started}
	if s.job != nil {
		times = append(times, s.job.CreationTimestamp.Time)
	}
	for i := range s.pods {
		for _, status := range s.pods[i].Status.ContainerStatuses {
			if running := status.State.Running; running != nil && status.Name == job.Container {
				times = append(times, running.StartedAt.Time)
			}
		}
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// supervise looks after the open run, and closes it when it has ended.
func (p *pass) supervise(ctx context.Context) (verdict, error) {
	p.keepSlot = true
	if err := p.takeCancel(ctx); err != nil {
		return verdict{}, err
	}
	o, seen, unseen := p.sight(ctx)
	if o.outputs.identity == nil {
		return verdict{}, unseen
	}
	// The pod is looked at before the bucket, so that a pod that has ended has written all that it will.
	result, err := readDocument[job.Result](ctx, o.outputs, job.OutputResult)
	switch {
	case err == nil:
		return verdict{}, p.finish(ctx, o, ending{Result: *result})
	case !absent(err):
		return verdict{}, err
	case problem.Of(unseen) != nil:
		return p.awaitRelease(ctx, o, problem.Of(unseen))
	case unseen != nil:
		return verdict{}, unseen
	}
	claim, err := readDocument[job.Claim](ctx, o.outputs, job.OutputClaim)
	if err != nil && !absent(err) {
		return verdict{}, err
	}
	if errors.Is(err, errForged) {
		p.countDamage()
	}
	if seen.job == nil && len(seen.pods) == 0 && !p.wasLaunched() && (claim == nil || claim.Pod == "") {
		return p.resumeLaunch(ctx, o, !errors.Is(err, store.ErrNotFound))
	}
	a := pod.Assess(seen.job, seen.pods, cmp.Or(claim, &job.Claim{}).Pod, p.Now())
	if (errors.Is(err, errForged) || (claim != nil && claim.Pod == "")) &&
		(a.Phase == pod.Running || a.Phase == pod.Starting) {
		return p.abandonUnclaimable(ctx, o, claim, a)
	}
	return p.follow(ctx, o, seen, a)
}

// abandonUnclaimable closes a run whose claim is a fence or a forgery. A fence is the dispatcher's own, from a pass
// that was cut short. A forgery may have replaced the claim of a pod that is applying, so that is left to end.
func (p *pass) abandonUnclaimable(ctx context.Context, o openRun, claim *job.Claim, a pod.Assessment) (verdict, error) {
	if claim == nil && a.Phase == pod.Running {
		return p.running(o, runPoll), nil
	}
	return p.abandon(ctx, o, notStarted("its claim was taken before its pod started"))
}

func (p *pass) follow(ctx context.Context, o openRun, seen sighting, a pod.Assessment) (verdict, error) {
	switch a.Phase {
	case pod.Running:
		v := p.running(o, runPoll)
		if p.isOverdue(seen.began(o.Run)) {
			v = notReady(string(problem.StoreUnavailable), "Run %s is past its timeout, and has stored no result. "+
				"Its pod may hold the only copy of state, so do not delete it. "+
				"Read its log, and check that pods reach the store.", o.ID)
			v.working, v.announce = reasonProgressing, true
		}
		return v, nil
	case pod.Starting:
		return p.awaitStart(ctx, o, seen, a)
	case pod.Unreachable:
		if o.Kind == store.RunPlan && o.Adopt == "" { // Its order lets it change nothing, so it needs no person.
			a.Reason, a.Cause = problem.PodKilled, "was given up, since "+a.Cause
			break
		}
		return p.awaitRelease(ctx, o, &problem.Problem{Message: a.Cause, Stalled: true})
	case pod.Gone: // The cache may only be behind.
		live, err := p.look(ctx, o, o.site.Live)
		if err != nil {
			return verdict{}, o.site.Explain(err)
		}
		if len(live.pods) > len(seen.pods) {
			return p.running(o, 50*time.Millisecond), nil
		}
	}
	return p.abandon(ctx, o, a)
}

// isOverdue is the only sign of a Job that cannot reach a store which answers the dispatcher.
func (p *pass) isOverdue(began time.Time) bool {
	spec := &p.object.Spec
	return p.Now().Sub(began) > p.StartTimeout+spec.Timeout.Or(defaultTimeout)+spec.GracePeriod()
}

// sight returns an error when the run's cluster cannot be seen, which is never taken for a Job that has ended.
func (p *pass) sight(ctx context.Context) (o openRun, seen sighting, err error) {
	run := p.current().Run
	if o, err = p.openRun(nil); err != nil {
		return o, seen, err
	}
	if run.Cluster != p.Cluster {
		return o, seen, problem.Stall(problem.RunUnreachable, "it was started by the dispatcher of another cluster")
	}
	where, err := p.Sites.Open(ctx, p.name.Namespace, run.Runner)
	if err != nil {
		return o, seen, err
	}
	o.site, o.launch.Defaults = where, where.Defaults
	if seen, err = p.look(ctx, o, where.Cache); err == nil && seen.job == nil {
		seen, err = p.look(ctx, o, where.Live)
	}
	if p.launched = seen.job != nil || len(seen.pods) > 0; err == nil && p.launched {
		p.Queue.Hold(p.name)
		if err := p.keepOrderCurrent(ctx, o, seen.pods); err != nil {
			p.logRun(ctx).Error(err, "Cannot keep the order current")
			p.lookAgainIn(time.Second)
		}
	}
	return o, seen, where.Explain(err)
}

func (p *pass) look(ctx context.Context, o openRun, reader client.Reader) (seen sighting, err error) {
	seen.job = &batchv1.Job{}
	if err := reader.Get(ctx, client.ObjectKey{Namespace: o.Namespace, Name: o.Job}, seen.job); err != nil &&
		!apierrors.IsNotFound(err) {
		return sighting{}, err
	}
	if !o.made(seen.job) {
		seen.job = nil
	}
	var pods corev1.PodList
	err = reader.List(ctx, &pods, client.InNamespace(o.Namespace), client.MatchingLabels{v1alpha1.LabelRun: o.ID})
	seen.pods = slices.DeleteFunc(pods.Items, func(p corev1.Pod) bool { return !o.made(&p) })
	return seen, err
}

func (p *pass) wasLaunched() bool {
	shown := p.before.Status.Run
	return p.gone || (shown != nil && shown.ID == p.current().Run.ID && shown.Job != "")
}

// resumeLaunch goes on from a dispatcher that stopped between the started record and the Job.
func (p *pass) resumeLaunch(ctx context.Context, o openRun, claimTaken bool) (verdict, error) {
	switch {
	case claimTaken:
		return p.abandon(ctx, o, notStarted("its claim was taken before its Job was created"))
	case o.Generation != p.object.Generation || o.CancelledBy != "" || !p.owns():
		return p.abandon(ctx, o, notStarted("the object changed before its Job was created"))
	}
	if admitted, _ := p.Queue.Ask(p.name, true); !admitted {
		return working(reasonQueued, o.Routine, "Run %s is waiting for a slot.", o.ID), nil
	}
	return p.launch(ctx, o)
}

func (p *pass) running(o openRun, poll time.Duration) verdict {
	p.supervised = true
	p.lookAgainIn(poll)
	p.Results.watch(p.name, p.ledger, o.Run)
	return working(reasonProgressing, o.Routine && o.Generation == p.object.Generation, "%s", describeRun(o.Run))
}

func describeRun(run *store.Run) string {
	var doing string
	switch {
	case run.CancelledBy != "":
		doing = "is being cancelled by " + run.CancelledBy
	case run.Kind.IsSession():
		doing = fmt.Sprintf("is the %s of %s", run.Kind, run.Author)
	case run.Kind == store.RunApply && run.Approval.By != "":
		doing = fmt.Sprintf("is applying %s, approved by %s", run.Plan, run.Approval.By)
	case run.Kind == store.RunApply:
		doing = "is applying " + run.Plan
	case run.Destroy && run.Kind == store.RunAuto:
		doing = "is destroying the resources"
	case run.Drift:
		doing = "is checking for drift"
	case run.Kind == store.RunAuto:
		doing = "is planning and applying revision " + run.Bundle.Revision
	default:
		doing = "is planning revision " + run.Bundle.Revision
	}
	return fmt.Sprintf("Run %s %s.", run.ID, doing)
}

// awaitRelease is for a run whose pod may still be applying where it cannot be seen.
func (p *pass) awaitRelease(ctx context.Context, o openRun, why *problem.Problem) (verdict, error) {
	requests := slices.DeleteFunc(p.pending(v1alpha1.ActionRelease), func(r *v1alpha1.TerraformRequest) bool {
		return r.Spec.Run != o.ID
	})
	if !p.lostOwnership() && (len(requests) > 0 || p.object.Annotations[v1alpha1.AnnotationRelease] == o.ID) {
		by := "an annotation"
		if len(requests) > 0 {
			by, o.release = requests[0].Spec.User, requests[0]
		}
		return p.abandon(ctx, o, pod.Assessment{
			Phase: pod.Unreachable, Reason: problem.Released, Cause: "was released by " + by,
		})
	}
	p.Results.watch(p.name, p.ledger, o.Run)
	advice := fmt.Sprintf(`Nothing starts until it ends. If you know that it has stopped, run "terrajob release %s".`,
		p.name.Name)
	if !why.Stalled {
		return verdict{}, problem.Wait(why.Reason, "Run %s may still be at work: %s %s", o.ID, why.Message, advice)
	}
	return verdict{}, problem.Stall(problem.RunUnreachable, "Run %s may still be at work: %s %s",
		o.ID, sentence(why.Message), advice)
}

// takeCancel records a cancel, which then travels in the order.
func (p *pass) takeCancel(ctx context.Context) error {
	run := p.current().Run
	for _, request := range p.pending(v1alpha1.ActionCancel) {
		if request.Spec.Run != run.ID || !p.owns() {
			continue
		}
		next := p.draftFor(store.EventCancelled, request, run.ID)
		next.Current.Run.CancelledBy = request.Spec.User
		if err := p.append(ctx, next); err != nil {
			return err
		}
	}
	return nil
}
