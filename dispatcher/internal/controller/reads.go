package controller

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/terrajob/terrajob/crypto"
	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
	"github.com/terrajob/terrajob/job"
	"github.com/terrajob/terrajob/store"
)

const defaultLimit = 50

// A refusal is why a request cannot be granted.
type refusal string

func (r refusal) Error() string { return string(r) }

func refusef(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

// A reply is what a read request gets. Without a reference, there is nothing to fetch yet.
type reply struct {
	ref    store.Ref
	status v1alpha1.RequestStatus
}

// serveReads gives tenants one object each, never a key that opens more.
func (p *pass) serveReads(ctx context.Context) error {
	readers := map[v1alpha1.Action]func(context.Context, v1alpha1.RequestSpec) (reply, error){
		v1alpha1.ActionPlan: p.readPlan, v1alpha1.ActionLogs: p.readLog, v1alpha1.ActionState: p.readVersion,
		v1alpha1.ActionHistory: p.readHistory, v1alpha1.ActionVersions: p.readVersions,
	}
	for _, request := range p.pending(slices.Collect(maps.Keys(readers))...) {
		if p.head == nil {
			p.refuse(request, "Terraform %s has had no run yet.", p.name)
			continue
		}
		r, err := readers[request.Spec.Action](ctx, request.Spec)
		if err == nil && r.ref.Key != "" {
			r.status.Grant, err = p.grantRead(ctx, r.ref, request.Spec.Recipient)
		}
		if r.status.Phase = v1alpha1.PhaseSucceeded; err == nil {
			p.answer(request, r.status)
		} else if !p.refuseFor(request, err) {
			return err
		}
	}
	return nil
}

// refuseFor answers a request whose error is final, and reports whether it was.
func (p *pass) refuseFor(request *v1alpha1.TerraformRequest, err error) bool {
	_, refused := errors.AsType[refusal](err)
	switch {
	case refused:
		p.refuse(request, "%v", err)
	case store.IsDamage(err):
		p.refuse(request, "%v. Retention may have removed it.", err)
	}
	return refused || store.IsDamage(err)
}

func (p *pass) grantRead(ctx context.Context, ref store.Ref, recipient string) ([]byte, error) {
	if err := p.verify(ctx, ref); err != nil {
		return nil, err
	}
	return p.grant(ctx, ref.Key, store.Read,
		v1alpha1.Grant{Digest: ref.Digest, Size: ref.Size, FileKey: p.fileKeys[ref.Key]}, recipient)
}

func (p *pass) grant(
	ctx context.Context, key string, operation store.Operation, grant v1alpha1.Grant, recipient string,
) ([]byte, error) {
	recipients, err := crypto.ParseRecipients(recipient)
	if err != nil {
		return nil, refusef("spec.recipient is not an age public key.")
	}
	url, err := p.ledger.Presign(ctx, key, store.Access{Operation: operation, Lifetime: requestLife, Public: true})
	if err != nil {
		return nil, err
	}
	grant.URL, grant.Headers, grant.CA = url.Address, url.Headers, p.zone.Config.CA
	return crypto.SealJSON(grant, recipients...)
}

func (p *pass) readPlan(ctx context.Context, request v1alpha1.RequestSpec) (reply, error) {
	plan := p.current().Waiting
	if plan != nil && request.Run == "" && (request.Plan == "" || request.Plan == plan.ID) {
		message := fmt.Sprintf("Plan %s, from run %s: %s.", plan.ID, plan.Run, v1alpha1.Counts(plan.Counts))
		return reply{plan.Text, v1alpha1.RequestStatus{Plan: plan.ID, Run: plan.Run, Message: message}}, nil
	}
	open := p.current().Run
	if open != nil && request.Run == "" && open.PlanText.Key != "" &&
		(request.Plan == "" || request.Plan == open.Plan) {
		return reply{open.PlanText, v1alpha1.RequestStatus{Run: open.ID, Message: describeRun(open)}}, nil
	}
	run, err := p.closedRun(ctx, request.Run)
	switch {
	case err != nil:
		return reply{}, err
	case request.Plan != "" && request.Plan != run.Plan:
		return reply{}, refusef(`Plan %s is not the newest plan. Find its run with "terrajob history %s".`,
			request.Plan, p.name.Name)
	case run.PlanText.Key == "" && run.Outcome != store.OutcomeNoChanges:
		return reply{}, refusef("No plan is waiting, and run %s made none.", run.ID)
	}
	return reply{run.PlanText, v1alpha1.RequestStatus{Run: run.ID, Message: describeEnd(run, "")}}, nil
}

// closedRun returns the run with the given id, or the last one for none.
func (p *pass) closedRun(ctx context.Context, id string) (*store.Run, error) {
	run, err := p.current().LastRun, error(nil)
	if id != "" {
		run, err = p.ledger.ClosedRun(ctx, p.head, id)
	}
	if run == nil && err == nil {
		return nil, refusef(`The object has no finished run %s. "terrajob history %s" lists them.`,
			cmp.Or(id, "yet"), p.name.Name)
	}
	return run, err
}

func (p *pass) readLog(ctx context.Context, request v1alpha1.RequestSpec) (reply, error) {
	if open := p.current().Run; open != nil && (request.Run == "" || request.Run == open.ID) {
		return p.readGrowingLog(ctx, open)
	}
	run, err := p.closedRun(ctx, request.Run)
	if err != nil {
		return reply{}, err
	}
	return reply{run.Log, v1alpha1.RequestStatus{Run: run.ID, Message: describeEnd(run, "")}}, nil
}

// readGrowingLog grants a copy, since the Job overwrites the log itself.
func (p *pass) readGrowingLog(ctx context.Context, run *store.Run) (reply, error) {
	r := reply{status: v1alpha1.RequestStatus{Run: run.ID, Message: describeRun(run)}}
	outputs, err := p.outputsFor(run.ID)
	if err != nil {
		return r, err
	}
	var zipped []byte
	err = outputs.read(ctx, job.OutputLog, "", 2*job.MaxLogSize, func(plaintext io.Reader) (err error) {
		zipped, err = io.ReadAll(plaintext)
		return err
	})
	switch {
	case absent(err):
		return r, nil
	case err != nil:
		return r, err
	case !job.IsLog(bytes.NewReader(zipped)):
		return r, refusef("What is stored as the log of run %s is not its log.", run.ID)
	}
	r.ref, err = p.putOnce(ctx, store.ClassReply, p.head, string(zipped), nil)
	return r, err
}

func (p *pass) readVersion(ctx context.Context, request v1alpha1.RequestSpec) (reply, error) {
	state := p.current().State
	if request.Version != "" {
		version, err := p.version(ctx, request.Version)
		if err != nil {
			return reply{}, err
		}
		state = &version.State
	}
	if state == nil {
		return reply{}, refusef("Terraform %s has no state yet.", p.name)
	}
	p.note("StateRead", "%s read serial %d of the state.", request.User, state.Serial)
	return reply{
		state.Ref,
		v1alpha1.RequestStatus{Message: fmt.Sprintf("Serial %d, with %d resources.", state.Serial, state.Resources)},
	}, nil
}

func (p *pass) version(ctx context.Context, id string) (*store.Version, error) {
	version, err := p.ledger.Version(ctx, p.head, id)
	if version == nil && err == nil {
		return nil, refusef(`There is no version %s of the state. "terrajob state list %s" lists them.`,
			id, p.name.Name)
	}
	return version, err
}

func (p *pass) readHistory(ctx context.Context, request v1alpha1.RequestSpec) (reply, error) {
	records, err := p.ledger.History(ctx, p.head, cmp.Or(request.Limit, defaultLimit))
	if err != nil {
		return reply{}, err
	}
	public := make([]store.Record, len(records))
	for i, record := range records {
		public[i] = *record
		public[i].Sealed = nil
	}
	return replyWith(ctx, p, public)
}

func (p *pass) readVersions(ctx context.Context, request v1alpha1.RequestSpec) (reply, error) {
	versions, err := p.ledger.Versions(ctx, p.head, cmp.Or(request.Limit, defaultLimit))
	if err != nil {
		return reply{}, err
	}
	return replyWith(ctx, p, versions)
}

func replyWith[T any](ctx context.Context, p *pass, entries []T) (r reply, err error) {
	r.status.Message = fmt.Sprintf("%d entries.", len(entries))
	r.ref, err = p.put(ctx, store.ClassReply, p.head, func(w io.Writer) error {
		return job.Compress(w, func(zipped io.Writer) error { return json.NewEncoder(zipped).Encode(entries) })
	})
	return r, err
}
