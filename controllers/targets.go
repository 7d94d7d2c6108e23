package controllers

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	toolscache "k8s.io/client-go/tools/cache"

	"headgate.dev/headgate/api/v1alpha1"
)

// targets is the leader's view of what policies can target. Only status needs it: requests name their own route.
type targets struct {
	catalogs map[string]*catalog // by kind
	changed  atomic.Bool
}

func newTargets(c *cluster) *targets {
	t := &targets{catalogs: map[string]*catalog{}}
	for _, kind := range targetKinds {
		t.catalogs[kind.name] = &catalog{kind: kind, cluster: c, wanted: newSignal(), changed: &t.changed}
	}
	return t
}

func (t *targets) watch(ctx context.Context) {
	var watches sync.WaitGroup
	for _, c := range t.catalogs {
		watches.Go(func() { c.watch(ctx) })
	}
	watches.Wait()
}

// attachment says in sentences what is wrong with a policy's targets. The zero value says that nothing is.
type attachment struct {
	missing, unchecked []string
	// pending is set until each kind's first list has ended. A status written before could be false.
	pending bool
}

// check is about the spec in force.
func (t *targets) check(e *entry) (a attachment) {
	if e.inForce == nil {
		return a
	}
	for _, ref := range e.inForce.spec.TargetRefs {
		a.check(t.catalogs[ref.Kind], e.object.Namespace, ref)
	}
	return a
}

func (a *attachment) check(c *catalog, namespace string, ref v1alpha1.TargetRef) {
	note := func(sentences *[]string, format string, args ...any) {
		if sentence := fmt.Sprintf("%s %q ", ref.Kind, ref.Name) + fmt.Sprintf(format, args...); !slices.Contains(*sentences, sentence) {
			*sentences = append(*sentences, sentence)
		}
	}
	switch sections, exists, state := c.lookUp(toolscache.NewObjectName(namespace, ref.Name)); {
	case state == pending:
		a.pending = true
	case state == forbidden:
		note(&a.unchecked, "may not exist: Headgate is not allowed to list %s.", c.kind.resource)
	case state == failing:
		note(&a.unchecked, "may not exist: Headgate cannot list %s, and the leader's log says why.", c.kind.resource)
	case state == notInstalled:
		note(&a.missing, "does not exist: the Gateway API is not installed, or has no %s %s.", gatewayVersion.Version, ref.Kind)
	case !exists:
		note(&a.missing, "does not exist in this namespace.")
	case ref.SectionName != "" && !slices.Contains(sections, ref.SectionName):
		note(&a.missing, "has no %s named %q.", c.kind.section, ref.SectionName)
	}
}

func (a *attachment) troubles() (troubles []trouble) {
	if len(a.missing) > 0 {
		troubles = append(troubles, trouble{Reason: v1alpha1.ReasonTargetNotFound, Message: strings.Join(a.missing, " ")})
	}
	if len(a.unchecked) > 0 {
		troubles = append(troubles, trouble{Reason: v1alpha1.ReasonTargetsUnchecked, Message: strings.Join(a.unchecked, " ")})
	}
	return troubles
}
