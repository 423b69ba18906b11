// Package dispatcher is the controller that turns Terraform objects into Jobs.
package dispatcher

import (
	"context"
	"errors"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
	"github.com/terrajob/terrajob/dispatcher/internal/controller"
	"github.com/terrajob/terrajob/dispatcher/internal/inputs"
	"github.com/terrajob/terrajob/dispatcher/internal/metrics"
	"github.com/terrajob/terrajob/dispatcher/internal/queue"
	"github.com/terrajob/terrajob/dispatcher/internal/site"
	"github.com/terrajob/terrajob/dispatcher/internal/source"
	"github.com/terrajob/terrajob/dispatcher/internal/zone"
	"github.com/terrajob/terrajob/store"
)

// Run works until ctx ends. It may be killed at any point: running Jobs go on, and the next Run picks them up.
func Run(ctx context.Context, config *rest.Config, options *Options) error {
	if err := options.validate(); err != nil {
		return err
	}
	mgr, err := newManager(config, options)
	if err != nil {
		return err
	}
	waker := &controller.Waker{}
	reconciler, err := newReconciler(ctx, mgr, options, waker)
	if err != nil {
		return err
	}
	if options.eventsAddress != "" {
		reconciler.Notify = startNotifier(ctx, options.eventsAddress)
	}
	readiness := &readiness{reconciler: reconciler}
	if err := errors.Join(
		reconciler.Setup(ctx, mgr, waker), reconciler.SetupChecks(mgr),
		mgr.Add(controller.Sweeper{Reconciler: reconciler, Interval: options.sweepInterval}), mgr.Add(readiness),
		mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("store", readiness.check),
		reconciler.Metrics.Register(ctrlmetrics.Registry, snapshots(ctx, mgr, reconciler)),
	); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func newManager(config *rest.Config, options *Options) (manager.Manager, error) {
	scheme := runtime.NewScheme()
	ownRuns, err := labels.Parse(v1alpha1.LabelRun)
	if err := errors.Join(err, clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	return manager.New(config, manager.Options{
		Scheme: scheme,
		Cache: cache.Options{
			ByObject: map[client.Object]cache.ByObject{
				&batchv1.Job{}: {Label: ownRuns}, &corev1.Pod{}: {Label: ownRuns},
			},
			DefaultTransform: slim,
		},
		Metrics:                       metricsserver.Options{BindAddress: options.metricsAddress},
		HealthProbeBindAddress:        options.healthAddress,
		LeaderElection:                options.leaderElection,
		LeaderElectionID:              "terrajob",
		LeaderElectionNamespace:       options.namespace,
		LeaderElectionReleaseOnCancel: true,
		GracefulShutdownTimeout:       new(5 * time.Second),
	})
}

func newReconciler(
	ctx context.Context, mgr manager.Manager, options *Options, waker *controller.Waker,
) (*controller.Reconciler, error) {
	live, err := client.New(mgr.GetConfig(), client.Options{
		Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient(),
	})
	if err != nil {
		return nil, err
	}
	var system corev1.Namespace
	if err := live.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &system); err != nil {
		return nil, fmt.Errorf("identifying the cluster: %w", err)
	}
	config, counted, cached := options.config, metrics.New(), mgr.GetCache()
	config.Cluster = string(system.UID)
	connect := func(name string, config store.Config) (store.Bucket, error) {
		bucket, err := store.Connect(config)
		return counted.Measure(name, bucket), err
	}
	return controller.NewReconciler(&controller.Reconciler{
		Config:  config,
		Live:    live,
		Cache:   cached,
		Metrics: counted,
		Now:     time.Now,
		Wake:    waker.Wake,
		Vet:     controller.RequestVetter{Live: live}.Vet,
		Zones: &zone.Registry{
			Namespace: options.namespace, Default: options.zone, Live: live, Cache: cached, Connect: connect,
		},
		Sites: &site.Registry{
			Local:    &site.Site{Live: live, Cache: cached, Defaults: options.podDefaults},
			Lifetime: ctx,
			Wake:     waker.Wake,
		},
		Inputs:  &inputs.Resolver{Live: live, Cache: cached, Fetcher: source.NewFetcher(options.artifactHosts)},
		Queue:   queue.New(options.maxRuns, options.maxNamespaceRuns, waker.Wake),
		Results: &controller.ResultWatcher{Lifetime: ctx, Wake: waker.Wake},
	}), nil
}

func snapshots(ctx context.Context, mgr manager.Manager, reconciler *controller.Reconciler) metrics.Source {
	return func() metrics.Snapshot {
		select {
		case <-mgr.Elected():
		default:
			return metrics.Snapshot{}
		}
		var objects v1alpha1.TerraformList
		// It fails only while the cache starts or stops.
		_ = mgr.GetCache().List(ctx, &objects, client.UnsafeDisableDeepCopy)
		active, queued := reconciler.Queue.Size()
		return metrics.Snapshot{Leading: true, Active: active, Queued: queued, Objects: objects.Items}
	}
}
