// Package cli is the terrajob command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
)

// The exit codes. exec and shell exit with the engine's or the shell's code instead of exitRunFailed.
const (
	exitError     = 1
	exitUsage     = 2
	exitRefused   = 3
	exitRunFailed = 4
	exitFinding   = 5
)

const overview = `terrajob runs Terraform or OpenTofu from Kubernetes.
Installed as kubectl-terrajob, this is a kubectl plugin.

Exit codes: 0 success, 1 an error, 2 wrong usage, 3 the request was refused or declined, 4 the run failed,
5 a check found a fault (audit verify, doctor). exec and shell pass on the code of what they ran.`

// An exit is an error with its exit code. Without a message, nothing is printed.
type exit struct {
	code    int
	message string
}

func (e *exit) Error() string { return e.message }

func exitf(code int, format string, args ...any) error {
	return &exit{code, fmt.Sprintf(format, args...)}
}

// An app is one invocation.
type app struct {
	version  string
	in       io.Reader
	out, err io.Writer

	loading   *clientcmd.ClientConfigLoadingRules
	overrides clientcmd.ConfigOverrides
	timeout   time.Duration
	// started tells errors of usage from those of work.
	started bool
	*kube

	forwarding sync.Mutex
	forwarded  map[string]string
}

// Main runs the CLI and returns its exit code.
func Main(version string, args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // A second interrupt ends a command that is reading its input.
	log.SetLogger(logr.Discard())
	a := &app{version: version, in: os.Stdin, out: os.Stdout, err: os.Stderr, forwarded: map[string]string{}}
	root := a.command()
	if strings.HasPrefix(filepath.Base(args[0]), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl terrajob"}
	}
	root.SetArgs(args[1:])
	command, err := root.ExecuteContextC(ctx)
	coded, hasCode := errors.AsType[*exit](err)
	switch {
	case err == nil:
		return 0
	case !a.started:
		coded = &exit{exitUsage, fmt.Sprintf("%v\nSee \"%s --help\".", err, command.CommandPath())}
	case ctx.Err() != nil:
		coded = &exit{exitError, `interrupted; a run that has started goes on, unless you "terrajob cancel" it`}
	case !hasCode:
		coded = &exit{exitError, err.Error()}
	}
	if coded.message != "" {
		a.say("error: %s", coded.message)
	}
	return coded.code
}

// Command returns the tree of commands, for the reference.
func Command(version string) *cobra.Command { return (&app{version: version}).command() }

func (a *app) command() *cobra.Command {
	root := &cobra.Command{Use: "terrajob", Long: overview, SilenceUsage: true, SilenceErrors: true}
	a.loading = clientcmd.NewDefaultClientConfigLoadingRules()
	flags := root.PersistentFlags()
	flags.StringVar(&a.loading.ExplicitPath, "kubeconfig", "", "path of the kubeconfig file")
	flags.StringVar(&a.overrides.CurrentContext, "context", "", "kubeconfig context to use")
	flags.StringVarP(&a.overrides.Context.Namespace, "namespace", "n", "", "namespace of the object")
	flags.StringVar(&a.overrides.AuthInfo.Impersonate, "as", "", "user to impersonate")
	flags.StringArrayVar(&a.overrides.AuthInfo.ImpersonateGroups, "as-group", nil, "group to impersonate")
	flags.DurationVar(&a.timeout, "timeout", 0, "how long to wait; 0 is 2m for reads, and no limit for runs")
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Objects and runs:", []*cobra.Command{
			a.getCommand(), a.planCommand(), a.approveCommand(), a.syncCommand(), a.logsCommand(), a.historyCommand(),
			a.runCommand(v1alpha1.ActionCancel, "Interrupt the open run, and keep what it has done in state"),
			a.suspendCommand("suspend", true, "Start no more runs of an object"),
			a.suspendCommand("resume", false, "Let a suspended object run again"),
		}},
		{"State and repair:", []*cobra.Command{
			a.stateCommand(), a.execCommand(), a.shellCommand(), a.adoptCommand(), a.unlockCommand(),
			a.runCommand(v1alpha1.ActionRelease,
				"Close a run whose pod cannot be seen, once you know that it has stopped"),
		}},
		{"Administration:", []*cobra.Command{
			a.doctorCommand(), a.keysCommand(), a.auditCommand(), a.zoneCommand(), a.clusterCommand(),
			a.migrateCommand(),
		}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(a.versionCommand())
	return root
}

// An action is the work of a command.
type action func(ctx context.Context, args []string) error

// offline returns a command that needs no cluster, or connects by itself.
func (a *app) offline(use, short string, arguments cobra.PositionalArgs, do action) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: arguments, RunE: func(command *cobra.Command, args []string) error {
			a.started = true
			ctx := command.Context()
			if a.timeout > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, a.timeout)
				defer cancel()
			}
			return do(ctx, args)
		},
	}
}

func (a *app) online(use, short string, arguments cobra.PositionalArgs, do action) *cobra.Command {
	return a.offline(use, short, arguments, func(ctx context.Context, args []string) error {
		if err := a.connect(); err != nil {
			return err
		}
		return do(ctx, args)
	})
}

// onObject returns a command whose first argument names a Terraform object. The action gets the other arguments.
func (a *app) onObject(
	use, short string, arguments cobra.PositionalArgs, do func(context.Context, *v1alpha1.Terraform, []string) error,
) *cobra.Command {
	command := a.online(use, short, arguments, func(ctx context.Context, args []string) error {
		object, err := a.terraform(ctx, args[0])
		if err != nil {
			return err
		}
		return do(ctx, object, args[1:])
	})
	command.ValidArgsFunction = a.completeNames
	return command
}

func parent(use, short string, children ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{
		Use:   use,
		Short: short,
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(children...)
	return command
}

func (a *app) completeNames(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	var list v1alpha1.TerraformList
	var names []string
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	if a.connect() == nil && a.api.List(command.Context(), &list, client.InNamespace(a.namespace)) == nil {
		for _, object := range list.Items {
			names = append(names, object.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) versionCommand() *cobra.Command {
	var output format
	command := a.offline("version", "Print the CLI's version", cobra.NoArgs, func(context.Context, []string) error {
		version := a.version
		info, known := debug.ReadBuildInfo()
		if known && version == "dev" && strings.HasPrefix(info.Main.Version, "v") {
			version = info.Main.Version
		}
		return write(a, output, map[string]string{"version": version, "api": v1alpha1.GroupVersion.String()},
			func() { a.print("terrajob %s", version) })
	})
	output.bind(command)
	return command
}
