package store

import (
	"maps"
	"slices"
	"time"
)

// An Event says why a record was appended.
type Event string

// The events.
const (
	EventCreated       Event = "created"
	EventStarted       Event = "started"
	EventFinished      Event = "finished"
	EventCancelled     Event = "cancel-requested"
	EventTakenOver     Event = "taken-over"
	EventDiscarded     Event = "discarded"
	EventLateState     Event = "late-state"
	EventSettled       Event = "settled"
	EventStatePushed   Event = "state-pushed"
	EventRolledBack    Event = "state-rolled-back"
	EventStateImported Event = "state-imported"
	EventRotated       Event = "rotated"
	EventDeleted       Event = "deleted"
)

// A Record is one entry of a ledger. It carries forward all that is current, so the newest one is enough to act on.
type Record struct {
	Kind    string `json:"kind"`
	Version int    `json:"version"`
	Store   string `json:"store"`
	Name
	Sequence uint64 `json:"sequence"`
	// Previous is the SHA-256 of the stored bytes of the record before.
	Previous string    `json:"previous,omitempty"`
	Time     time.Time `json:"time"`
	Event    Event     `json:"event"`
	// Author is the person whose request led to the record.
	Author string `json:"author,omitempty"`
	// Kept lists state that the record stored without making it current.
	Kept    []State `json:"kept,omitempty"`
	Current Current `json:"current"`
	// Sealed is Notes as an age file.
	Sealed []byte `json:"sealed,omitempty"`

	// Notes is filled in on the newest record only.
	Notes Notes `json:"-"`
	// Hash is the SHA-256 of the stored bytes, and Signer the id of the key that signed them.
	Hash   string `json:"-"`
	Signer string `json:"-"`
}

// Current is all that is true of an object as of a record.
type Current struct {
	// Owner is the UID of the object that may act on the ledger.
	Owner        string   `json:"owner"`
	FormerOwners []string `json:"formerOwners,omitempty"`
	// Workspace is the engine's workspace name.
	Workspace string `json:"workspace"`
	// SealedWith is the oldest key that anything named here may be encrypted to.
	SealedWith string `json:"sealedWith"`
	// Backend is "managed", or the kind of the module's own backend. It is empty until there is state.
	Backend string `json:"backend,omitempty"`
	// Lineage is that of State, or the one that the first state must have.
	Lineage string `json:"lineage"`
	State   *State `json:"state,omitempty"`
	// Run is the open run. While there is one, no other starts.
	Run     *Run `json:"run,omitempty"`
	LastRun *Run `json:"lastRun,omitempty"`
	// LastPlanned is the last run that was not a session, while LastRun is one.
	LastPlanned *Run `json:"lastPlanned,omitempty"`
	// Failures counts the runs that have failed in a row.
	Failures int `json:"failures,omitempty"`
	// Unsettled lists closed runs whose pods may still write state.
	Unsettled []Run    `json:"unsettled,omitempty"`
	Waiting   *Plan    `json:"waiting,omitempty"`
	Applied   *Applied `json:"applied,omitempty"`
	// Converged is the fingerprint of the inputs that were last applied in full, until others begin to be. Changes under
	// those inputs are drift.
	Converged string `json:"converged,omitempty"`
	// Deployed is what the last run that began to apply ran from, and what a destroy runs from.
	Deployed        *Bundle `json:"deployed,omitempty"`
	LastAppliedPlan string  `json:"lastAppliedPlan,omitempty"`
	Hold            *Hold   `json:"hold,omitempty"`
	// Inherited says that state came from elsewhere than this owner's applies.
	Inherited bool `json:"inherited,omitempty"`
	// Lock is the choice of providers that the last init made.
	Lock Ref `json:"lock,omitzero"`
	// Destroyed says that a destroy completed, and nothing was applied since.
	Destroyed bool `json:"destroyed,omitempty"`
	// Requests lists the last requests that were acted on, so that none acts twice.
	Requests []Request `json:"requests,omitempty"`
	// SyncToken is the fingerprint of the last reconcile annotation that started a run.
	SyncToken string `json:"syncToken,omitempty"`
}

// IsSession reports whether a person, not a plan, drives the engine.
func (k RunKind) IsSession() bool { return k == RunExec || k == RunShell }

// A Ref pins a sealed object.
type Ref struct {
	// Key is relative to the folder of the ledger's object.
	Key string `json:"key"`
	// Digest is the SHA-256 of the ciphertext.
	Digest string `json:"digest"`
	Size   int64  `json:"size"`
	// Fingerprint is a keyed hash of the plaintext. Encrypting again does not change it.
	Fingerprint string `json:"fingerprint"`
}

// State is a stored version of state.
type State struct {
	Ref
	Lineage string `json:"lineage"`
	Serial  uint64 `json:"serial"`
	// Resources counts managed resource instances.
	Resources int `json:"resources"`
	// Outputs is the fingerprint of the outputs.
	Outputs string `json:"outputs"`
}

