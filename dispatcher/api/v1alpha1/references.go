package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// JSON is any JSON value.
type JSON = apiextensionsv1.JSON

// A SourceReference names a source.
type SourceReference struct {
	// A Flux source, or a ConfigMap that holds the module's files as keys, or a tree as one key ending in .tar.gz.
	// +kubebuilder:validation:Enum=GitRepository;OCIRepository;Bucket;ExternalArtifact;ConfigMap
	Kind            string `json:"kind"`
	ObjectReference `json:",inline"`
}

// An ObjectReference names an object, in another namespace only where a ReferenceGrant there allows it.
type ObjectReference struct {
	LocalReference `json:",inline"`
	// The default is this object's namespace.
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`
}

// A LocalReference names an object in the same namespace.
type LocalReference struct {
	// The object's name.
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// A Variable is one input variable.
type Variable struct {
	// The name that the module declares.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// Any JSON value.
	Value *JSON `json:"value,omitempty"`
	// A key whose text is the value, typed as the module declares.
	ValueFrom *VariableSource `json:"valueFrom,omitempty"`
}

// A VariableSource selects one key.
//
// +kubebuilder:validation:XValidation:rule="has(self.secretKeyRef) != has(self.configMapKeyRef)",message="set secretKeyRef or configMapKeyRef"
type VariableSource struct {
	// A key of a Secret.
	SecretKeyRef *corev1.SecretKeySelector `json:"secretKeyRef,omitempty"`
	// A key of a ConfigMap.
	ConfigMapKeyRef *corev1.ConfigMapKeySelector `json:"configMapKeyRef,omitempty"`
}

// A DataReference names a Secret or a ConfigMap.
type DataReference struct {
	// Secret or ConfigMap.
	// +kubebuilder:validation:Enum=Secret;ConfigMap
	Kind           string `json:"kind"`
	LocalReference `json:",inline"`
	// Go on without it, or without its listed keys, if they do not exist.
	Optional bool `json:"optional,omitempty"`
}

// A VarsReference takes variables from a Secret or a ConfigMap.
type VarsReference struct {
	DataReference `json:",inline"`
	// The keys to take, each as key or key:variable. The default is all.
	VarsKeys []string `json:"varsKeys,omitempty"`
}

// A BackendConfigsReference takes backend settings from a Secret or a ConfigMap.
type BackendConfigsReference struct {
	DataReference `json:",inline"`
	// The keys to take. The default is all.
	Keys []string `json:"keys,omitempty"`
}

// A SecretInput offers a Secret to templates.
type SecretInput struct {
	LocalReference `json:",inline"`
	// The name that templates know it by.
	// +kubebuilder:validation:MinLength=1
	As string `json:"as"`
}

// A FileMapping writes a key of a Secret as a file.
type FileMapping struct {
	// The Secret and its key.
	SecretRef SecretKey `json:"secretRef"`
	// home is the home folder, and workspace the module's folder.
	// +kubebuilder:validation:Enum=home;workspace
	Location string `json:"location"`
	// The file's path below location.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule="!self.matches('^/|(^|/)[.][.](/|$)')",message="must be relative, without .."
	Path string `json:"path"`
}

// A SecretKey is one key of a Secret.
type SecretKey struct {
	LocalReference `json:",inline"`
	// The key.
	Key string `json:"key"`
}
