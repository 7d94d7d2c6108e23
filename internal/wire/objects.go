package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// readObjects returns the objects of one kind from YAML or JSON, which may hold several documents
// or the list that kubectl prints.
func readObjects(manifests io.Reader, kind schema.GroupKind) ([]unstructured.Unstructured, error) {
	var found []unstructured.Unstructured
	for decoder := yaml.NewYAMLOrJSONDecoder(manifests, 4096); ; {
		objects, err := readDocument(decoder)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("reading the input: %w", err)
		}
		for _, object := range objects {
			if object.GroupVersionKind().GroupKind() == kind {
				found = append(found, object)
			}
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("the input holds no %s of the group %s", kind.Kind, kind.Group)
	}
	return found, nil
}

func readDocument(decoder *yaml.YAMLOrJSONDecoder) ([]unstructured.Unstructured, error) {
	var document json.RawMessage
	if err := decoder.Decode(&document); err != nil || len(document) == 0 {
		return nil, err
	}
	var object unstructured.Unstructured
	if err := yaml.Unmarshal(document, &object.Object); err != nil {
		return nil, errors.New("a document is not a Kubernetes object")
	}
	if !object.IsList() {
		return []unstructured.Unstructured{object}, nil
	}
	list, err := object.ToList()
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// describe names an object in an error.
func describe(object unstructured.Unstructured) string {
	return fmt.Sprintf("%s %q", object.GetKind(), object.GetName())
}