// A Bundle is what a Job needs, apart from state, to run a module.
type Bundle struct {
	// Inputs is the fingerprint of the inputs.
	Inputs   string `json:"inputs"`
	Revision string `json:"revision"`
	// Contents is the fingerprint of all that is in the Workspace BLOB, input or not.
	Contents  string `json:"contents"`
	Workspace Ref    `json:"workspace"`
	Env       Ref    `json:"env"`
	// Folder is a saved plan with all that its folder gained.
	Folder Ref `json:"folder,omitzero"`
}

// A RunKind says how far a run may go.
type RunKind string

// The kinds of run.
const (
	RunPlan  RunKind = "plan"  // plans, and never applies
	RunAuto  RunKind = "auto"  // plans, and applies unless a gate stops it
	RunApply RunKind = "apply" // applies a stored plan
	RunExec  RunKind = "exec"  // runs a person's command
	RunShell RunKind = "shell" // hosts a person's shell
)

// An Outcome says how a run ended.
type Outcome string

// The outcomes.
const (
	OutcomeApplied     Outcome = "Applied"
	OutcomeNoChanges   Outcome = "NoChanges"
	OutcomePlanned     Outcome = "Planned"
	OutcomeRan         Outcome = "Ran"
	OutcomeFailed      Outcome = "Failed"
	OutcomeCancelled   Outcome = "Cancelled"
	OutcomeInterrupted Outcome = "Interrupted"
)

// A Run is one Job. Its fields from Finished on are set when it is closed.
type Run struct {
	ID   string  `json:"id"`
	Kind RunKind `json:"kind"`
	// Destroy runs plan the removal of everything; Deletion says that the object's deletion asked for it.
	Destroy  bool `json:"destroy,omitempty"`
	Deletion bool `json:"deletion,omitempty"`
	// Drift says that the inputs were already applied.
	Drift bool `json:"drift,omitempty"`
	// Routine says that a timer started the run, not a change or a person.
	Routine bool     `json:"routine,omitempty"`
	Gates   []string `json:"gates,omitempty"`
	// Cluster is the UID of the kube-system namespace of the cluster whose dispatcher started the run.
	Cluster string `json:"cluster"`
	// Runner names the RunnerCluster that has the Job, if one does.
	Runner     string    `json:"runner,omitempty"`
	Namespace  string    `json:"namespace"`
	Job        string    `json:"job"`
	Generation int64     `json:"generation"`
	Started    time.Time `json:"started"`
	// Attempt is the fingerprint of all that could mend a failure: inputs, credentials and spec.
	Attempt string `json:"attempt"`
	Bundle  Bundle `json:"bundle,omitzero"`
	// State is the fingerprint of the state that the run starts from, or for an unsettled run, left behind.
	State       string    `json:"state,omitempty"`
	Plan        string    `json:"plan,omitempty"`
	Approval    *Approval `json:"approval,omitempty"`
	CancelledBy string    `json:"cancelledBy,omitempty"`
	// Author is the person who asked for the run. Adopt and Unlock are what their request said.
	Author string `json:"author,omitempty"`
	Adopt  string `json:"adopt,omitempty"`
	Unlock string `json:"unlock,omitempty"`
	// Command is the engine's subcommand, for exec. Its arguments are in the notes.
	Command string `json:"command,omitempty"`
	// Lineage is for the empty state that an adoption may have to accept.
	Lineage string `json:"lineage,omitempty"`

	Finished time.Time `json:"finished,omitzero"`
	Outcome  Outcome   `json:"outcome,omitempty"`
	Reason   string    `json:"reason,omitempty"`
	// LateState is the fingerprint of the last state that an unsettled run was seen to write.
	LateState string `json:"lateState,omitempty"`
	ExitCode  int    `json:"exitCode,omitempty"`
	Counts    Counts `json:"counts,omitzero"`
	Log       Ref    `json:"log,omitzero"`
	PlanText  Ref    `json:"planText,omitzero"`
	PlanJSON  Ref    `json:"planJSON,omitzero"`
}

// An Approval says who let a plan be applied.
type Approval struct {
	// Via is "request", "spec" for spec.approvePlan, or "auto".
	Via string `json:"via"`
	// By is the user of a request.
	By string `json:"by,omitempty"`
}

// Counts sums up a plan. A replacement counts only as Replace.
type Counts struct {
	Create  int `json:"create,omitempty"`
	Update  int `json:"update,omitempty"`
	Replace int `json:"replace,omitempty"`
	Delete  int `json:"delete,omitempty"`
	// Other counts imports, moves, removals from state and changed outputs.
	Other int `json:"other,omitempty"`
}

