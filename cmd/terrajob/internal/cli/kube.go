package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
)

// kube is the connection to the cluster.
type kube struct {
	config    *rest.Config
	namespace string
	api       client.Client
	core      *kubernetes.Clientset
	// user is the caller's name, once it was asked for.
	user string
}

func (a *app) connect() (err error) {
	if a.kube != nil {
		return nil
	}
	k, loaded := &kube{}, clientcmd.NewNonInteractiveDeferredLoadingClientConfig(a.loading, &a.overrides)
	if k.config, err = loaded.ClientConfig(); clientcmd.IsEmptyConfig(err) {
		return errors.New("no cluster is configured; set KUBECONFIG, or pass --kubeconfig")
	} else if err != nil {
		return err
	}
	k.config.QPS = -1
	scheme := runtime.NewScheme()
	var errs [3]error
	k.namespace, _, errs[0] = loaded.Namespace()
	k.core, errs[1] = kubernetes.NewForConfig(k.config)
	k.api, errs[2] = client.New(k.config, client.Options{Scheme: scheme})
	if err := errors.Join(append(errs[:], clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme))...); err != nil {
		return err
	}
	a.kube = k
	return nil
}

func (k *kube) terraform(ctx context.Context, name string) (*v1alpha1.Terraform, error) {
	object := &v1alpha1.Terraform{}
	err := k.api.Get(ctx, client.ObjectKey{Namespace: k.namespace, Name: name}, object)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("in the namespace %s: %w", k.namespace, err)
	}
	return object, explainNoMatch(err)
}

func explainNoMatch(err error) error {
	if meta.IsNoMatchError(err) {
		return errors.New("terrajob is not installed in this cluster; check --context, or install the chart")
	}
	return err
}

func (k *kube) whoAmI(ctx context.Context) (string, error) {
	if k.user == "" {
		review, err := k.core.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
		if err != nil {
			return "", err
		}
		k.user = review.Status.UserInfo.Username
	}
	return k.user, nil
}

// poll calls check until it is done, quickly at first.
func poll(ctx context.Context, check func() (done bool, err error)) error {
	for start := time.Now(); ; {
		if done, err := check(); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(50*time.Millisecond+time.Since(start)/10, 5*time.Second)):
		}
	}
}

var serviceHost = regexp.MustCompile(`^([a-z0-9-]+)\.([a-z0-9-]+)\.svc(\.[a-z0-9.-]+)?$`)

// dialStore reaches the store directly, or through a port-forward when its name is that of a Service.
func (a *app) dialStore(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: 10 * time.Second}
	host, port, _ := net.SplitHostPort(address)
	service := serviceHost.FindStringSubmatch(host)
	if service == nil || os.Getenv("KUBERNETES_SERVICE_HOST") != "" {
		return dialer.DialContext(ctx, network, address)
	}
	local, err := a.forward(ctx, client.ObjectKey{Name: service[1], Namespace: service[2]}, port)
	if err != nil {
		return nil, fmt.Errorf("the store is inside the cluster, and a port-forward to it failed (%w); an administrator can set the chart's store.publicEndpoint", err)
	}
	return dialer.DialContext(ctx, network, local)
}

// forward returns a local address that leads to a Service's port for as long as the process lives.
func (a *app) forward(ctx context.Context, key client.ObjectKey, port string) (string, error) {
	a.forwarding.Lock()
	defer a.forwarding.Unlock()
	if local := a.forwarded[key.String()+port]; local != "" {
		return local, nil
	}
	if err := a.connect(); err != nil {
		return "", err
	}
	pod, target, err := a.backendOf(ctx, key, port)
	if err != nil {
		return "", err
	}
	transport, upgrader, err := spdy.RoundTripperFor(a.config)
	if err != nil {
		return "", err
	}
	address := a.core.CoreV1().RESTClient().Post().Resource("pods").Namespace(key.Namespace).Name(pod).SubResource("portforward").URL()
	ready, failed := make(chan struct{}), make(chan error, 1)
	forwarder, err := portforward.NewOnAddresses(spdy.NewDialer(upgrader, &http.Client{Transport: transport}, http.MethodPost, address),
		[]string{"127.0.0.1"}, []string{fmt.Sprint("0:", target)}, nil, ready, io.Discard, io.Discard)
	if err != nil {
		return "", err
	}
	go func() { failed <- forwarder.ForwardPorts() }()
	select {
	case err := <-failed:
		return "", err
	case <-ready:
	}
	ports, err := forwarder.GetPorts()
	if err != nil {
		return "", err
	}
	a.forwarded[key.String()+port] = fmt.Sprint("127.0.0.1:", ports[0].Local)
	return a.forwarded[key.String()+port], nil
}

// backendOf returns a running pod of a Service, and the port there that the Service's port leads to.
func (k *kube) backendOf(ctx context.Context, key client.ObjectKey, port string) (string, int32, error) {
	var service corev1.Service
	var pods corev1.PodList
	if err := k.api.Get(ctx, key, &service); err != nil {
		return "", 0, err
	}
	i := slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return fmt.Sprint(p.Port) == port })
	if i < 0 || len(service.Spec.Selector) == 0 {
		return "", 0, fmt.Errorf("the Service %s selects no pods on port %s", key, port)
	}
	err := k.api.List(ctx, &pods, client.InNamespace(key.Namespace), client.MatchingLabels(service.Spec.Selector), client.MatchingFields{"status.phase": "Running"})
	if err != nil || len(pods.Items) == 0 {
		return "", 0, cmp.Or(err, fmt.Errorf("the Service %s has no running pod", key))
	}
	target := service.Spec.Ports[i].TargetPort
	for _, container := range pods.Items[0].Spec.Containers {
		for _, named := range container.Ports {
			if target.StrVal != "" && named.Name == target.StrVal {
				target.IntVal = named.ContainerPort
			}
		}
	}
	return pods.Items[0].Name, target.IntVal, nil
}
