package wire

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var httpProxyKind = schema.GroupKind{Group: "projectcontour.io", Kind: "HTTPProxy"}

// Contour makes Headgate the authorization server of some hosts, which is the only way in.
type Contour struct {
	Check
	Policies Policies
	// Namespace, Service and Port are those of Headgate's Service. The ExtensionService takes its name.
	Namespace, Service string
	Port               uint16
}

// Render returns an ExtensionService, and each root HTTPProxy of the manifests with Headgate as its
// authorization server. The manifests may be nil.
func (c Contour) Render(manifests io.Reader) (string, error) {
	if err := c.validate(); err != nil {
		return "", err
	}
	var proxies []map[string]any
	if manifests != nil {
		var err error
		if proxies, err = c.wireProxies(manifests); err != nil {
			return "", err
		}
	}
	return render("contour.tmpl", struct {
		Contour
		Proxies []map[string]any
	}{c, proxies})
}

func (c Contour) validate() error {
	errs := []error{c.Check.validate(), c.Policies.validate()}
	if !isNamespace(c.Namespace) || !isObjectName(c.Service) {
		errs = append(errs, fmt.Errorf("--service %q: want NAMESPACE/NAME", c.Namespace+"/"+c.Service))
	}
	if c.Port == 0 {
		errs = append(errs, errors.New("--port: must be from 1 to 65535"))
	}
	return errors.Join(errs...)
}

// Authorization returns the value of an HTTPProxy's spec.virtualhost.authorization.
func (c Contour) Authorization() map[string]any {
	return map[string]any{
		"extensionRef":    map[string]any{"namespace": c.Namespace, "name": c.Service},
		"responseTimeout": seconds(c.Timeout),
		"failOpen":        !c.FailClosed,
		"authPolicy":      map[string]any{"context": c.Policies.context()},
	}
}

// over returns the authorization for a host that may be wired already. Wiring it again
// keeps its context, its policies unless others are named, and its failing closed.
func (c Contour) over(host map[string]any) map[string]any {
	authorization := c.Authorization()
	if host["authorization"] == nil {
		return authorization
	}
	context := map[string]string{}
	earlier, _, _ := unstructured.NestedStringMap(host, "authorization", "authPolicy", "context")
	maps.Copy(context, earlier)
	maps.Copy(context, c.Policies.context())
	wasOpen, _, _ := unstructured.NestedBool(host, "authorization", "failOpen")
	authorization["authPolicy"], authorization["failOpen"] = map[string]any{"context": context}, wasOpen && !c.FailClosed
	return authorization
}

func (c Contour) wireProxies(manifests io.Reader) (wired []map[string]any, err error) {
	proxies, err := readObjects(manifests, httpProxyKind)
	if err != nil {
		return nil, err
	}
	for _, proxy := range proxies {
		found, _, _ := unstructured.NestedFieldNoCopy(proxy.Object, "spec", "virtualhost")
		host, isRoot := found.(map[string]any)
		if !isRoot {
			continue // It is included by a root, whose authorization covers it.
		}
		if err := cmp.Or(checkTLS(host), c.checkSlot(host, proxy.GetNamespace())); err != nil {
			return nil, fmt.Errorf("%s: %w", describe(proxy), err)
		}
		host["authorization"] = c.over(host)
		wired = append(wired, asManifest(proxy))
	}
	if len(wired) == 0 {
		return nil, errors.New("no HTTPProxy in the input has a virtualhost; give the root that includes them")
	}
	return wired, nil
}

func checkTLS(host map[string]any) error {
	if secret, _, _ := unstructured.NestedString(host, "tls", "secretName"); secret == "" {
		return errors.New("it does not terminate TLS, so only Contour's globalExtAuth can cover it; run this command without a file to see how")
	}
	if fallback, _, _ := unstructured.NestedBool(host, "tls", "enableFallbackCertificate"); fallback {
		return errors.New("it has enableFallbackCertificate, which Contour forbids beside an authorization server")
	}
	return nil
}

// checkSlot refuses to take the place of the host's own authorization.
func (c Contour) checkSlot(host map[string]any, hostNamespace string) error {
	if host["authorization"] == nil {
		return nil
	}
	name, _, _ := unstructured.NestedString(host, "authorization", "extensionRef", "name")
	namespace, _, _ := unstructured.NestedString(host, "authorization", "extensionRef", "namespace")
	if name != c.Service || cmp.Or(namespace, hostNamespace) != c.Namespace {
		return errors.New("it has its own authorization, which Headgate would replace: Contour allows one server for a host")
	}
	return nil
}

// asManifest drops what the API server and kubectl have added to an object.
func asManifest(object unstructured.Unstructured) map[string]any {
	for _, field := range []string{"creationTimestamp", "generation", "managedFields", "resourceVersion", "uid"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	unstructured.RemoveNestedField(object.Object, "metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
	unstructured.RemoveNestedField(object.Object, "status")
	return object.Object
}
