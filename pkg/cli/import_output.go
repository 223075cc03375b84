package cli

import (
	"fmt"
	"io"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/nodegroups"
)

// importResult is the output of import.
type importResult struct {
	Cluster    importedCluster `json:"cluster"`
	Warnings   []string        `json:"warnings"`
	NodeGroups []importedGroup `json:"nodeGroups"`
}

type importedCluster struct {
	UUID string `json:"uuid"`
	Name string `json:"name"`
	Zone string `json:"zone"`
}

type importedGroup struct {
	Name           string                                        `json:"name"`
	Plan           string                                        `json:"plan"`
	Count          int                                           `json:"count"`
	Choices        []string                                      `json:"choices"`
	NotCarriedOver []nodegroups.Omission                         `json:"notCarriedOver"`
	NodeClass      importedObject[v1alpha1.UpCloudNodeClassSpec] `json:"nodeClass"`
	NodePool       importedObject[karpv1.NodePoolSpec]           `json:"nodePool"`
}

// importedObject is an object without a status.
type importedObject[Spec any] struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     Spec              `json:"spec"`
}

// newImportResult builds the output of import. unread says why the Kubernetes API was not read, or is nil.
func newImportResult(source *nodegroups.Source, conversions []nodegroups.Conversion, unread error) *importResult {
	result := &importResult{Cluster: importedCluster{UUID: source.Cluster.UUID, Name: source.Cluster.Name, Zone: source.Cluster.Zone}, Warnings: []string{}}
	if unread != nil {
		result.Warnings = append(result.Warnings,
			fmt.Sprintf("The Kubernetes API was not read: %v.", unread),
			"Labels that were added to the Nodes themselves may be missing, and the names may be taken. `kubectl create` overwrites nothing.")
	}
	for _, c := range conversions {
		result.NodeGroups = append(result.NodeGroups, importedGroup{
			Name: c.Group.Name, Plan: c.Group.Plan, Count: c.Group.Count, Choices: c.Choices, NotCarriedOver: c.Omissions,
			NodeClass: importedObject[v1alpha1.UpCloudNodeClassSpec]{c.Class.TypeMeta, c.Class.ObjectMeta, c.Class.Spec},
			NodePool:  importedObject[karpv1.NodePoolSpec]{c.Pool.TypeMeta, c.Pool.ObjectMeta, c.Pool.Spec},
		})
	}
	return result
}

func (r *importResult) writeYAML(out io.Writer) error {
	var text strings.Builder
	// Use printable, because a line break in a name from the account would end the YAML comment.
	comment := func(format string, args ...any) {
		text.WriteString(strings.TrimSpace("# "+printable(fmt.Sprintf(format, args...))) + "\n")
	}
	comment("NodePools and NodeClasses for the node groups of UKS cluster %s (%s) in %s.", r.Cluster.Name, r.Cluster.UUID, r.Cluster.Zone)
	comment("Install the chart with bootstrap.uks.enabled=true, and keep one small node group for the controller: see docs/recipes/move.md.")
	for _, warning := range r.Warnings {
		comment("%s", warning)
	}
	for i := range r.NodeGroups {
		group := &r.NodeGroups[i]
		if i == 0 {
			comment("")
		} else {
			text.WriteString("---\n")
		}
		comment("Node group %s: %s of plan %s.", group.Name, count(group.Count, "server"), group.Plan)
		comment("Chosen:")
		for _, choice := range group.Choices {
			comment("  - %s", choice)
		}
		if len(group.NotCarriedOver) > 0 {
			comment("Not carried over:")
		}
		for _, omission := range group.NotCarriedOver {
			comment("  - %s: %s.", omission.Setting, omission.Reason)
			comment("    Fix: %s.", omission.Fix)
		}
		class, err := yaml.Marshal(group.NodeClass)
		if err != nil {
			return err
		}
		pool, err := yaml.Marshal(group.NodePool)
		if err != nil {
			return err
		}
		fmt.Fprintf(&text, "%s---\n%s", class, pool)
	}
	_, err := io.WriteString(out, text.String())
	return err
}
