package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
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
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return err
	}
	if k.namespace, _, err = loaded.Namespace(); err != nil {
		return err
	}
	if k.core, err = kubernetes.NewForConfig(k.config); err != nil {
		return err
	}
	if k.api, err = client.New(k.config, client.Options{Scheme: scheme}); err != nil {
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
		review, err := k.core.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{},
			metav1.CreateOptions{})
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
