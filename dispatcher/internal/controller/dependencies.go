package controller

import (
	"cmp"
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
	"github.com/terrajob/terrajob/dispatcher/internal/inputs"
	"github.com/terrajob/terrajob/dispatcher/internal/problem"
)

// dependencies returns the object's dependencies, and a problem unless all are ready.
func (p *pass) dependencies(ctx context.Context) (objects []*v1alpha1.Terraform, waiting error) {
	cycle := p.findCycle(ctx, []client.ObjectKey{client.ObjectKey(p.name)}, p.object, map[client.ObjectKey]bool{})
	if cycle != "" {
		return nil, problem.Stall(problem.DependencyCycle, "spec.dependsOn goes round: %s. Remove one link.", cycle)
	}
	for _, ref := range p.object.Spec.DependsOn {
		key, dependency := inputs.Target(p.name.Namespace, ref), &v1alpha1.Terraform{}
		if err := p.Inputs.CheckGrant(ctx, p.name.Namespace, "Terraform", key); err != nil {
			return nil, err
		}
		if err := p.Live.Get(ctx, key, dependency); apierrors.IsNotFound(err) {
			return nil, problem.Stall(problem.DependencyNotReady,
				"The dependency %s does not exist. Create it, or correct spec.dependsOn.", key)
		} else if err != nil {
			return nil, err
		}
		// A routine run leaves Ready true, and may yet change the outputs.
		status := dependency.Status
		if !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady) ||
			status.ObservedGeneration != dependency.Generation || status.Run.IsOpen() {
			waiting = cmp.Or(waiting,
				problem.Wait(problem.DependencyNotReady, "Waiting for the dependency %s to be ready.", key))
		}
		objects = append(objects, dependency)
	}
	return objects, waiting
}

// outputsOfAll makes the outputs of dependencies an input, however the module reads them.
func outputsOfAll(dependencies []*v1alpha1.Terraform) string {
	var fingerprints []string
	for _, dependency := range dependencies {
		fingerprints = append(fingerprints, cmp.Or(dependency.Status.State, &v1alpha1.StateStatus{}).Outputs)
	}
	return strings.Join(fingerprints, " ")
}

// sameRevision keeps the objects of one source in order on each of its revisions.
func sameRevision(object *v1alpha1.Terraform, revision string, dependencies []*v1alpha1.Terraform) error {
	source := func(o *v1alpha1.Terraform) string { return inputs.References(o)[0] }
	for _, dependency := range dependencies {
		if source(dependency) == source(object) && dependency.Status.LastAppliedRevision != revision {
			return problem.Wait(problem.DependencyNotReady, "Waiting for the dependency %s to apply revision %s.",
				client.ObjectKeyFromObject(dependency), revision)
		}
	}
	return nil
}

// findCycle returns a path that leads from the object back to it, or "".
func (p *pass) findCycle(
	ctx context.Context, path []client.ObjectKey, from *v1alpha1.Terraform, visited map[client.ObjectKey]bool,
) string {
	for _, ref := range from.Spec.DependsOn {
		key, dependency := inputs.Target(from.Namespace, ref), &v1alpha1.Terraform{}
		if p.Inputs.CheckGrant(ctx, from.Namespace, "Terraform", key) != nil {
			continue
		}
		if key == path[0] {
			var names []string
			for _, step := range append(path, key) {
				names = append(names, strings.TrimPrefix(step.String(), p.name.Namespace+"/"))
			}
			return strings.Join(names, " → ")
		}
		if visited[key] || p.Cache.Get(ctx, key, dependency) != nil {
			continue
		}
		visited[key] = true
		if cycle := p.findCycle(ctx, append(slices.Clip(path), key), dependency, visited); cycle != "" {
			return cycle
		}
	}
	return ""
}

// dependants returns a problem while other objects depend on this one. They are found by looking, not by finalizers,
// so one that is removed by hand blocks nothing.
func (p *pass) dependants(ctx context.Context) error {
	var list v1alpha1.TerraformList
	err := p.Cache.List(ctx, &list, client.MatchingFields{indexReferences: "Terraform/" + p.name.String()})
	if err != nil {
		return err
	}
	var names []string
	for _, dependant := range list.Items {
		if p.Inputs.CheckGrant(ctx, dependant.Namespace, "Terraform", client.ObjectKey(p.name)) == nil {
			names = append(names, client.ObjectKeyFromObject(&dependant).String())
		}
	}
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	return problem.Wait(problem.DependantsRemain,
		"The destroy waits until its dependants are deleted, or no longer name it in spec.dependsOn: %s.",
		someOf(names, len(names)))
}
