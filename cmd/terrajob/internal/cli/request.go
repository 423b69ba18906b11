package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
)

// readPatience is how long a read waits for the dispatcher when no timeout was given.
const readPatience = 2 * time.Minute

// ask makes a request in the caller's name.
func (a *app) ask(
	ctx context.Context, object *v1alpha1.Terraform, spec v1alpha1.RequestSpec,
) (*v1alpha1.TerraformRequest, error) {
	var err error
	spec.Terraform = object.Name
	if spec.User, err = a.whoAmI(ctx); err != nil {
		return nil, err
	}
	request := &v1alpha1.TerraformRequest{
		ObjectMeta: metav1.ObjectMeta{Namespace: object.Namespace, GenerateName: string(spec.Action) + "-"}, Spec: spec,
	}
	switch err = a.api.Create(ctx, request); {
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return nil, exitf(exitRefused, "the namespace is being deleted, and accepts no request; approve with "+
			"spec.approvePlan, and release with the annotation %s", v1alpha1.AnnotationRelease)
	case apierrors.IsForbidden(err):
		_, reason, _ := strings.Cut(err.Error(), "denied request: ")
		return nil, exitf(exitRefused, "%s", cmp.Or(reason, err.Error()))
	case apierrors.IsInvalid(err):
		return nil, exitf(exitUsage, "%v", err)
	}
	return request, err
}

// await rereads a request until reached is true of it or it is final. A refusal is an error.
func (a *app) await(
	ctx context.Context, request *v1alpha1.TerraformRequest, reached func(v1alpha1.RequestStatus) bool,
) error {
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
