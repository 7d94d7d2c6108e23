package controllers

// +kubebuilder:rbac:groups=gateway.networking.k8s.io,resources=gateways;httproutes;grpcroutes,verbs=list;watch

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"headgate.dev/headgate/api/v1alpha1"
)

var gatewayVersion = schema.GroupVersion{Group: v1alpha1.GatewayGroup, Version: "v1"}

// targetKind is a kind that a policy can target, and what its sections are called.
type targetKind struct{ name, resource, section string }

var targetKinds = []targetKind{
	{v1alpha1.KindGateway, "gateways", "listener"},
	{v1alpha1.KindHTTPRoute, "httproutes", "rule"},
	{v1alpha1.KindGRPCRoute, "grpcroutes", "rule"},
}

func addTargetKinds(scheme *runtime.Scheme) error {
	for _, kind := range targetKinds {
		scheme.AddKnownTypeWithName(gatewayVersion.WithKind(kind.name), &target{})
		scheme.AddKnownTypeWithName(gatewayVersion.WithKind(kind.name+"List"), &targetList{})
	}
	metav1.AddToGroupVersion(scheme, gatewayVersion)
	return nil
}

// target is as much of a Gateway or a route as is worth decoding.
type target struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Listeners []section `json:"listeners"`
		Rules     []section `json:"rules"`
	} `json:"spec"`
}

type section struct {
	Name string `json:"name"`
}

func (t *target) sectionNames() (names []string) {
	for _, s := range slices.Concat(t.Spec.Listeners, t.Spec.Rules) {
		if s.Name != "" {
			names = append(names, s.Name)
		}
	}
	return names
}

func (t *target) DeepCopyObject() runtime.Object {
	clone := &target{TypeMeta: t.TypeMeta, ObjectMeta: *t.DeepCopy()}
	clone.Spec.Listeners, clone.Spec.Rules = slices.Clone(t.Spec.Listeners), slices.Clone(t.Spec.Rules)
	return clone
}

type targetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []target `json:"items"`
}

func (l *targetList) DeepCopyObject() runtime.Object {
	clone := &targetList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		clone.Items = append(clone.Items, *l.Items[i].DeepCopyObject().(*target))
	}
	return clone
}
