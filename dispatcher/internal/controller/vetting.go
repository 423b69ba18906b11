package controller

import (
	"context"
	"fmt"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
)

// policyDelay covers the time that API servers take to load a changed policy, and timestamps of whole seconds.
const policyDelay = 2 * time.Second

// A RequestVetter tells whether the admission policy has checked a request's user and rights.
type RequestVetter struct {
	Live client.Client
}

// Vet refuses a request unless the policy and its binding have not changed since before the request was made, and
// they refuse a forged request in its namespace now.
func (v RequestVetter) Vet(ctx context.Context, request *v1alpha1.TerraformRequest) (string, error) {
	if request.Status.Run != "" { // It was vetted when it was acted on.
		return "", nil
	}
	const mend = " An administrator must apply terrajob's manifests again."
	for _, object := range []client.Object{
		&admissionv1.ValidatingAdmissionPolicy{}, &admissionv1.ValidatingAdmissionPolicyBinding{},
	} {
		if err := v.Live.Get(ctx, client.ObjectKey{Name: v1alpha1.RequestPolicy}, object); apierrors.IsNotFound(err) {
			return fmt.Sprintf(
				"The admission policy %s or its binding is missing, so nothing has checked who made the request.",
				v1alpha1.RequestPolicy) + mend, nil
		} else if err != nil {
			return "", err
		}
		if request.CreationTimestamp.Time.Before(lastChange(object).Add(policyDelay)) {
			return "The request is older than the admission policy that must check it. Make it again.", nil
		}
	}
	forged := &v1alpha1.TerraformRequest{ObjectMeta: *request.ObjectMeta.DeepCopy(), Spec: *request.Spec.DeepCopy()}
	forged.ResourceVersion, forged.UID, forged.ManagedFields, forged.OwnerReferences = "", "", nil, nil
	forged.Name, forged.GenerateName, forged.Spec.User = "", "probe-", "terrajob:nobody"
	err := v.Live.Create(ctx, forged, client.DryRunAll)
	switch {
	case err == nil:
		return fmt.Sprintf("The admission policy %s does not refuse forged requests in this namespace.",
			v1alpha1.RequestPolicy) + mend, nil
	case strings.Contains(err.Error(), "ValidatingAdmissionPolicy '"+v1alpha1.RequestPolicy+"'"):
		return "", nil
	case apierrors.IsForbidden(err) || apierrors.IsInvalid(err):
		return "The admission policy cannot be shown to work here: " + sentence(err.Error()), nil
	}
	return "", err
}

// lastChange returns when an object's spec was last written.
func lastChange(object metav1.Object) time.Time {
	last := object.GetCreationTimestamp().Time
	for _, entry := range object.GetManagedFields() {
		if object.GetGeneration() > 1 && entry.Subresource == "" && entry.Time != nil && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	return last
}
