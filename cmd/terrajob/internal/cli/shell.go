package cli

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"
	utilexec "k8s.io/client-go/util/exec"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
	"github.com/terrajob/terrajob/job"
)

func (a *app) shellCommand() *cobra.Command {
	command := a.onObject("shell NAME", "Open a shell with the object's workspace, credentials and state",
		cobra.ExactArgs(1), a.shell)
	command.Long = command.Short + ". It holds the run slot, and state is saved when it ends. " +
		"An administrator must allow shells, and you need the rights to list pods and to create pods/exec."
	return command
}

func (a *app) shell(ctx context.Context, object *v1alpha1.Terraform, _ []string) error {
	if err := a.checkMayExec(ctx, object); err != nil {
		return err
	}
	request, err := a.ask(ctx, object, v1alpha1.RequestSpec{Action: v1alpha1.ActionShell})
	if err == nil {
		err = a.await(ctx, request, hasRun)
	}
	if err != nil {
		return err
	}
	a.say("Run %s is preparing the shell. State is saved when you leave it.", request.Status.Run)
	var ended error
	err = poll(ctx, func() (bool, error) {
		newest, err := a.terraform(ctx, object.Name)
		if err != nil || !newest.Status.Run.IsOpen() || newest.Status.Run.ID != request.Status.Run {
			return true, err
		}
		pod, err := a.startedPod(ctx, newest.Status.Run)
		if pod != "" {
			ended = a.attach(ctx, newest.Status.Run.Namespace, pod)
		}
		return pod != "", err
	})
	if err := cmp.Or(err, a.await(ctx, request, nil)); err != nil {
		return err
	}
	if code, exited := errors.AsType[utilexec.CodeExitError](ended); exited {
		ended = &exit{code: code.Code}
	}
	return cmp.Or(a.outcome(request), ended)
}

// checkMayExec keeps a Job from holding the run slot for a shell that the caller cannot open.
func (a *app) checkMayExec(ctx context.Context, object *v1alpha1.Terraform) error {
	if object.Spec.ClusterRef != nil {
		return exitf(exitRefused,
			`the object's Jobs run in another cluster, where this CLI cannot open a shell; use "terrajob exec"`)
	}
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Namespace: object.Namespace, Verb: "create", Resource: "pods", Subresource: "exec",
		},
	}}
	if err := a.api.Create(ctx, review); err != nil || review.Status.Allowed {
		return err
	}
	return exitf(exitRefused, `a shell needs the right to create pods/exec in %s; "terrajob exec" does not`,
		object.Namespace)
}

func (a *app) attach(ctx context.Context, namespace, pod string) error {
	streams := remotecommand.StreamOptions{
		Stdin: a.in, Stdout: a.out, Stderr: a.err, Tty: isTerminal(a.in) && isTerminal(a.out),
	}
	if streams.Tty {
		saved, err := term.MakeRaw(int(os.Stdin.Fd()))
		if err != nil {
			return err
		}
		defer term.Restore(int(os.Stdin.Fd()), saved) //nolint:errcheck // There is nothing else to try.
		streams.Stderr, streams.TerminalSizeQueue = nil, &terminalSizes{}
	}
	address := a.core.CoreV1().RESTClient().Post().
		Resource("pods").Namespace(namespace).Name(pod).SubResource("exec").VersionedParams(&corev1.PodExecOptions{
		Container: job.Container,
		Command:   []string{job.Program, "shell"},
		Stdin:     true,
		Stdout:    true,
		Stderr:    !streams.Tty,
		TTY:       streams.Tty,
	}, clientgoscheme.ParameterCodec).URL()
	executor, err := remotecommand.NewSPDYExecutor(a.config, http.MethodPost, address)
	if err != nil {
		return err
	}
	return executor.StreamWithContext(ctx, streams)
}

// terminalSizes yields each new size of the terminal. It looks on a timer, since Windows has no signal for that.
type terminalSizes struct{ last remotecommand.TerminalSize }

func (t *terminalSizes) Next() *remotecommand.TerminalSize {
	for ; ; time.Sleep(250 * time.Millisecond) {
		width, height, err := term.GetSize(int(os.Stdout.Fd()))
		if err != nil {
			return nil
		}
		// No terminal is that large.
		if size := (remotecommand.TerminalSize{Width: uint16(width), Height: uint16(height)}); size != t.last {
			t.last = size
			return &size
		}
	}
}
