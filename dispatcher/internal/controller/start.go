package controller

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"

	"filippo.io/age"
	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
	"github.com/terrajob/terrajob/dispatcher/internal/inputs"
	"github.com/terrajob/terrajob/dispatcher/internal/pod"
	"github.com/terrajob/terrajob/dispatcher/internal/problem"
	"github.com/terrajob/terrajob/job"
	"github.com/terrajob/terrajob/store"
)

// start seals what a run needs, appends its started record, which is the lock, and launches its Job.
func (p *pass) start(ctx context.Context, i intent, f facts, in resolved) (verdict, error) {
	namespace, err := p.placeRun(in.site, i.deletion)
	if err != nil {
		return verdict{}, err
	}
	admitted, waited := p.Queue.Ask(p.name, !i.routine)
	if p.keepSlot = true; !admitted {
		return working(reasonQueued, i.routine, "Waiting for a slot: the limit on concurrent runs is reached."), nil
	}
	if err := p.confirmHead(ctx); err != nil {
		return verdict{}, err
	}
	if err := p.verifyState(ctx); err != nil {
		return verdict{}, err
	}
	next, err := p.draftStart(i, f, in.site.Name, namespace)
	if err != nil {
		return verdict{}, err
	}
	if err := p.bundle(ctx, next, i, f, in.Inputs); store.IsDamage(err) {
		return verdict{}, p.discard(ctx, i, err)
	} else if err != nil {
		return verdict{}, err
	}
	if err := p.append(ctx, next); err != nil {
		return verdict{}, err
	}
	p.Metrics.QueueSeconds.WithLabelValues().Observe(waited.Seconds())
	if run := next.Current.Run; !run.Routine {
		p.note("RunStarted", "%s", describeRun(run))
	}
	return p.launchNew(ctx, in.site)
}

