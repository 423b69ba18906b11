package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
	"github.com/terrajob/terrajob/dispatcher/internal/problem"
	"github.com/terrajob/terrajob/job"
	"github.com/terrajob/terrajob/store"
)

// requestLife is how long a request stays after its last answer, and how long a grant works.
const requestLife = 10 * time.Minute

// An answer is a request's new status. It is written after the object's, so that whoever waits for it sees both.
type answer struct {
	request *v1alpha1.TerraformRequest
	status  v1alpha1.RequestStatus
}

// collectRequests finds the object's unfinished requests whose users can be believed, oldest first.
func (p *pass) collectRequests(ctx context.Context) error {
	var list v1alpha1.TerraformRequestList
	err := p.Cache.List(ctx, &list, client.InNamespace(p.name.Namespace),
		client.MatchingFields{indexTarget: p.name.Name})
	if err != nil {
		return err
	}
	slices.SortFunc(list.Items, func(a, b v1alpha1.TerraformRequest) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
	})
	for i := range list.Items {
		if err := p.collectRequest(ctx, &list.Items[i]); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

func (p *pass) collectRequest(ctx context.Context, request *v1alpha1.TerraformRequest) error {
	if !request.Status.Phase.IsFinal() { // The cache may not have the last answer yet.
		key := client.ObjectKeyFromObject(request)
		*request = v1alpha1.TerraformRequest{}
		if err := p.Live.Get(ctx, key, request); err != nil {
			return err
		}
	}
	if request.Status.Phase.IsFinal() {
		left := cmp.Or(request.Status.FinishedAt, &request.CreationTimestamp).Add(requestLife).Sub(p.Now())
		if left > 0 {
			p.lookAgainIn(left)
			return nil
		}
		return p.Live.Delete(ctx, request, client.Preconditions{UID: &request.UID})
	}
	refusal, err := p.Vet(ctx, request)
	switch {
	case err != nil:
		return err
	case request.Spec.Terraform != p.name.Name: // It was replaced by another of the same name.
	case refusal != "" && request.Status.Run == "":
		p.refuse(request, "%s", refusal)
	case request.Status.Run == "" && (p.gone || request.CreationTimestamp.Before(&p.object.CreationTimestamp)):
		p.refuse(request, "There is no Terraform %s, or it is newer than the request.", p.name)
	default:
		p.requests = append(p.requests, request)
	}
	return nil
}

// runOf returns the run that a request has led to, and whether the request was acted on at all.
func (p *pass) runOf(request *v1alpha1.TerraformRequest) (run string, acted bool) {
	handled := p.current().Requests
	if i := slices.IndexFunc(handled, func(r store.Request) bool { return r.UID == string(request.UID) }); i >= 0 {
		return handled[i].Run, true
	}
	return request.Status.Run, request.Status.Run != ""
}

// pending lists the requests for the given actions that were neither acted on nor answered.
func (p *pass) pending(actions ...v1alpha1.Action) []*v1alpha1.TerraformRequest {
	return slices.DeleteFunc(slices.Clone(p.requests), func(request *v1alpha1.TerraformRequest) bool {
		_, acted := p.runOf(request)
		return acted || p.answered(request) || (len(actions) > 0 && !slices.Contains(actions, request.Spec.Action))
	})
}

func (p *pass) answered(request *v1alpha1.TerraformRequest) bool {
	return slices.ContainsFunc(p.answers, func(a answer) bool { return a.request == request })
}

func (p *pass) answer(request *v1alpha1.TerraformRequest, status v1alpha1.RequestStatus) {
	if status.Message = job.OneLine(status.Message, maxMessage); status.Phase.IsFinal() {
		status.FinishedAt = new(metav1.NewTime(p.Now()))
		p.lookAgainIn(requestLife)
	}
	p.answers = append(p.answers, answer{request, status})
}

func (p *pass) refuse(request *v1alpha1.TerraformRequest, format string, args ...any) {
	p.answer(request, v1alpha1.RequestStatus{Phase: v1alpha1.PhaseRefused, Message: fmt.Sprintf(format, args...)})
}

// refuseRequests tells those who wait that the object is stalled.
func (p *pass) refuseRequests(cause *problem.Problem) {
	for _, request := range p.pending() {
		if request.Status.Phase == "" {
			p.refuse(request, "%s", cause.Message)
		}
	}
}

// runActions are the requests that start a run.
var runActions = []v1alpha1.Action{
	v1alpha1.ActionApprove, v1alpha1.ActionSync, v1alpha1.ActionAdopt, v1alpha1.ActionUnlock, v1alpha1.ActionExec,
	v1alpha1.ActionShell,
}

// nextRunRequest returns the oldest request for a run that can be granted, and refuses those before it.
func (p *pass) nextRunRequest(f facts) *v1alpha1.TerraformRequest {
	for _, request := range p.pending(runActions...) {
		refusal := whyNot(request.Spec, f, p.AllowShell)
		if refusal == "" {
			return request
		}
		p.refuse(request, "%s", refusal)
	}
	return nil
}

// trackRequests answers the requests that were acted on, and those about a run that is not there to act on.
func (p *pass) trackRequests(ctx context.Context) error {
	if !p.loaded && !p.gone {
		return nil
	}
	for _, request := range p.requests {
		run, acted := p.runOf(request)
		switch open := p.current().Run; {
		case p.answered(request):
		case acted:
			if err := p.track(ctx, request, run); err != nil {
				return err
			}
		case p.gone:
			p.refuse(request, "Terraform %s was deleted.", p.name)
		case request.Spec.Action != v1alpha1.ActionCancel && request.Spec.Action != v1alpha1.ActionRelease:
		case open == nil || open.ID != request.Spec.Run:
			p.refuse(request, "Run %s is not open.", request.Spec.Run)
		case request.Spec.Action == v1alpha1.ActionRelease && p.supervised:
			p.refuse(request, `Run %s can be seen, so it needs no release. Stop it with "terrajob cancel %s".`,
				open.ID, p.name.Name)
		}
	}
	return nil
}

func (p *pass) track(ctx context.Context, request *v1alpha1.TerraformRequest, id string) error {
	status := v1alpha1.RequestStatus{Phase: v1alpha1.PhaseSucceeded, Run: id, Message: "Done; see the ledger."}
	if open := p.current().Run; open != nil && open.ID == id {
		status.Phase, status.Message = v1alpha1.PhaseRunning, describeRun(open)
	} else if id != "" && p.head != nil {
		run, err := p.ledger.ClosedRun(ctx, p.head, id)
		if err != nil {
			return err
		}
		if run != nil {
			status = outcomeFor(request.Spec.Action, run, p.head)
		}
	} else if id != "" {
		status.Phase, status.Message = v1alpha1.PhaseFailed, "The object was deleted before its run was seen to end."
	}
	p.answer(request, status)
	return nil
}

func outcomeFor(action v1alpha1.Action, run *store.Run, head *store.Record) v1alpha1.RequestStatus {
	status := v1alpha1.RequestStatus{
		Phase: v1alpha1.PhaseSucceeded, Run: run.ID, Message: describeEnd(run, ""), ExitCode: run.ExitCode,
	}
	if run == head.Current.LastRun {
		status.Message = describeEnd(run, head.Notes.Failure)
	}
	if run.Outcome == store.OutcomePlanned {
		status.Plan = run.Plan
	}
	if (run.Reason != "" || run.ExitCode != 0) && action != v1alpha1.ActionCancel && action != v1alpha1.ActionRelease {
		status.Phase = v1alpha1.PhaseFailed
	}
	return status
}

func (p *pass) writeAnswers(ctx context.Context) error {
	for _, a := range p.answers {
		if equality.Semantic.DeepEqual(a.request.Status, a.status) {
			continue
		}
		a.request.Status = a.status
		if err := p.Live.Status().Update(ctx, a.request); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
