package runner

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-exec/tfexec"
	tfjson "github.com/hashicorp/terraform-json"

	"github.com/terrajob/terrajob/job"
)

// An engine is OpenTofu or Terraform, set up for one workspace.
type engine struct {
	cli       *tfexec.Terraform
	workspace *workspace
	log       *runLog
	// stopDelay is how long the engine may take to stop once interrupted.
	stopDelay time.Duration
}

func newEngine(w *workspace, log *runLog, grace time.Duration) (*engine, error) {
	name := "terraform"
	if w.settings.Engine == "opentofu" {
		name = "tofu"
	}
	program, err := exec.LookPath(name)
	if err != nil {
		return nil, fail(job.ReasonEngineMissing, "the Job's image has no %s on its PATH; use an image that has, or change spec.engine", name)
	}
	cli, err := tfexec.NewTerraform(w.absolute(w.inModule(".")), program)
	if err != nil {
		return nil, err
	}
	// Killing the engine a little before the kubelet would leaves time to store what it saved.
	e := &engine{cli: cli, workspace: w, log: log, stopDelay: max(grace-min(grace/4, 15*time.Second), time.Second)}
	return e, cli.SetWaitDelay(e.stopDelay)
}

// logged runs a command with its output in the log, and in text as well when that is not nil. All other commands
// run silently, since several print secrets.
func (e *engine) logged(text *cutText, command func() error) error {
	stdout, stderr := e.log.stream(), e.log.stream()
	if text != nil {
		stdout.emit = func(masked string) {
			text.add(masked)
			e.log.emit(masked)
		}
	}
	e.cli.SetStdout(stdout)
	e.cli.SetStderr(stderr)
	defer func() {
		stdout.flush()
		stderr.flush()
		e.cli.SetStdout(io.Discard)
		e.cli.SetStderr(io.Discard)
	}()
	return command()
}

func (e *engine) init(ctx context.Context, options ...tfexec.InitOption) error {
	// terraform-exec asks for the version once. Doing it here keeps the answer out of the log.
	if _, _, err := e.cli.Version(ctx, false); err != nil {
		return explain(job.ReasonInitFailed, err)
	}
	return e.logged(nil, func() error { return e.tryInit(ctx, options...) })
}

// tryInit is init without output, for an attempt whose failure is not the run's.
func (e *engine) tryInit(ctx context.Context, options ...tfexec.InitOption) error {
	if e.workspace.generated[backendFile] {
		options = append(options, tfexec.BackendConfig(e.workspace.absolute(backendFile)))
	}
	return explain(job.ReasonInitFailed, e.cli.Init(ctx, options...))
}

func (e *engine) plan(ctx context.Context, order job.Order, text *cutText) (changes bool, err error) {
	settings := e.workspace.settings
	options := []tfexec.PlanOption{tfexec.Out(e.workspace.absolute(planFile)), tfexec.Destroy(order.Destroy)}
	options = append(options, tfexec.Lock(!settings.NoPlanLock || order.State.Unlock != ""))
	for _, file := range e.workspace.varFiles() {
		options = append(options, tfexec.VarFile(file))
	}
	for _, target := range settings.Targets {
		if !order.Everything {
			options = append(options, tfexec.Target(target))
		}
	}
	if settings.Parallelism > 0 {
		options = append(options, tfexec.Parallelism(settings.Parallelism))
	}
	if settings.LockTimeout != "" {
		options = append(options, tfexec.LockTimeout(settings.LockTimeout))
	}
	err = e.logged(text, func() (err error) {
		changes, err = e.cli.Plan(ctx, options...)
		return err
	})
	return changes, explain(job.ReasonPlanFailed, err)
}

func (e *engine) showPlan(ctx context.Context) (*tfjson.Plan, error) {
	plan, err := e.cli.ShowPlanFile(ctx, e.workspace.absolute(planFile), tfexec.JSONNumber(true))
	return plan, explain(job.ReasonPlanFailed, err)
}