func (p *pass) verifyState(ctx context.Context) error {
	if state := p.current().State; state != nil {
		if err := p.verify(ctx, state.Ref); store.IsDamage(err) {
			return p.stateDamaged(err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// recheckState keeps an object stalled on damaged state even when it no longer needs a run.
func (p *pass) recheckState(ctx context.Context) error {
	if ready := meta.FindStatusCondition(p.before.Status.Conditions, v1alpha1.ConditionReady); ready != nil && ready.Reason == string(problem.StateDamaged) {
		return p.verifyState(ctx)
	}
	return nil
}

func (p *pass) stateDamaged(err error) error {
	return p.damaged(problem.StateDamaged, `The stored state cannot be used: %v. No run starts. Restore that object, or choose a version with "terrajob state list %s" and "terrajob state rollback".`,
		err, p.name.Name)
}

// verify reads an object whole, and keeps its file key for the order.
func (p *pass) verify(ctx context.Context, ref store.Ref) (err error) {
	if ref.Key != "" && p.fileKeys[ref.Key] == nil {
		p.fileKeys[ref.Key], err = p.ledger.FileKey(ctx, ref)
	}
	return err
}

// intact reports whether an object that could be made again is still whole.
func (p *pass) intact(ctx context.Context, refs ...store.Ref) (bool, error) {
	for _, ref := range refs {
		if err := p.verify(ctx, ref); store.IsDamage(err) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	return true, nil
}

// subcommand matches the part of an exec's arguments that can hold no secret.
var subcommand = regexp.MustCompile(`^(state [a-z-]{1,16}|[a-z-]{1,16})\b`)

func (p *pass) draftStart(i intent, f facts, runner, namespace string) (*store.Record, error) {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return nil, err
	}
	id := pod.RunID(p.name.Name, p.head.Mark().Sequence+1)
	next := p.draftFor(store.EventStarted, i.request, id)
	run := &store.Run{
		ID: id, Kind: i.kind, Destroy: i.deletion || f.spec.Destroy, Deletion: i.deletion, Drift: f.converged() && !i.deletion, Routine: i.routine,
		Cluster: p.Cluster, Runner: runner, Namespace: namespace, Job: pod.JobName(p.name, id, runner != "" || namespace != p.name.Namespace),
		Generation: p.object.Generation, Started: next.Time, Attempt: f.attempt, State: f.current.Fingerprint(),
		Approval: i.approval, Author: next.Author,
	}
	if i.kind == store.RunAuto && !i.deletion {
		for _, gate := range f.spec.RequireApprovalFor {
			run.Gates = append(run.Gates, string(gate))
		}
	}
	if next.Notes.Arguments = nil; i.request != nil {
		run.Adopt, run.Unlock, next.Notes.Arguments = i.request.Spec.Adopt, i.request.Spec.Lock, i.request.Spec.Arguments
	}
	run.Command = subcommand.FindString(strings.Join(next.Notes.Arguments, " "))
	if run.Adopt == string(job.AdoptAccept) {
		run.Lineage = uuid.NewString()
	}
	if i.kind == store.RunPlan || i.kind == store.RunAuto {
		next.Current.SyncToken = f.syncToken
	}
	if last := f.current.LastRun; last != nil && last.Attempt != f.attempt {
		next.Current.Failures = 0
	}
	next.Current.Run, next.Notes.Identities[id] = run, identity.String()
	return next, nil
}

// bundle gives the drafted run its workspace, environment and plan, each verified or newly sealed.
func (p *pass) bundle(ctx context.Context, next *store.Record, i intent, f facts, in *inputs.Inputs) (err error) {
	current, run := &next.Current, next.Current.Run
	if err := p.dropLost(ctx, current, i, f); err != nil {
		return err
	}
	switch {
	case i.kind == store.RunApply: // This record spends the plan.
		plan := current.Waiting
		run.Plan, run.Bundle, run.Destroy, run.Drift, run.Counts = plan.ID, plan.Bundle, plan.Destroy, plan.Drift, plan.Counts
		run.PlanText, run.PlanJSON, current.Waiting = plan.Text, plan.JSON, nil
	case i.deployed:
		run.Bundle = *current.Deployed
	default:
		if run.Bundle, err = p.sealWorkspace(ctx, next, f, in); err != nil {
			return err
		}
	}
	for _, ref := range []store.Ref{run.Bundle.Workspace, run.Bundle.Folder} {
		if err := p.verify(ctx, ref); err != nil {
			return err
		}
	}
	var env job.Env
	if in != nil && run.Bundle.Inputs == f.inputs {
		env = in.Env
	} else if env, err = p.refreshedEnv(ctx, run.Bundle.Env); err != nil {
		return err
	}
	run.Bundle.Env, err = p.sealEnv(ctx, next, env)
	return err
}

// dropLost forgets what the bucket has lost or what is superseded, so that the run makes it anew.
func (p *pass) dropLost(ctx context.Context, current *store.Current, i intent, f facts) error {
	var errs []error
	lost := func(refs ...store.Ref) bool {
		whole, err := p.intact(ctx, refs...)
		errs = append(errs, err)
		return !whole
	}
	if lost(current.Lock) {
		current.Lock = store.Ref{}
	}
	if i.kind == store.RunApply || i.kind.IsSession() {
		return errors.Join(errs...)
	}
	if plan := f.waiting(); plan == nil || lost(plan.Bundle.Workspace, plan.Bundle.Folder, plan.Text) {
		current.Waiting = nil
	}
	if deployed := current.Deployed; deployed != nil && (i.deployed || deployed.Inputs == f.inputs) && lost(deployed.Folder) {
		deployed.Folder = store.Ref{}
	}
	return errors.Join(errs...)
}

// discard records that a waiting plan, or the workspace to destroy from, is no longer in the bucket.
func (p *pass) discard(ctx context.Context, i intent, cause error) error {
	next := p.draft(store.EventDiscarded)
	if i.kind == store.RunApply {
		next.Current.Waiting, next.Current.Applied = nil, nil
		p.warn("PlanLost", "Plan %s cannot be applied: %v. A new plan is made, and needs approval again.", p.current().Waiting.ID, cause)
	} else {
		next.Current.Deployed, next.Current.Inherited = nil, true
		p.warn("WorkspaceLost", "What was last applied cannot be used: %v.", cause)
	}
	p.Metrics.IntegrityFailures.WithLabelValues(p.zone.Name).Inc()
	if err := p.append(ctx, next); err != nil {
		return err
	}
	p.emit(ctx)
	return errAgain
}

// sealWorkspace reuses a stored BLOB with the same contents, so that drift checks and retries upload none.
func (p *pass) sealWorkspace(ctx context.Context, next *store.Record, f facts, in *inputs.Inputs) (bundle store.Bundle, err error) {
	bundle = store.Bundle{Inputs: f.inputs, Revision: f.revision, Contents: p.ledger.Fingerprint(in.Tree.Digest, inputs.Canonical(in.Settings))}
	for _, known := range knownBundles(&next.Current) {
		if known.Contents != bundle.Contents || known.Workspace.Key == "" {
			continue
		}
		if whole, err := p.intact(ctx, known.Workspace); whole || err != nil {
			bundle.Workspace = known.Workspace
			return bundle, err
		}
	}
	bundle.Workspace, err = p.put(ctx, store.ClassWorkspace, next, in.WriteWorkspace)
	return bundle, err
}

func knownBundles(current *store.Current) []store.Bundle {
	var bundles []store.Bundle
	if current.Deployed != nil {
		bundles = append(bundles, *current.Deployed)
	}
	if current.Waiting != nil {
		bundles = append(bundles, current.Waiting.Bundle)
	}
	if current.LastRun != nil {
		bundles = append(bundles, store.Bundle{Contents: current.LastRun.Bundle.Contents, Workspace: current.LastRun.Bundle.Workspace})
	}
	return bundles
}

// refreshedEnv returns live credentials where they still exist, and the sealed ones where not.
func (p *pass) refreshedEnv(ctx context.Context, sealed store.Ref) (env job.Env, err error) {
	if err := p.ledger.Read(ctx, sealed, func(r io.Reader) error { return json.NewDecoder(r).Decode(&env) }); err != nil {
		return env, err
	}
	return p.Inputs.Refresh(ctx, p.object, env)
}

func (p *pass) sealEnv(ctx context.Context, next *store.Record, env job.Env) (store.Ref, error) {
	var known []store.Ref
	for _, bundle := range knownBundles(&next.Current) {
		known = append(known, bundle.Env)
	}
	return p.putOnce(ctx, store.ClassEnv, next, inputs.Canonical(env), known)
}

// putOnce stores small content, unless one of the known objects holds it already.
func (p *pass) putOnce(ctx context.Context, class store.Class, next *store.Record, content string, known []store.Ref) (store.Ref, error) {
	fingerprint := p.ledger.FingerprintOf(content)
	for _, ref := range known {
		if ref.Fingerprint == fingerprint {
			if whole, err := p.intact(ctx, ref); whole || err != nil {
				return ref, err
			}
		}
	}
	return p.put(ctx, class, next, func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	})
}

// put stores an object for a drafted record, and keeps its file key.
func (p *pass) put(ctx context.Context, class store.Class, next *store.Record, write func(io.Writer) error) (store.Ref, error) {
	file, err := p.ledger.Seal(write)
	if err != nil {
		return store.Ref{}, err
	}
	defer file.Close()
	ref, err := p.ledger.PutSealed(ctx, class, next.Sequence, file)
	if err != nil {
		return ref, err
	}
	p.fileKeys[ref.Key], err = file.Key(p.zone.Store.Keyring().Identities()...)
	return ref, err
}
