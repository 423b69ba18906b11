package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
)

func (a *app) clusterCommand() *cobra.Command {
	var output format
	var everywhere bool
	list := a.online("list", "List runner clusters", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		var clusters v1alpha1.RunnerClusterList
		if err := a.api.List(ctx, &clusters, a.scope(everywhere)); err != nil {
			return explainNoMatch(err)
		}
		return writeList(a, output, "RunnerCluster", clusters.Items, func() { a.listClusters(clusters.Items...) })
	})
	list.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "list in every namespace")
	doStatus := func(ctx context.Context, args []string) error {
		return a.showCluster(ctx, args[0], output, false)
	}
	status := a.online("status NAME", "Show one runner cluster, and exit with 5 unless it is ready", cobra.ExactArgs(1),
		doStatus)
	output.bind(list)
	output.bind(status)
	return parent("cluster", "Add and show runner clusters", a.clusterAddCommand(), list, status)
}

func (a *app) showCluster(ctx context.Context, name string, output format, awaitCheck bool) error {
	cluster := &v1alpha1.RunnerCluster{}
	err := poll(ctx, func() (bool, error) {
		err := a.api.Get(ctx, client.ObjectKey{Namespace: a.namespace, Name: name}, cluster)
		return !awaitCheck || cluster.Status.ObservedGeneration == cluster.Generation, explainNoMatch(err)
	})
	if err != nil {
		return err
	}
	ready := readyOf(cluster.Status.Conditions).Status == metav1.ConditionTrue
	return cmp.Or(write(a, output, forOutput(cluster, "RunnerCluster"), func() { a.listClusters(*cluster) }),
		unlessReady(ready))
}

func (a *app) listClusters(clusters ...v1alpha1.RunnerCluster) {
	rows := [][]string{{"NAMESPACE", "NAME", "READY", "ZONE", "SERVER", "MESSAGE"}}
	for _, c := range clusters {
		ready := readyOf(c.Status.Conditions)
		rows = append(rows, []string{
			c.Namespace, c.Name, string(ready.Status), c.Spec.Zone, c.Spec.Server, ready.Message,
		})
	}
	a.table(rows)
}

func (a *app) clusterAddCommand() *cobra.Command {
	var spec v1alpha1.RunnerClusterSpec
	remote := &app{loading: clientcmd.NewDefaultClientConfigLoadingRules()}
	do := func(ctx context.Context, args []string) error {
		if spec.Namespace == "" || remote.overrides.CurrentContext+remote.loading.ExplicitPath == "" {
			return exitf(exitUsage, "give --remote-namespace, and --remote-context or --remote-kubeconfig")
		}
		remote.loading.ExplicitPath = cmp.Or(remote.loading.ExplicitPath, a.loading.ExplicitPath)
		token, err := remote.runnerToken(ctx, &spec)
		if err != nil {
			return err
		}
		return a.addCluster(ctx, args[0], spec, token)
	}
	command := a.online("add NAME --remote-namespace NAMESPACE",
		"Make a RunnerCluster from a context of your kubeconfig", cobra.ExactArgs(1), do)
	command.Long = command.Short +
		". First apply manifests/runner-cluster in the remote namespace: " +
		"the token of its service account is what is stored, never your own credential."
	command.Flags().StringVar(&remote.overrides.CurrentContext, "remote-context", "",
		"kubeconfig context of the runner cluster")
	command.Flags().StringVar(&remote.loading.ExplicitPath, "remote-kubeconfig", "",
		"kubeconfig file of the runner cluster")
	command.Flags().StringVar(&spec.Namespace, "remote-namespace", "", "namespace there in which Jobs run")
	command.Flags().StringVar(&spec.Server, "server", "",
		"URL by which the dispatcher reaches it, if not the kubeconfig's")
	command.Flags().StringVar(&spec.Zone, "zone", v1alpha1.DefaultZone, "zone whose objects may run there")
	return command
}

func (a *app) addCluster(ctx context.Context, name string, spec v1alpha1.RunnerClusterSpec, token []byte) error {
	spec.CredentialSecretRef.Name = name + "-credential"
	cluster := &v1alpha1.RunnerCluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: a.namespace, Name: name}, Spec: spec,
	}
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: a.namespace, Name: spec.CredentialSecretRef.Name},
		Data:       map[string][]byte{"token": token},
	}
	// A refusal must leave no token behind.
	if err := a.api.Create(ctx, cluster.DeepCopy(), client.DryRunAll); err != nil {
		return explainNoMatch(err)
	}
	for _, object := range []client.Object{secret, cluster} {
		if err := a.api.Create(ctx, object); err != nil {
			return err
		}
	}
	return a.showCluster(ctx, name, "", true)
}

// runnerToken reads the shipped service account's token from the runner cluster, and pins that cluster in spec.
func (a *app) runnerToken(ctx context.Context, spec *v1alpha1.RunnerClusterSpec) ([]byte, error) {
	if err := a.connect(); err != nil {
		return nil, err
	}
	var secret corev1.Secret
	err := a.api.Get(ctx, client.ObjectKey{Namespace: spec.Namespace, Name: "terrajob-dispatcher-token"}, &secret)
	if client.IgnoreNotFound(err) == nil && len(secret.Data["token"]) == 0 {
		return nil, fmt.Errorf(`the runner cluster has no token for terrajob yet; run "kubectl apply --namespace %s `+
			`--filename manifests/runner-cluster" there`, spec.Namespace)
	}
	if err := cmp.Or(err, rest.LoadTLSFiles(a.config)); err != nil {
		return nil, err
	}
	spec.Server = cmp.Or(spec.Server, a.config.Host)
	spec.CA = cmp.Or(string(a.config.CAData), string(secret.Data["ca.crt"]))
	return secret.Data["token"], nil
}
