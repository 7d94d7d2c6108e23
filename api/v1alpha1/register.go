// Package v1alpha1 defines RateLimitPolicy, the object that says who may send how much.
//
// The comments on its fields are the reference that `kubectl explain` prints.
//
// +kubebuilder:object:generate=true
// +groupName=headgate.dev
package v1alpha1

//go:generate go tool controller-gen object crd paths=. output:crd:dir=../../config/crd

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kind is the kind of a RateLimitPolicy.
const Kind = "RateLimitPolicy"

// GroupVersion is the apiVersion of a RateLimitPolicy.
var GroupVersion = schema.GroupVersion{Group: "headgate.dev", Version: "v1alpha1"}

// AddToScheme registers this package's types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &RateLimitPolicy{}, &RateLimitPolicyList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
