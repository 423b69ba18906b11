package controller

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/terrajob/terrajob/crypto"
	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
	"github.com/terrajob/terrajob/dispatcher/internal/problem"
	"github.com/terrajob/terrajob/job"
	"github.com/terrajob/terrajob/store"
)

// A legacyObject is a Terraform object of tofu-controller.
type legacyObject struct {
	name, secret string
	suspended    bool
}

// importLegacyState takes the state that tofu-controller kept for the object, so that it never plans from empty
// beside it. The old Secrets are only read.
func (p *pass) importLegacyState(ctx context.Context) error {
	config := p.object.Spec.BackendConfig
	if p.current().State != nil || p.deleting() || (config != nil && config.CustomConfiguration != "") {
		return nil
	}
	name, old, err := p.findLegacyState(ctx)
	if err != nil || name == "" {
		return err
	}
	if err := p.checkLegacyIdle(ctx, name, old); err != nil {
		return err
	}
	zipped, err := p.readLegacyState(ctx, name)
	if err != nil {
		return err
	}
	state, err := p.newCandidate(zipped)
	if errors.Is(err, crypto.ErrSpool) {
		return err
	} else if err != nil {
		return problem.Stall(problem.ImportFailed,
			"The Secret %s, with its parts, is %v. Restore it; nothing is planned without it.", name, job.ErrNotState)
	}
	defer state.close()
	if err := cmp.Or(p.checkLegacyIdle(ctx, name, old), p.confirmHead(ctx)); err != nil {
		return err
	}
	return p.replaceState(ctx, store.EventStateImported, nil, state,
		"The state was imported from tofu-controller's Secret "+name+".")
}

// findLegacyState returns the name of the object's old state Secret, or "" when there is none.
func (p *pass) findLegacyState(ctx context.Context) (string, []legacyObject, error) {
	suffix, named := p.object.Annotations[v1alpha1.AnnotationStateSuffix]
	name := fmt.Sprintf("tfstate-%s-%s", p.workspace(), cmp.Or(suffix, p.name.Name))
	states := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "SecretList"}}
	if err := p.Cache.List(ctx, states, client.InNamespace(p.name.Namespace),
		client.MatchingLabels{"tfstate": "true"}); err != nil {
		return "", nil, err
	}
	exists, err := p.secretExists(ctx, name)
	if err != nil || (!exists && !named && len(states.Items) == 0) {
		return "", nil, err
	}
	old, err := p.legacyObjects(ctx)
	i := slices.IndexFunc(old, func(o legacyObject) bool { return o.name == p.name.Name })
	if err == nil && i >= 0 && !named && old[i].secret != name {
		return "", nil, problem.Stall(problem.ImportFailed,
			`tofu-controller's object of this name keeps its state in the Secret %s. `+
				`Make this object with "terrajob migrate", which carries the workspace and the suffix over.`,
			old[i].secret)
	}
	if err == nil && named && !exists {
		return "", nil, problem.Stall(problem.ImportFailed,
			"The annotation %s leads to the Secret %s, which does not exist. "+
				"Correct it, or remove it if there is no state to import.", v1alpha1.AnnotationStateSuffix, name)
	}
	if !exists {
		name = ""
	}
	return name, old, err
}

func (p *pass) secretExists(ctx context.Context, name string) (bool, error) {
	err := p.Live.Get(ctx, client.ObjectKey{Namespace: p.name.Namespace, Name: name}, metadataOf("Secret"))
	return err == nil, client.IgnoreNotFound(err)
}

func (p *pass) legacyObjects(ctx context.Context) ([]legacyObject, error) {
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion("infra.contrib.fluxcd.io/v1alpha2")
	list.SetKind("TerraformList")
	err := p.Live.List(ctx, list, client.InNamespace(p.name.Namespace))
	if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var objects []legacyObject
	for _, item := range list.Items {
		workspace, _, _ := unstructured.NestedString(item.Object, "spec", "workspace")
		suffix, _, _ := unstructured.NestedString(item.Object, "spec", "backendConfig", "secretSuffix")
		suspended, _, _ := unstructured.NestedBool(item.Object, "spec", "suspend")
		secret := fmt.Sprintf("tfstate-%s-%s", cmp.Or(workspace, "default"), cmp.Or(suffix, item.GetName()))
		objects = append(objects, legacyObject{item.GetName(), secret, suspended && item.GetDeletionTimestamp() == nil})
	}
	return objects, nil
}

func (p *pass) checkLegacyIdle(ctx context.Context, secret string, old []legacyObject) error {
	for _, object := range old {
		if object.secret == secret && !object.suspended {
			return problem.Wait(problem.ImportWaiting, "tofu-controller's object %s still uses the state in the "+
				"Secret %s. Suspend it, and the state is imported.", object.name, secret)
		}
	}
	var lock coordinationv1.Lease
	err := p.Live.Get(ctx, client.ObjectKey{Namespace: p.name.Namespace, Name: "lock-" + secret}, &lock)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	if holder := lock.Spec.HolderIdentity; holder != nil && *holder != "" {
		return problem.Wait(problem.ImportWaiting,
			"The state in the Secret %s is locked. Let the old runner finish; if it is gone, "+
				"delete the Lease lock-%s.", secret, secret)
	}
	return nil
}

// readLegacyState joins the parts into which Terraform splits the gzip stream.
func (p *pass) readLegacyState(ctx context.Context, name string) (io.Reader, error) {
	var parts []io.Reader
	for key := name; ; key = fmt.Sprintf("%s-part-%d", name, len(parts)) {
		var secret corev1.Secret
		err := p.Live.Get(ctx, client.ObjectKey{Namespace: p.name.Namespace, Name: key}, &secret)
		if apierrors.IsNotFound(err) {
			return io.MultiReader(parts...), nil
		} else if err != nil {
			return nil, err
		}
		parts = append(parts, bytes.NewReader(secret.Data["tfstate"]))
	}
}
