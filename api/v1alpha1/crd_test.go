package v1alpha1

import (
	"os"
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"
)

type schemaNode struct {
	Description string
	Properties  map[string]schemaNode
	Items       *schemaNode
}

func TestEveryFieldHasADescription(t *testing.T) {
	data, err := os.ReadFile("../../config/crd/headgate.dev_ratelimitpolicies.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var crd struct {
		Spec struct {
			Versions []struct {
				Schema struct{ OpenAPIV3Schema schemaNode }
			}
		}
	}
	if err := yaml.Unmarshal(data, &crd); err != nil {
		t.Fatal(err)
	}
	root := crd.Spec.Versions[0].Schema.OpenAPIV3Schema
	delete(root.Properties, "metadata") // The API server describes it.
	descriptions := map[string]string{}
	collectDescriptions(descriptions, Kind, root)

	if _, ok := descriptions[Kind+".spec.limits.overrides.tokenBucket.period"]; !ok {
		t.Error("the schema lacks an override's embedded algorithm")
	}
	for path, description := range descriptions {
		if description == "" {
			t.Errorf("%s has no description", path)
		}
	}
}

func collectDescriptions(descriptions map[string]string, path string, node schemaNode) {
	descriptions[path] = node.Description
	if node.Items != nil {
		node = *node.Items
	}
	for name, child := range node.Properties {
		collectDescriptions(descriptions, path+"."+name, child)
	}
}
