package bootstrap

import (
	"errors"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/sizelimit"
)

// document is a YAML mapping in another project's schema, such as Talos's. It is untyped so that unknown fields
// survive.
type document map[string]any

func readDocuments(text string) ([]document, error) {
	if err := sizelimit.Source("the YAML", text); err != nil {
		return nil, err
	}
	text, err := decode(text)
	if err != nil {
		return nil, err
	}
	if err := sizelimit.YAML(text, 2*sizelimit.SourceBytes); err != nil {
		return nil, err
	}
	var documents []document
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var next document
		switch err := decoder.Decode(&next); {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return nil, &quotingError{summary: "this is not a valid YAML mapping", cause: err}
		case len(next) > 0:
			documents = append(documents, next)
		}
	}
}

func writeDocuments(documents []document) (string, error) {
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	for _, d := range documents {
		if err := encoder.Encode(d); err != nil {
			return "", &quotingError{summary: "this cannot be written as YAML", cause: err}
		}
	}
	err := encoder.Close()
	return out.String(), err
}

// at returns the mapping at a path, making it if need be.
func (d document) at(path ...string) document {
	for _, key := range path {
		next, ok := d[key].(document)
		if !ok {
			next = document{}
			d[key] = next
		}
		d = next
	}
	return d
}

// value returns what is at a path, or nil.
func (d document) value(path ...string) any {
	var value any = d
	for _, key := range path {
		mapping, _ := value.(document)
		value = mapping[key]
	}
	return value
}

// text returns the string at a path, or "".
func (d document) text(path ...string) string {
	text, _ := d.value(path...).(string)
	return text
}

// list returns the sequence at a key. One that was masked has the mask as its only entry.
func (d document) list(key string) []any {
	if d[key] == Mask {
		return []any{Mask}
	}
	list, _ := d[key].([]any)
	return list
}

// overlay sets the other's values, and keeps the keys of nested mappings that it does not name.
func (d document) overlay(other document) {
	for key, value := range other {
		if inner, ok := value.(document); ok {
			d.at(key).overlay(inner)
		} else {
			d[key] = value
		}
	}
}

// unmasked are the keys that say what a document is, and those that patching reads.
var unmasked = []string{
	"apiVersion", "kind", "version", "type", "image", "validSubnets", "ingress", "ports", "protocol", "podSubnets", "enabled",
}

// mask replaces each value with Mask, except those of the unmasked keys.
func (d document) mask() {
	for key, value := range d {
		if inner, ok := value.(document); ok {
			inner.mask()
		} else if !slices.Contains(unmasked, key) {
			d[key] = Mask
		}
	}
}
