package runner

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-version"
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
		return nil, fail(job.ReasonEngineMissing,
			"the Job's image has no %s on its PATH; use an image that has, or change spec.engine", name)
	}
	cli, err := tfexec.NewTerraform(w.absolute(w.inModule(".")), program)
	if err != nil {
		return nil, err
	}
	// Killing the engine a little before the kubelet would leaves time to store what it saved.
	e := &engine{cli: cli, workspace: w, log: log, stopDelay: max(grace-min(grace/4, 15*time.Second), time.Second)}
	return e, cli.SetWaitDelay(e.stopDelay)
}

// logged passes a command's output to the log, and to text as well when that is not nil. All other commands run
// silently, since several print secrets.
func (e *engine) logged(text *cutText, command func(stdout, stderr io.Writer) error) error {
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
	return command(stdout, stderr)
}

// command starts the engine without terraform-exec: for a person's arguments, and for init and show, before which
// terraform-exec would start the engine once more to ask for its version.
func (e *engine) command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, e.cli.ExecPath(), args...)
	command.Dir, command.WaitDelay = e.cli.WorkingDir(), e.stopDelay
	command.Env = append(os.Environ(), "TF_INPUT=0", "TF_IN_AUTOMATION=1")
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	return command
}

// run is command as terraform-exec would run it, with standard error in its error.
func (e *engine) run(ctx context.Context, stdout, stderr io.Writer, args ...string) error {
	var complaints strings.Builder
	command := e.command(ctx, args...)
	command.Stdout, command.Stderr = stdout, io.MultiWriter(stderr, &complaints)
	if err := command.Run(); err != nil {
		return fmt.Errorf("%w\n%s", err, &complaints)
	}
	return nil
}

func (e *engine) init(ctx context.Context, upgrade bool) error {
	return e.logged(nil, func(stdout, stderr io.Writer) error {
		return explain(job.ReasonInitFailed,
			e.run(ctx, stdout, stderr, e.initArguments(fmt.Sprint("-upgrade=", upgrade))...))
	})
}

// tryInitFrom is init with providers from one folder only, and without output, since its failure is not the run's.
func (e *engine) tryInitFrom(ctx context.Context, folder string) bool {
	return e.run(ctx, io.Discard, io.Discard, e.initArguments("-upgrade=false", "-plugin-dir="+folder)...) == nil
}

func (e *engine) initArguments(options ...string) []string {
	if e.workspace.generated[backendFile] {
		options = append(options, "-backend-config="+e.workspace.absolute(backendFile))
	}
	return append([]string{"init", "-no-color", "-input=false", "-backend=true", "-get=true"}, options...)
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
	err = e.logged(text, func(_, _ io.Writer) (err error) {
		changes, err = e.cli.Plan(ctx, options...)
		return err
	})
	return changes, explain(job.ReasonPlanFailed, err)
}

func (e *engine) showPlan(ctx context.Context) (*tfjson.Plan, error) {
	var shown bytes.Buffer
	if err := e.run(ctx, &shown, io.Discard, "show", "-json", "-no-color", e.workspace.absolute(planFile)); err != nil {
		return nil, explain(job.ReasonPlanFailed, err)
	}
	plan := &tfjson.Plan{}
	plan.UseJSONNumber(true) // Large integers would be rounded.
	if err := plan.UnmarshalJSON(shown.Bytes()); err != nil {
		return nil, fail(job.ReasonPlanFailed, "the engine's show gave no plan that this Job image can read: %v", err)
	}
	return plan, nil
}

// apply applies the saved plan. plannedBy is the version of the engine that made it, if that is known.
func (e *engine) apply(ctx context.Context, plannedBy string) error {
	settings := e.workspace.settings
	options := []tfexec.ApplyOption{tfexec.DirOrPlan(e.workspace.absolute(planFile)), tfexec.Backup("-")}
	if e.needsVariablesToApply(ctx, plannedBy) {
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
	return explain(job.ReasonApplyFailed,
		e.logged(nil, func(_, _ io.Writer) error { return e.cli.Apply(ctx, options...) }))
}

// needsVariablesToApply is true for ephemeral variables, which are not in the plan, and from OpenTofu 1.11 on, which
// reads *.auto.tfvars and TF_VAR_* again and refuses the plan unless what overrode them does so again. Older engines
// refuse any variable.
func (e *engine) needsVariablesToApply(ctx context.Context, plannedBy string) bool {
	release, err := version.NewVersion(plannedBy)
	if err != nil {
		release, _, err = e.cli.Version(ctx, false)
	}
	rereads := err == nil && e.workspace.settings.Engine == "opentofu" &&
		slices.Compare(release.Segments(), []int{1, 11}) >= 0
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
