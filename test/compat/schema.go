package compat

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

// Schema holds every field of a CRD or of a chart's values by its path. In a path, [] is an item of a list and {} is a
// value of a map.
type Schema map[string]Field

// Field holds a field's JSON Schema keywords, without its children and its description. Unlike in JSON Schema,
// "required" is on the field itself, and "rules" lists the expressions of its CEL rules.
type Field map[string]json.RawMessage

// node is the part of a JSON Schema that Field does not keep as it is.
type node struct {
	Ref                  string `json:"$ref"`
	Definitions          map[string]json.RawMessage
	Properties           map[string]json.RawMessage
	Items                json.RawMessage
	AdditionalProperties json.RawMessage
	Required             []string
	Validations          []apiextensionsv1.ValidationRule `json:"x-kubernetes-validations"`
}

// ParseSchema flattens a JSON Schema, given as JSON or YAML. Every path starts with root.
func ParseSchema(root string, document []byte) (Schema, error) {
	document, err := yaml.YAMLToJSON(document)
	if err != nil {
		return nil, err
	}
	var top node
	if err := json.Unmarshal(document, &top); err != nil {
		return nil, err
	}
	schema := Schema{}
	return schema, schema.add(root, document, top.Definitions)
}

func (s Schema) add(path string, document json.RawMessage, definitions map[string]json.RawMessage) error {
	var n node
	var field Field
	if err := errors.Join(json.Unmarshal(document, &n), json.Unmarshal(document, &field)); err != nil {
		return fmt.Errorf("reading the schema of %s, %w", path, err)
	}
	if n.Ref != "" {
		return s.add(path, definitions[strings.TrimPrefix(n.Ref, "#/definitions/")], definitions)
	}
	field = lo.OmitByKeys(field, []string{"$schema", "definitions", "title", "description", "properties", "items", "required", "x-kubernetes-validations"})
	if len(n.Validations) > 0 {
		field["rules"] = encode(lo.Map(n.Validations, func(v apiextensionsv1.ValidationRule, _ int) string { return v.Rule }))
	}
	children := lo.MapKeys(n.Properties, func(_ json.RawMessage, name string) string { return "." + name })
	if n.Items != nil {
		children["[]"] = n.Items
	}
	if bytes.HasPrefix(n.AdditionalProperties, []byte("{")) {
		children["{}"] = n.AdditionalProperties
		delete(field, "additionalProperties")
	}
	s[path] = field
	for suffix, child := range children {
		if err := s.add(path+suffix, child, definitions); err != nil {
			return err
		}
	}
	for _, name := range n.Required {
		s[path+"."+name] = lo.Assign(s[path+"."+name], Field{"required": encode(true)})
	}
	return nil
}

// ChartSchema returns the values that the controller's chart in a source tree accepts.
func ChartSchema(source string) (Schema, error) {
	document, err := os.ReadFile(filepath.Join(source, "charts", "karpenter", "values.schema.json"))
	if err != nil {
		return nil, err
	}
	return ParseSchema(chartRoot, document)
}

// CRDSchema returns the fields of every served version of the CRDs in a source tree, core's included.
func CRDSchema(source string) (Schema, error) {
	files, err := filepath.Glob(filepath.Join(source, "charts", "karpenter-crd", "files", "*.yaml"))
	if err != nil {
		return nil, err
	}
	all := Schema{}
	for _, file := range files {
		document, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		var crd apiextensionsv1.CustomResourceDefinition
		if err := errors.Join(yaml.Unmarshal(document, &crd), all.addCRD(&crd.Spec)); err != nil {
			return nil, fmt.Errorf("reading %s, %w", file, err)
		}
	}
	return all, nil
}

func (s Schema) addCRD(crd *apiextensionsv1.CustomResourceDefinitionSpec) error {
	names := crd.Names
	s[names.Kind] = Field{"group": encode(crd.Group), "scope": encode(crd.Scope), "plural": encode(names.Plural)}
	for _, name := range slices.Concat(names.ShortNames, names.Categories) {
		s[names.Kind+" as "+name] = Field{}
	}
	for _, version := range crd.Versions {
		if !version.Served {
			continue
		}
		if err := s.add(names.Kind+"/"+version.Name, encode(version.Schema.OpenAPIV3Schema), nil); err != nil {
			return err
		}
	}
	return nil
}

// YAML gives each field one line.
func (s Schema) YAML() []byte {
	var document []byte
	for _, path := range slices.Sorted(maps.Keys(s)) {
		document = fmt.Appendf(document, "%s: %s\n", path, encode(s[path]))
	}
	return document
}

// encode leaves the operators in CEL rules readable.
func encode[T any](value T) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	lo.Must0(encoder.Encode(value))
	return bytes.TrimSpace(out.Bytes())
}
