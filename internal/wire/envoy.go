package wire

import (
	"errors"
	"fmt"
)

// Envoy is a plain Envoy with one listener and one backend.
type Envoy struct {
	Link
	Policies Policies
	Listen   Address
	Backends []Address
}

// Render returns a bootstrap.
func (e Envoy) Render() (string, error) {
	if err := e.validate(); err != nil {
		return "", err
	}
	return render("envoy.tmpl", e)
}

func (e Envoy) validate() error {
	errs := []error{e.Link.validate(), e.Policies.validate()}
	if !e.Listen.IsIP() {
		errs = append(errs, fmt.Errorf("--listen %s: Envoy listens on an IP address, such as 0.0.0.0", e.Listen))
	}
	if len(e.Backends) == 0 {
		errs = append(errs, errors.New("--backend: name at least one"))
	}
	return errors.Join(errs...)
}

// Backend returns the cluster to which requests that pass go.
func (e Envoy) Backend() Cluster { return Cluster{"backend", e.Backends} }

// Context returns the route's context extensions.
func (e Envoy) Context() map[string]string { return e.Policies.context() }
