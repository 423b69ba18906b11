package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"filippo.io/age"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/terrajob/terrajob/crypto"
	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
	"github.com/terrajob/terrajob/job"
)

// readPatience is how long a read waits for the dispatcher when no timeout was given.
const readPatience = 2 * time.Minute

// ask makes a request in the caller's name.
func (a *app) ask(ctx context.Context, object *v1alpha1.Terraform, spec v1alpha1.RequestSpec) (*v1alpha1.TerraformRequest, error) {
	var err error
	spec.Terraform = object.Name
	if spec.User, err = a.whoAmI(ctx); err != nil {
		return nil, err
	}
	request := &v1alpha1.TerraformRequest{ObjectMeta: metav1.ObjectMeta{Namespace: object.Namespace, GenerateName: string(spec.Action) + "-"}, Spec: spec}
	switch err = a.api.Create(ctx, request); {
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return nil, exitf(exitRefused, "the namespace is being deleted, and accepts no request; approve with spec.approvePlan, and release with the annotation %s", v1alpha1.AnnotationRelease)
	case apierrors.IsForbidden(err):
		_, reason, _ := strings.Cut(err.Error(), "denied request: ")
		return nil, exitf(exitRefused, "%s", cmp.Or(reason, err.Error()))
	case apierrors.IsInvalid(err):
		return nil, exitf(exitUsage, "%v", err)
	}
	return request, err
}

// await rereads a request until reached is true of it or it is final. A refusal is an error.
func (a *app) await(ctx context.Context, request *v1alpha1.TerraformRequest, reached func(v1alpha1.RequestStatus) bool) error {
	start, told := time.Now(), false
	err := poll(ctx, func() (bool, error) {
		newest := &v1alpha1.TerraformRequest{}
		if err := a.api.Get(ctx, client.ObjectKeyFromObject(request), newest); err != nil {
			return false, err
		}
		request.Status = newest.Status
		if !told && newest.Status.Phase == "" && time.Since(start) > 3*time.Second {
			told = true
			a.sayWhyWaiting(ctx, request.Spec.Terraform)
		}
		return newest.Status.Phase.IsFinal() || (reached != nil && reached(newest.Status)), nil
	})
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("timed out; the request %s still stands", request.Name)
	}
	if err == nil && request.Status.Phase == v1alpha1.PhaseRefused {
		return exitf(exitRefused, "%s", request.Status.Message)
	}
	return err
}

func (a *app) sayWhyWaiting(ctx context.Context, name string) {
	why := `No answer yet; "terrajob doctor" checks the dispatcher.`
	if object, err := a.terraform(ctx, name); err == nil {
		if busy := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionReconciling); busy != nil {
			why = busy.Message
		}
	}
	a.say("The request is waiting. %s", why)
}

func hasRun(status v1alpha1.RequestStatus) bool { return status.Run != "" }

// outcome reports a final request, as an error if it failed.
func (a *app) outcome(request *v1alpha1.TerraformRequest) error {
	if status := request.Status; status.Phase == v1alpha1.PhaseFailed {
		return exitf(cmp.Or(status.ExitCode, exitRunFailed), "%s", status.Message)
	}
	a.say("%s", request.Status.Message)
	return nil
}

// demand makes a request, and reports its outcome.
func (a *app) demand(ctx context.Context, object *v1alpha1.Terraform, spec v1alpha1.RequestSpec) error {
	request, err := a.ask(ctx, object, spec)
	if err == nil {
		err = a.await(ctx, request, nil)
	}
	if err != nil {
		return err
	}
	return a.outcome(request)
}

// obtain makes a request with a one-time key, and returns its grant, which is nil when there is nothing to fetch.
func (a *app) obtain(ctx context.Context, object *v1alpha1.Terraform, spec v1alpha1.RequestSpec) (*v1alpha1.TerraformRequest, *v1alpha1.Grant, error) {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return nil, nil, err
	}
	spec.Recipient = identity.Recipient().String()
	request, err := a.ask(ctx, object, spec)
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(a.timeout, readPatience))
	defer cancel()
	if err := a.await(ctx, request, func(s v1alpha1.RequestStatus) bool { return s.Grant != nil }); err != nil || request.Status.Grant == nil {
		return request, nil, err
	}
	grant, err := crypto.OpenJSON[*v1alpha1.Grant](request.Status.Grant, identity)
	return request, grant, err
}

// read passes what a read request grants to use, if it grants anything.
func (a *app) read(ctx context.Context, object *v1alpha1.Terraform, spec v1alpha1.RequestSpec, use func(io.Reader) error) (v1alpha1.RequestStatus, error) {
	request, grant, err := a.obtain(ctx, object, spec)
	if err != nil {
		return v1alpha1.RequestStatus{}, err
	}
	if grant == nil {
		return request.Status, nil
	}
	response, err := a.transfer(ctx, grant, nil)
	if err != nil {
		return request.Status, err
	}
	defer response.Body.Close()
	file, err := crypto.Receive(response.Body, grant.Size)
	if err != nil {
		return request.Status, fmt.Errorf("reading from the store: %w", err)
	}
	defer file.Close()
	if file.Digest() != grant.Digest {
		return request.Status, errors.New("the store sent something other than what the dispatcher verified")
	}
	zipped, err := file.Open(crypto.FileKey(grant.FileKey).Identity())
	if err != nil {
		return request.Status, err
	}
	return request.Status, job.Decompress(zipped, use)
}

// transfer uploads a file through a grant, or downloads when there is none. Its errors never hold the URL.
func (a *app) transfer(ctx context.Context, grant *v1alpha1.Grant, upload *crypto.File) (*http.Response, error) {
	transport, err := crypto.NewTransport(grant.CA)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, grant.URL, nil)
	if err != nil {
		return nil, errors.New("the grant holds no valid URL")
	}
	if serviceHost.MatchString(request.URL.Hostname()) {
		transport.DialContext, transport.Proxy = a.dialStore, nil
	}
	if transport.DisableKeepAlives = true; upload != nil {
		request.Method, request.Body, request.ContentLength = http.MethodPut, io.NopCloser(upload.Ciphertext()), upload.Size()
		request.Header.Set("Content-MD5", upload.ContentMD5())
	}
	for name, value := range grant.Headers {
		request.Header.Set(name, value)
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the store at %s: %w", request.URL.Host, err)
	}
	if response.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("the store at %s answered %s", request.URL.Host, response.Status), response.Body.Close())
	}
	return response, nil
}

func readJSON[T any](ctx context.Context, a *app, object *v1alpha1.Terraform, spec v1alpha1.RequestSpec) (entries []T, err error) {
	_, err = a.read(ctx, object, spec, func(r io.Reader) error { return json.NewDecoder(r).Decode(&entries) })
	return append([]T{}, entries...), err
}
