package sizelimit

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	yamlDepth = 64
	// valueBytes is the overhead that is counted for each value, on top of its text.
	valueBytes = 16
	// repeatBytes is the size of the error that a decoder keeps for each pair of equal keys.
	repeatBytes = 64
)

// YAML refuses a text that would decode to more than limit bytes. Decoders count aliases but not their size, so a
// small text can ask for gigabytes. Malformed YAML is left for the caller's decoder to report.
func YAML(text string, limit int) error {
	_, err := Documents(text, limit, func(*yaml.Node) error { return nil })
	return err
}

// Documents is YAML with a further check of each document, which saves parsing a large text twice. It stops at
// malformed YAML, and returns the decoder's error as the first result.
func Documents(text string, limit int, check func(*yaml.Node) error) (malformed, refused error) {
	size := 0
	var measure func(node *yaml.Node, depth int) error
	measure = func(node *yaml.Node, depth int) error {
		if node.Alias != nil {
			node = node.Alias
		}
		size += valueBytes + len(node.Value) + len(node.Tag) + repeatedKeys(node)
		switch {
		case size > limit:
			return fmt.Errorf("line %d: the YAML expands to over the limit of %d bytes; use fewer values, aliases and repeated keys",
				node.Line, limit)
		case depth > yamlDepth:
			return fmt.Errorf("line %d: the YAML is nested over the limit of %d levels; flatten it", node.Line, yamlDepth)
		}
		for _, child := range node.Content {
			if err := measure(child, depth+1); err != nil {
				return err
			}
		}
		return nil
	}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return nil, nil
		case err != nil:
			return err, nil
		}
		if err := cmp.Or(measure(&document, 0), check(&document)); err != nil {
			return nil, err
		}
	}
}

// repeatedKeys returns the size of the errors that a decoder would build about a mapping's equal keys.
func repeatedKeys(node *yaml.Node) int {
	var size int
	seen := map[string]int{}
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		key := node.Content[i].Value
		size += seen[key] * (repeatBytes + len(key))
		seen[key]++
	}
	return size
}
