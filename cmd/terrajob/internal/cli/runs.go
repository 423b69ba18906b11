package cli

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
	"github.com/terrajob/terrajob/job"
)

func (a *app) planCommand() *cobra.Command {
	var output format
	spec := v1alpha1.RequestSpec{Action: v1alpha1.ActionPlan}
	do := func(ctx context.Context, object *v1alpha1.Terraform, _ []string) error {
		if output == "" {
			_, err := a.showPlan(ctx, object, spec)
			return err
		}
		var text strings.Builder
		status, err := a.read(ctx, object, spec, func(r io.Reader) error {
			_, err := io.Copy(&text, r)
			return err
		})
		if err != nil {
			return err
		}
		return write(a, output, map[string]string{
			"pending": status.Plan, "run": status.Run, "summary": status.Message, "text": text.String(),
		}, nil)
	}
	command := a.onObject("plan NAME", "Show the waiting plan, or else the last run's", cobra.ExactArgs(1), do)
	command.Flags().StringVar(&spec.Run, "run", "", "show the plan of this run")
	output.bind(command)
	return command
}

// showPlan returns the id of the plan that it showed, if that is waiting.
func (a *app) showPlan(ctx context.Context, object *v1alpha1.Terraform, spec v1alpha1.RequestSpec) (string, error) {
	status, err := a.read(ctx, object, spec, func(r io.Reader) error { _, err := a.printEngineText(r, 0); return err })
	if err == nil {
		a.say("%s", status.Message)
	}
	return status.Plan, err
}

// starter returns a command that asks for a run and follows it.
func (a *app) starter(use, short string, arguments cobra.PositionalArgs,
	prepare func(context.Context, *v1alpha1.Terraform, []string) (v1alpha1.RequestSpec, error),
) *cobra.Command {
	var wait bool
	do := func(ctx context.Context, object *v1alpha1.Terraform, args []string) error {
		spec, err := prepare(ctx, object, args)
		if err != nil {
			return err
		}
		request, err := a.ask(ctx, object, spec)
		if err != nil {
			return err
		}
		if !wait {
			a.say("Made the request %s.", request.Name)
			return nil
		}
		return a.followRequest(ctx, object, request)
	}
	command := a.onObject(use, short, arguments, do)
	command.Flags().BoolVar(&wait, "wait", true, "follow the run to its end")
	return command
}

func (a *app) followRequest(ctx context.Context, object *v1alpha1.Terraform, request *v1alpha1.TerraformRequest) error {
	if err := a.await(ctx, request, hasRun); err != nil {
		return err
	}
	// The outcome is what counts, and someone may approve who may not read logs.
	err := a.followRun(ctx, object, request.Status.Run)
	if err != nil && ctx.Err() == nil && !apierrors.IsNotFound(err) {
		a.say("The log is not shown: %v", err)
	}
	if err := a.await(ctx, request, nil); err != nil {
		return err
	}
	return a.outcome(request)
}

func (a *app) approveCommand() *cobra.Command {
	prepare := func(ctx context.Context, object *v1alpha1.Terraform, args []string) (spec v1alpha1.RequestSpec, err error) {
		if spec.Action = v1alpha1.ActionApprove; len(args) == 1 {
			if spec.Plan = args[0]; len(spec.Plan) != len("plan-")+16 {
				return spec, exitf(exitUsage,
					`%q is not a whole plan id; "terrajob get %s" shows the one that waits`, spec.Plan, object.Name)
			}
			return spec, nil
		}
		if spec.Plan = object.Status.Plan.Pending; spec.Plan == "" {
			return spec, exitf(exitRefused, "no plan is waiting. %s", readyOf(object.Status.Conditions).Message)
		}
		if _, err := a.showPlan(ctx, object, v1alpha1.RequestSpec{
			Action: v1alpha1.ActionPlan, Plan: spec.Plan,
		}); err != nil {
			return spec, err
		}
		if hold := object.Status.Hold; hold != nil {
			a.say("It is held: %s", hold.Message)
		}
		return spec, a.confirm(ctx, "Apply "+spec.Plan+"?", "give the plan's id to approve it without being asked")
	}
	return a.starter("approve NAME [PLAN-ID]", "Apply the waiting plan; without its id, show it and ask first",
		cobra.RangeArgs(1, 2), prepare)
}

func (a *app) syncCommand() *cobra.Command {
	prepare := func(context.Context, *v1alpha1.Terraform, []string) (v1alpha1.RequestSpec, error) {
		return v1alpha1.RequestSpec{Action: v1alpha1.ActionSync}, nil
	}
	command := a.starter("sync NAME", "Start a run now", cobra.ExactArgs(1), prepare)
	command.Aliases = []string{"reconcile", "replan"}
	return command
}

func (a *app) unlockCommand() *cobra.Command {
	prepare := func(_ context.Context, _ *v1alpha1.Terraform, args []string) (v1alpha1.RequestSpec, error) {
		return v1alpha1.RequestSpec{Action: v1alpha1.ActionUnlock, Lock: args[0]}, nil
	}
	return a.starter("unlock NAME LOCK-ID", "Release a lock on the module's own backend, and run", cobra.ExactArgs(2),
		prepare)
}

func (a *app) adoptCommand() *cobra.Command {
	var copyState, accept bool
	prepare := func(context.Context, *v1alpha1.Terraform, []string) (v1alpha1.RequestSpec, error) {
		if copyState == accept {
			return v1alpha1.RequestSpec{}, exitf(exitUsage, "give --copy or --accept")
		}
		adoption := job.AdoptAccept
		if copyState {
			adoption = job.AdoptCopy
		}
		return v1alpha1.RequestSpec{Action: v1alpha1.ActionAdopt, Adopt: string(adoption)}, nil
	}
	command := a.starter("adopt NAME (--copy | --accept)", "Confirm a change of backend", cobra.ExactArgs(1), prepare)
	command.Flags().BoolVar(&copyState, "copy", false, "copy the state, as of the last run, to the new backend")
	command.Flags().BoolVar(&accept, "accept", false, "go on with whatever the new backend holds, even nothing")
	return command
}

func (a *app) execCommand() *cobra.Command {
	prepare := func(_ context.Context, _ *v1alpha1.Terraform, args []string) (v1alpha1.RequestSpec, error) {
		return v1alpha1.RequestSpec{Action: v1alpha1.ActionExec, Arguments: args}, nil
	}
	command := a.starter("exec NAME -- ARGUMENT...",
		"Run an engine command, such as import or state mv, on the object's state", cobra.MinimumNArgs(2), prepare)
	command.Example = "  terrajob exec network -- state mv aws_vpc.a aws_vpc.b"
	return command
}

// runCommand returns a command that is about the open run.
func (a *app) runCommand(action v1alpha1.Action, short string) *cobra.Command {
	do := func(ctx context.Context, object *v1alpha1.Terraform, args []string) error {
		if len(args) == 0 && !object.Status.Run.IsOpen() {
			return exitf(exitRefused, "%s has no open run", object.Name)
		}
		if len(args) == 0 {
			args = []string{object.Status.Run.ID}
		}
		return a.demand(ctx, object, v1alpha1.RequestSpec{Action: action, Run: args[0]})
	}
	return a.onObject(string(action)+" NAME [RUN]", short, cobra.RangeArgs(1, 2), do)
}