// A Plan is a stored plan that has not been applied.
type Plan struct {
	ID  string `json:"id"`
	Run string `json:"run"`
	// Identity is the fingerprint of inputs, state, engine version, lock file, modules and changes.
	Identity string `json:"identity"`
	// State is the fingerprint of the state that it was planned against.
	State    string `json:"state,omitempty"`
	Bundle   Bundle `json:"bundle"`
	Text     Ref    `json:"text"`
	JSON     Ref    `json:"json,omitzero"`
	Counts   Counts `json:"counts"`
	Destroy  bool   `json:"destroy,omitempty"`
	Deletion bool   `json:"deletion,omitempty"`
	Drift    bool   `json:"drift,omitempty"`
}

// Applied names the inputs that state is known to match.
type Applied struct {
	Inputs   string `json:"inputs"`
	Revision string `json:"revision"`
}

// A HoldReason says why a person must approve the next plan.
type HoldReason string

// The reasons for a hold.
const (
	HoldInterrupted   HoldReason = "Interrupted"
	HoldTakenOver     HoldReason = "TakenOver"
	HoldStateReplaced HoldReason = "StateReplaced"
	HoldLateState     HoldReason = "LateState"
)

// A Hold makes the next plan wait for approval, even in auto mode.
type Hold struct {
	Reason HoldReason `json:"reason"`
	Run    string     `json:"run,omitempty"`
	// Unaccounted says that resources may exist which state does not show. Even an empty plan then waits.
	Unaccounted bool `json:"unaccounted,omitempty"`
}

// A Request is a TerraformRequest that was acted on, with the run that it started or named.
type Request struct {
	UID string `json:"uid"`
	Run string `json:"run,omitempty"`
}

// Notes is the part of a record that the bucket's readers may not see.
type Notes struct {
	// Identities maps the open and unsettled runs to their one-run age identities.
	Identities map[string]string `json:"identities,omitempty"`
	// Arguments are those of the newest exec run.
	Arguments []string `json:"arguments,omitempty"`
	// Failure explains the last run, when it did not succeed.
	Failure string `json:"failure,omitempty"`
	// PlannedFailure is what Failure was for Current.LastPlanned.
	PlannedFailure string `json:"plannedFailure,omitempty"`
	// Changes lists the first changes of the newest plan.
	Changes []Change `json:"changes,omitempty"`
	// Hold explains the hold, and Untracked lists the resources that may exist outside state.
	Hold      string   `json:"hold,omitempty"`
	Untracked []string `json:"untracked,omitempty"`
}

// A Change is a planned action on one address.
type Change struct {
	Address string `json:"address"`
	Action  string `json:"action"`
}

// Fingerprint identifies the content of the state. It is empty for no state.
func (c *Current) Fingerprint() string {
	if c.State == nil {
		return ""
	}
	return c.State.Fingerprint
}

// Resources counts the managed resource instances in state.
func (c *Current) Resources() int {
	if c.State == nil {
		return 0
	}
	return c.State.Resources
}

// clone returns a copy that can be changed in place.
func (c Current) clone() Current {
	c.State, c.Run, c.LastRun = clonePointer(c.State), clonePointer(c.Run), clonePointer(c.LastRun)
	c.Waiting, c.Deployed = clonePointer(c.Waiting), clonePointer(c.Deployed)
	c.Applied, c.Hold, c.LastPlanned = clonePointer(c.Applied), clonePointer(c.Hold), clonePointer(c.LastPlanned)
	c.FormerOwners, c.Unsettled, c.Requests = slices.Clone(c.FormerOwners), slices.Clone(c.Unsettled), slices.Clone(c.Requests)
	return c
}

func (n Notes) clone() Notes {
	identities := map[string]string{}
	maps.Copy(identities, n.Identities)
	n.Identities = identities
	return n
}

func clonePointer[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}

// refs lists the objects that the record names.
func (c *Current) refs() []*Ref {
	refs := []*Ref{&c.Lock}
	bundle := func(b *Bundle) { refs = append(refs, &b.Workspace, &b.Env, &b.Folder) }
	if c.State != nil {
		refs = append(refs, &c.State.Ref)
	}
	if c.Run != nil {
		bundle(&c.Run.Bundle)
		refs = append(refs, &c.Run.PlanText, &c.Run.PlanJSON)
	}
	if c.LastRun != nil {
		refs = append(refs, &c.LastRun.Bundle.Workspace, &c.LastRun.Log, &c.LastRun.PlanText, &c.LastRun.PlanJSON)
	}
	if c.Waiting != nil {
		bundle(&c.Waiting.Bundle)
		refs = append(refs, &c.Waiting.Text, &c.Waiting.JSON)
	}
	if c.Deployed != nil {
		bundle(c.Deployed)
	}
	return slices.DeleteFunc(refs, func(ref *Ref) bool { return ref.Key == "" })
}
