// Package compat describes what users can rely on in a build, and compares that with a snapshot of the releases.
//
// `make snapshot` writes it. The folder released describes the latest release, mostly in lists of facts, one to a line,
// that every later build must also have. The folder captured holds what each release stored.
package compat

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster/programs"
)

// The files of the snapshot.
const (
	CRDsFile         = "crds.yaml"
	ChartSchemaFile  = "chart-schema.yaml"
	ChartEffectsFile = "chart-effects.txt"
	CommandLineFile  = "command-line.txt"
	MetricsFile      = "metrics.txt"
	OutputFile       = "json-output.txt"
)

// Snapshot is the folder test/compat of a checkout.
type Snapshot struct{ dir string }

// Open returns the snapshot of the checkout that holds the working directory.
func Open() (Snapshot, error) {
	root, err := programs.Root()
	return Snapshot{dir: filepath.Join(root, "test", "compat")}, err
}

// Read returns one of the files.
func (s Snapshot) Read(name string) ([]byte, error) {
	return os.ReadFile(filepath.Join(s.dir, "released", name))
}

// Write replaces one of the files.
func (s Snapshot) Write(name string, content []byte) error {
	return os.WriteFile(filepath.Join(s.dir, "released", name), content, 0o644)
}

// WriteFacts replaces a list of facts.
func (s Snapshot) WriteFacts(name string, facts []string) error {
	return s.Write(name, []byte(strings.Join(lo.Uniq(slices.Sorted(slices.Values(facts))), "\n")+"\n"))
}

// Facts returns a list of facts. An empty one is an error, as every build would satisfy it.
func (s Snapshot) Facts(name string) ([]string, error) {
	content, err := s.Read(name)
	if err != nil {
		return nil, err
	}
	facts := lines(content)
	if len(facts) == 0 {
		return nil, fmt.Errorf("the snapshot's %s is empty", name)
	}
	return facts, nil
}

// Lost returns the facts in a file that are not among the current ones.
func (s Snapshot) Lost(name string, current []string) ([]string, error) {
	released, err := s.Facts(name)
	if err != nil {
		return nil, err
	}
	return s.unaccepted(lo.Without(released, current...))
}

// Narrowed returns each way in which the current schema breaks the one in a file.
func (s Snapshot) Narrowed(name string, current Schema) ([]string, error) {
	released, err := s.Schema(name)
	if err != nil {
		return nil, err
	}
	return s.unaccepted(released.BrokenBy(current))
}

// Schema returns a schema that was written with Schema.YAML.
func (s Snapshot) Schema(name string) (Schema, error) {
	fields, err := s.Facts(name)
	if err != nil {
		return nil, err
	}
	var schema Schema
	err = yaml.Unmarshal([]byte(strings.Join(fields, "\n")), &schema)
	return schema, err
}

// unaccepted drops the findings that accepted.txt lists.
func (s Snapshot) unaccepted(findings []string) ([]string, error) {
	content, err := os.ReadFile(filepath.Join(s.dir, "accepted.txt"))
	if err != nil {
		return nil, err
	}
	accepted := lines(content)
	return lo.Reject(findings, func(finding string, _ int) bool {
		return slices.ContainsFunc(accepted, func(text string) bool { return strings.Contains(finding, text) })
	}), nil
}

// lines leaves out comments and empty lines.
func lines(content []byte) []string {
	return lo.Reject(strings.Split(string(content), "\n"), func(line string, _ int) bool { return line == "" || line[0] == '#' })
}
