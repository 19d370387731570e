package check

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/bootstream/bootstream/internal/cli/offline"
)

// loadSpecSchemas returns the schema of each shape in the spec, by API version, from upstream's CRD.
func loadSpecSchemas(t *testing.T) map[string]map[string]apiextensionsv1.JSONSchemaProps {
	t.Helper()
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.Module.Dir}}", "sigs.k8s.io/cluster-api/feature").Output()
	if err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "bootstrap/kubeadm/config/crd/bases/bootstrap.cluster.x-k8s.io_kubeadmconfigs.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(data, &crd); err != nil {
		t.Fatal(err)
	}
	schemas := map[string]map[string]apiextensionsv1.JSONSchemaProps{}
	for _, version := range crd.Spec.Versions {
		schemas[version.Name] = map[string]apiextensionsv1.JSONSchemaProps{}
		flatten(version.Schema.OpenAPIV3Schema.Properties["spec"], "", schemas[version.Name])
	}
	return schemas
}

func flatten(schema apiextensionsv1.JSONSchemaProps, shape string, into map[string]apiextensionsv1.JSONSchemaProps) {
	into[shape] = schema
	for name, property := range schema.Properties {
		flatten(property, strings.TrimPrefix(shape+"."+name, "."), into)
	}
	if schema.Items != nil {
		flatten(*schema.Items.Schema, shape+"[]", into)
	}
	if schema.AdditionalProperties != nil {
		flatten(*schema.AdditionalProperties.Schema, shape+".key", into)
	}
}

func TestRulesMatchCRDSchema(t *testing.T) {
	schemas := loadSpecSchemas(t)
	for _, version := range []string{"v1beta1", "v1beta2"} {
		for shape, rule := range rules {
			schema := schemas[version][shape]
			if rule.maxLength > 0 && int64(rule.maxLength) != ptr.Deref(schema.MaxLength, 0) ||
				rule.required != nil && !slices.Equal(rule.required, schema.Required) {
				t.Errorf("%s %s: the rule %+v is not the CRD's", version, shape, rule)
			}
		}
		for _, limit := range offline.ListLimits {
			if int64(limit.MaxItems) != ptr.Deref(schemas[version][limit.Path].MaxItems, 0) {
				t.Errorf("%s: the limit %+v is not the CRD's", version, limit)
			}
		}
		for shape, schema := range schemas[version] {
			var enum []string
			for _, value := range schema.Enum {
				enum = append(enum, strings.Trim(string(value.Raw), `"`))
			}
			if !slices.Equal(enum, rules[shape].oneOf) {
				t.Errorf("%s %s: the CRD allows %v, the rule %v", version, shape, enum, rules[shape].oneOf)
			}
		}
	}
}

func TestEmptyValueRulesMatchCRDSchema(t *testing.T) {
	for shape, schema := range loadSpecSchemas(t)["v1beta2"] {
		if !slices.Contains([]string{"string", "array", "object"}, schema.Type) {
			continue
		}
		minimum := ptr.Deref(schema.MinLength, 0) + ptr.Deref(schema.MinItems, 0) + ptr.Deref(schema.MinProperties, 0)
		rejected := minimum > 0 || len(schema.Required) > 0 || len(schema.Enum) > 0 || schema.Format == "date-time"
		// Taints and variables use Kubernetes' own types, which validateSchema does not check.
		isForeign := strings.Contains(shape, "taints[]") || strings.Contains(shape, "extraEnvs[].")
		if reported := !mayBeEmpty.MatchString(shape); reported != rejected && (reported || !isForeign) {
			t.Errorf("%s: refused empty by the CRD: %t, by check: %t", shape, rejected, reported)
		}
	}
}
