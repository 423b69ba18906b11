package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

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
		return nil, fmt.Errorf("the store is inside the cluster, and a port-forward to it failed (%w); an "+
			"administrator can set the chart's store.publicEndpoint", err)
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
	address := a.core.CoreV1().RESTClient().Post().
		Resource("pods").Namespace(key.Namespace).Name(pod).SubResource("portforward").URL()
	dialer := spdy.NewDialer(upgrader, &http.Client{Transport: transport}, http.MethodPost, address)
	ready, failed := make(chan struct{}), make(chan error, 1)
	forwarder, err := portforward.NewOnAddresses(dialer, []string{"127.0.0.1"}, []string{fmt.Sprint("0:", target)},
		nil, ready, io.Discard, io.Discard)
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
	err := k.api.List(ctx, &pods, client.InNamespace(key.Namespace), client.MatchingLabels(service.Spec.Selector),
		client.MatchingFields{"status.phase": "Running"})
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
