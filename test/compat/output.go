package compat

import (
	"encoding/json"
	"fmt"
	"slices"
)

// opaque are the objects whose keys are not fields of the output: manifests, whose fields the CRDs promise, and counts
// by plan.
var opaque = []string{
	"import .nodeGroups[].nodeClass", "import .nodeGroups[].nodePool", "cost .repacking.nodePools[].from", "cost .repacking.nodePools[].to",
}

// Output returns the path and type of each value in a subcommand's JSON output.
func Output(command, output string) ([]string, error) {
	var value any
	if err := json.Unmarshal([]byte(output), &value); err != nil {
		return nil, fmt.Errorf("reading the output of %s, %w", command, err)
	}
	return leaves(command+" ", value), nil
}

func leaves(path string, value any) []string {
	var facts []string
	switch value := value.(type) {
	case map[string]any:
		if slices.Contains(opaque, path) {
			return []string{path + " object"}
		}
		for key, child := range value {
			facts = append(facts, leaves(path+"."+key, child)...)
		}
	case []any:
		for _, item := range value {
			facts = append(facts, leaves(path+"[]", item)...)
		}
	case string:
		facts = []string{path + " string"}
	case float64:
		facts = []string{path + " number"}
	case bool:
		facts = []string{path + " boolean"}
	}
	return facts
}
