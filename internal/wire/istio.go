package wire

import (
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
)

// gatewayNameLabel is on the Pods that Istio deploys for a Gateway API Gateway.
const gatewayNameLabel = "gateway.networking.k8s.io/gateway-name"

// Istio wires one workload with an EnvoyFilter. An AuthorizationPolicy would not do: a workload has
// just one provider, which runs before authentication and cannot be told a policy's name.
type Istio struct {
	Link
	Policies  Policies
	Namespace string
	// Selector holds the labels of the workload's Pods.
	Selector map[string]string
	// Ingress says that the workload is a gateway, and not a Pod with a sidecar.
	Ingress bool
}

// Render returns an EnvoyFilter.
func (i Istio) Render() (string, error) {
	if err := i.validate(); err != nil {
		return "", err
	}
	return render("istio.tmpl", i)
}

func (i Istio) validate() error {
	errs := []error{i.Link.validate(), i.Policies.validate()}
	if !isNamespace(i.Namespace) {
		errs = append(errs, fmt.Errorf("--namespace %q: want the workload's namespace", i.Namespace))
	}
	if len(i.Selector) == 0 {
		errs = append(errs, errors.New("--selector: give labels of the workload's Pods, such as app=orders"))
	}
	for _, key := range slices.Sorted(maps.Keys(i.Selector)) {
		if validation.IsQualifiedName(key) != nil || validation.IsValidLabelValue(i.Selector[key]) != nil {
			errs = append(errs, fmt.Errorf("--selector %q: not a valid label", key+"="+i.Selector[key]))
		}
	}
	return errors.Join(errs...)
}

// Name depends on the workload alone, so that wiring it again replaces its EnvoyFilter and no other.
func (i Istio) Name() string {
	hash := fnv.New32a()
	hash.Write([]byte(labels.Set(i.Selector).String()))
	firstValue := i.Selector[slices.Min(slices.Collect(maps.Keys(i.Selector)))]
	if name := fmt.Sprintf("headgate-%s-%08x", firstValue, hash.Sum32()); isObjectName(name) {
		return name
	}
	return fmt.Sprintf("headgate-%08x", hash.Sum32())
}

// Traffic is Istio's word for the requests to limit.
func (i Istio) Traffic() string {
	if i.Ingress {
		return "GATEWAY"
	}
	return "SIDECAR_INBOUND"
}

// Context returns the context extensions of all the workload's routes.
func (i Istio) Context() map[string]string {
	context := i.Policies.context()
	if name := i.Selector[gatewayNameLabel]; name != "" && i.Ingress {
		maps.Copy(context, gatewayContext(i.Namespace+"/"+name))
	}
	return context
}
