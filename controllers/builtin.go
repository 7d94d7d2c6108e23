package controllers

import (
	"cmp"

	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// builtIn stands in for client-go's clientset, which would link a client for every API group.
type builtIn struct {
	core         coreclient.CoreV1Interface
	coordination coordinationclient.CoordinationV1Interface
	admission    admissionclient.AdmissionregistrationV1Interface
}

func newBuiltIn(config *rest.Config) (*builtIn, error) {
	core, errCore := coreclient.NewForConfig(config)
	coordination, errCoordination := coordinationclient.NewForConfig(config)
	admission, errAdmission := admissionclient.NewForConfig(config)
	return &builtIn{core, coordination, admission}, cmp.Or(errCore, errCoordination, errAdmission)
}

func (b *builtIn) CoreV1() coreclient.CoreV1Interface { return b.core }

func (b *builtIn) CoordinationV1() coordinationclient.CoordinationV1Interface { return b.coordination }

func (b *builtIn) AdmissionregistrationV1() admissionclient.AdmissionregistrationV1Interface {
	return b.admission
}
