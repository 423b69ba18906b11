package dispatcher

import (
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
)

// slim keeps in the cache only what is read from it. Annotations go because kubectl's holds a Secret's data.
func slim(item any) (any, error) {
	object, isObject := item.(client.Object)
	if !isObject {
		return item, nil
	}
	object.SetManagedFields(nil)
	var kept map[string]string
	for key, value := range object.GetAnnotations() {
		if strings.HasPrefix(key, "terrajob.dev/") || key == v1alpha1.AnnotationReconcile {
			if kept == nil {
				kept = map[string]string{}
			}
			kept[key] = value
		}
	}
	object.SetAnnotations(kept)
	switch object := object.(type) {
	case *batchv1.Job:
		object.Spec = batchv1.JobSpec{TTLSecondsAfterFinished: object.Spec.TTLSecondsAfterFinished}
	case *corev1.Pod:
		slimPod(object)
	}
	return object, nil
}

func slimPod(pod *corev1.Pod) {
	spec := corev1.PodSpec{NodeName: pod.Spec.NodeName, ReadinessGates: pod.Spec.ReadinessGates}
	for _, container := range pod.Spec.Containers {
		spec.Containers = append(spec.Containers, corev1.Container{
			Name: container.Name, Resources: corev1.ResourceRequirements{Limits: container.Resources.Limits},
		})
	}
	for i, status := range pod.Status.ContainerStatuses {
		pod.Status.ContainerStatuses[i] = corev1.ContainerStatus{
			Name: status.Name, Image: status.Image, State: status.State,
		}
	}
	pod.Spec, pod.OwnerReferences = spec, nil
	pod.Labels = map[string]string{
		v1alpha1.LabelRun: pod.Labels[v1alpha1.LabelRun], v1alpha1.LabelTerraform: pod.Labels[v1alpha1.LabelTerraform],
	}
	pod.Status = corev1.PodStatus{
		Phase:                 pod.Status.Phase,
		Reason:                pod.Status.Reason,
		Message:               pod.Status.Message,
		Conditions:            pod.Status.Conditions,
		ContainerStatuses:     pod.Status.ContainerStatuses,
		InitContainerStatuses: pod.Status.InitContainerStatuses,
	}
}
