package policyfile

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"slices"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"headgate.dev/headgate/api/v1alpha1"
	"headgate.dev/headgate/internal/policy"
)

// document is one policy as a file gives it.
type document struct {
	name   string // namespace/name, or empty if it has no name.
	file   string
	line   int
	digest digest
	policy *policy.Policy // Nil if there are faults.
	faults []Fault
}

type digest = [sha256.Size]byte

// compiler turns objects into documents.
type compiler struct {
	rootNamespace string
	known         map[digest]*policy.Policy // Policies that need no compiling again.
}

func (c *compiler) document(node *yaml.Node, path string, linesBefore int) document {
	object, decoder := decodePolicy(node)
	object.Namespace = cmp.Or(object.Namespace, metav1.NamespaceDefault)
	doc := document{file: path, line: linesBefore + node.Line, digest: digestOf(object)}
	if object.Name != "" {
		doc.name = shorten(object.Namespace + "/" + object.Name)
	}

	var compiled *policy.Policy
	var errs field.ErrorList
	if !decoder.gaveUp() {
		compiled, errs = c.compile(object, doc.digest)
		errs = append(checkType(object.TypeMeta), errs...)
	}
	for _, fault := range slices.Concat(decoder.faults, decoder.locate(errs, node.Line)) {
		fault.File, fault.Line, fault.Policy, fault.Cause = path, linesBefore+fault.Line, doc.name, shorten(fault.Cause)
		doc.faults = append(doc.faults, fault)
	}
	if len(doc.faults) == 0 {
		doc.policy = compiled
	}
	return doc
}

func (c *compiler) compile(object *v1alpha1.RateLimitPolicy, sum digest) (*policy.Policy, field.ErrorList) {
	if known := c.known[sum]; known != nil {
		return known, nil
	}
	return policy.Compile(object, c.rootNamespace)
}

func digestOf(object *v1alpha1.RateLimitPolicy) digest {
	data, _ := json.Marshal(object) // Strings, numbers and lists of them always encode.
	return sha256.Sum256(data)
}

func checkType(given metav1.TypeMeta) field.ErrorList {
	return slices.Concat(
		checkConstant("apiVersion", given.APIVersion, v1alpha1.GroupVersion.String()),
		checkConstant("kind", given.Kind, v1alpha1.Kind),
	)
}

func checkConstant(name, given, want string) field.ErrorList {
	switch given {
	case want:
		return nil
	case "":
		return field.ErrorList{field.Required(field.NewPath(name), "must be "+want)}
	}
	return field.ErrorList{field.Invalid(field.NewPath(name), given, "must be "+want)}
}
