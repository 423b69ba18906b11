package runner

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/terrajob/terrajob/job"
)

// session lets a person use the engine, with state guarded as in an apply.
func (r *run) session(ctx context.Context, use func(context.Context) error) error {
	var options []string
	for _, file := range r.workspace.varFiles() {
		options = append(options, "-var-file='"+strings.ReplaceAll(file, "'", `'\''`)+"'")
	}
	for _, command := range []string{"plan", "apply", "destroy", "import", "refresh", "console"} {
		name := "TF_CLI_ARGS_" + command
		if err := os.Setenv(name, strings.TrimSpace(os.Getenv(name)+" "+strings.Join(options, " "))); err != nil {
			return err
		}
	}
	r.result.Plan = &job.Plan{}
	if err := r.change(ctx, func() error { return use(ctx) }); err != nil {
		return err
	}
	r.result.Outcome = job.Ran
	return nil
}

func (r *run) runCommand(ctx context.Context) error {
	r.log.Notef("Running %q.", r.order.Arguments)
	err := r.engine.logged(nil, func(stdout, stderr io.Writer) error {
		command := r.engine.command(ctx, r.order.Arguments...)
		command.Env = append(command.Env, "TF_CLI_ARGS="+os.Getenv("TF_CLI_ARGS")+" -no-color")
		command.Stdout, command.Stderr = stdout, stderr
		return command.Run()
	})
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case exited && !exit.Exited():
		return explain(job.ReasonApplyFailed, err)
	case exited && ctx.Err() == nil:
		r.result.ExitCode = exit.ExitCode()
		return nil
	}
	return err
}