func (e *engine) apply(ctx context.Context) error {
	settings := e.workspace.settings
	options := []tfexec.ApplyOption{tfexec.DirOrPlan(e.workspace.absolute(planFile)), tfexec.Backup("-")}
	if e.needsVariablesToApply(ctx) {
		for _, file := range e.workspace.varFiles() {
			options = append(options, tfexec.VarFile(file))
		}
	}
	if settings.Parallelism > 0 {
		options = append(options, tfexec.Parallelism(settings.Parallelism))
	}
	if settings.LockTimeout != "" {
		options = append(options, tfexec.LockTimeout(settings.LockTimeout))
	}
	return explain(job.ReasonApplyFailed, e.logged(nil, func() error { return e.cli.Apply(ctx, options...) }))
}

// needsVariablesToApply is true for ephemeral variables, which are not in the plan, and from OpenTofu 1.11 on, which
// reads *.auto.tfvars and TF_VAR_* again and refuses the plan unless what overrode them does so again. Older engines
// refuse any variable.
func (e *engine) needsVariablesToApply(ctx context.Context) bool {
	version, _, err := e.cli.Version(ctx, false)
	rereads := err == nil && e.workspace.settings.Engine == "opentofu" && slices.Compare(version.Segments(), []int{1, 11}) >= 0
	return rereads || e.workspace.module.hasEphemeralVariables()
}

func (m *module) hasEphemeralVariables() bool {
	for _, declared := range m.variables {
		if declared.ephemeral {
			return true
		}
	}
	return false
}

// A lockError says that the module's own backend is locked.
type lockError struct {
	failure
	id, who string
}

func (e *lockError) Unwrap() error { return &e.failure }

var (
	lockHolder = regexp.MustCompile(`(?s)Error acquiring the state lock.*Lock Info:\s+ID:\s+(\S+).*?Who: +(\S*)`)
	// terraform-exec hides the exit status of a cancelled command, so a death must be read from the text.
	engineDied = regexp.MustCompile(`\Asignal: |\Aexit status (2|11|137)\b|!!! (TERRAFORM|OPENTOFU) CRASH`)
	// commandLineAdvice is of no use to someone who has no command line.
	commandLineAdvice = regexp.MustCompile(`Use\s+a\s+-var\s+or\s+-var-file[^.]*\.`)
	providerDied      = regexp.MustCompile(`Error: (Plugin did not respond|The \S+ plugin crashed)`)
)

// explain turns an error of terraform-exec, which holds all of standard error, into a failure.
func explain(reason job.Reason, err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	if lock := lockHolder.FindStringSubmatch(text); lock != nil {
		message := "its backend is locked by " + lock[2] + ", with the lock id " + lock[1]
		return &lockError{failure{job.ReasonStateLocked, message}, lock[1], lock[2]}
	}
	if engineDied.MatchString(text) || providerDied.MatchString(text) {
		if killedForMemory() {
			return fail(job.ReasonOutOfMemory, "the engine or a provider was killed for memory")
		}
		status, _, _ := strings.Cut(text, "\n")
		return fail(job.ReasonEngineKilled, "the engine or a provider was killed (%s)", status)
	}
	if start := strings.Index(text, "Error: "); start >= 0 {
		text = text[start+len("Error: "):]
	}
	return &failure{reason, commandLineAdvice.ReplaceAllString(strings.Replace(text, "\n\n", ".\n", 1), "Give it in spec.vars or spec.varsFrom, and check the spelling there.")}
}

var oomKills = regexp.MustCompile(`(?m)^oom_kill [1-9]`)

func killedForMemory() bool {
	for _, file := range []string{"/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"} {
		if events, err := os.ReadFile(file); err == nil && oomKills.Match(events) {
			return true
		}
	}
	return false
}

// unlocking runs command, and again after releasing a lock that is stale or that a person named.
func (r *run) unlocking(ctx context.Context, command func() error) error {
	err := command()
	lock, locked := errors.AsType[*lockError](err)
	if !locked {
		return err
	}
	_, host, _ := strings.Cut(lock.who, "@")
	terms := r.order.State
	if own := terms.OwnHosts != "" && strings.HasPrefix(host, terms.OwnHosts) && !slices.Contains(terms.UnseenHosts, host); !own && lock.id != terms.Unlock {
		return err
	}
	r.log.Notef("Releasing the lock %s, which %s left.", lock.id, lock.who)
	if err := r.engine.cli.ForceUnlock(ctx, lock.id); err != nil {
		return explain(job.ReasonStateLocked, err)
	}
	return command()
}
