package nodegroups

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// Report is the output of import.
type Report struct {
	Cluster    ReportedCluster `json:"cluster"`
	Warnings   []string        `json:"warnings"`
	NodeGroups []ReportedGroup `json:"nodeGroups"`
}

// ReportedCluster is the UKS cluster that was imported.
type ReportedCluster struct {
	UUID string `json:"uuid"`
	Name string `json:"name"`
	Zone string `json:"zone"`
}

// ReportedGroup is a node group with the objects that replace it.
type ReportedGroup struct {
	Name           string                                  `json:"name"`
	Plan           string                                  `json:"plan"`
	Count          int                                     `json:"count"`
	Choices        []string                                `json:"choices"`
	NotCarriedOver []Omission                              `json:"notCarriedOver"`
	NodeClass      Manifest[v1alpha1.UpCloudNodeClassSpec] `json:"nodeClass"`
	NodePool       Manifest[karpv1.NodePoolSpec]           `json:"nodePool"`
}

// Manifest is an object without a status.
type Manifest[Spec any] struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     Spec              `json:"spec"`
}

// newReport builds the output of import. unread says why the Kubernetes API was not read, or is nil.
func newReport(source *Source, conversions []Conversion, unread error) *Report {
	result := &Report{Cluster: ReportedCluster{UUID: source.Cluster.UUID, Name: source.Cluster.Name, Zone: source.Cluster.Zone}}
	result.Warnings = []string{}
	if unread != nil {
		result.Warnings = append(result.Warnings,
			fmt.Sprintf("The Kubernetes API was not read: %v.", unread),
			"Labels that were added to the Nodes themselves may be missing, and the names may be taken. "+
				"`kubectl create` overwrites nothing.")
	}
	for _, c := range conversions {
		result.NodeGroups = append(result.NodeGroups, ReportedGroup{
			Name: c.Group.Name, Plan: c.Group.Plan, Count: c.Group.Count, Choices: c.Choices, NotCarriedOver: c.Omissions,
			NodeClass: Manifest[v1alpha1.UpCloudNodeClassSpec]{c.Class.TypeMeta, c.Class.ObjectMeta, c.Class.Spec},
			NodePool:  Manifest[karpv1.NodePoolSpec]{c.Pool.TypeMeta, c.Pool.ObjectMeta, c.Pool.Spec},
		})
	}
	return result
}
