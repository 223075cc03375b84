// Package nodegroups turns the node groups of a UKS cluster into NodePools and NodeClasses.
package nodegroups

import (
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// ordinaryWeight makes Karpenter try NodePools without GPUs before those with GPUs, which have no weight.
const ordinaryWeight = 10

// Source is all that is known of a cluster.
type Source struct {
	Cluster upcloud.ManagedCluster
	Groups  []Group
	// Trial is true for an account that cannot set firewall rules.
	Trial bool
	// Admit, if set, validates a class against the CRD's rules, which are stricter than the kubelet about how a value
	// is written.
	Admit func(*v1alpha1.UpCloudNodeClass) error

	// Pods and Existing are empty without the Kubernetes API. Existing holds the cluster's NodePools and NodeClasses.
	Pods     []corev1.Pod
	Existing []metav1.ObjectMeta
}

// Group is a node group, with what it refers to.
type Group struct {
	upcloud.NodeGroup
	// Listed is nil for a plan that the catalogue lacks.
	Listed *upcloud.Plan
	// GPUModel is the plan's value of the label instance-gpu-model.
	GPUModel string
	// Image is nil for a template that cannot be read.
	Image *upcloud.Storage
	// FollowsCluster is true if Image is one of UpCloud's own node images, which each upgrade replaces.
	FollowsCluster bool
	// Nodes is empty without the Kubernetes API.
	Nodes []corev1.Node
}

// Conversion is what takes the place of one node group.
type Conversion struct {
	// Name, Plan and Count are the group's.
	Name  string `json:"name"`
	Plan  string `json:"plan"`
	Count int    `json:"count"`
	// Choices say what was decided where the group gave no answer, or where Karpenter works differently.
	Choices   []string                                `json:"choices"`
	Omissions []Omission                              `json:"notCarriedOver"`
	Class     Manifest[v1alpha1.UpCloudNodeClassSpec] `json:"nodeClass"`
	Pool      Manifest[karpv1.NodePoolSpec]           `json:"nodePool"`

	group *Group
	plan  upcloud.Plan
	admit func(*v1alpha1.UpCloudNodeClass) error
}

// Manifest is an object without a status.
type Manifest[Spec any] struct {
	metav1.TypeMeta
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec `json:"spec"`
}

// Omission is a setting of a group that was not carried over.
type Omission struct {
	Setting string `json:"setting"`
	Reason  string `json:"reason"`
	Fix     string `json:"fix"`
}

// Convert returns a Conversion for each group, in the groups' order.
func Convert(source *Source) []Conversion {
	names := objectNames(source)
	selected := selectedLabels(source.Pods)
	hasGPUs := slices.ContainsFunc(source.Groups, func(g Group) bool { return planOf(&g).GPUs > 0 })
	return lo.Map(source.Groups, func(_ Group, i int) Conversion {
		c := newConversion(source, &source.Groups[i], names[i])
		c.chooseDisruption(source.Pods)
		c.choosePlans()
		c.chooseLimits()
		if hasGPUs && c.plan.GPUs == 0 {
			c.Pool.Spec.Weight = new(int32(ordinaryWeight))
			c.chose("The weight of %d makes pods try this pool before the one with GPUs.", ordinaryWeight)
		}
		c.keepLabels(c.group.Labels)
		c.keepTaints(c.group.Taints)
		c.keepKubeletArgs()
		c.keepSelectedLabels(selected)
		c.prepareGPUs()
		c.keepImage()
		c.omitUpdates()
		c.keepDisk(&source.Cluster)
		c.keepSSHKeys()
		c.keepNetwork(source)
		return *c
	})
}

func newConversion(source *Source, group *Group, name string) *Conversion {
	meta := metav1.ObjectMeta{Name: name, Annotations: map[string]string{annotationDescription: description(&source.Cluster, group)}}
	c := &Conversion{
		Name: group.Name, Plan: group.Plan, Count: group.Count, Omissions: []Omission{},
		group: group, plan: planOf(group), admit: source.Admit,
		Class: Manifest[v1alpha1.UpCloudNodeClassSpec]{
			TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.Group + "/v1alpha1", Kind: v1alpha1.Kind}, ObjectMeta: meta,
			Spec: v1alpha1.UpCloudNodeClassSpec{
				Bootstrap:   &v1alpha1.Bootstrap{UKS: &v1alpha1.UKSBootstrap{ClusterID: source.Cluster.UUID}},
				UsePaidHour: true,
			},
		},
	}
	c.Pool.TypeMeta = metav1.TypeMeta{APIVersion: "karpenter.sh/v1", Kind: "NodePool"}
	c.Pool.ObjectMeta = meta
	c.Pool.Spec.Template.Spec = karpv1.NodeClaimTemplateSpec{
		NodeClassRef: &karpv1.NodeClassReference{Group: v1alpha1.Group, Kind: v1alpha1.Kind, Name: name},
		ExpireAfter:  karpv1.MustParseNillableDuration(karpv1.Never),
	}
	if name != group.Name {
		c.chose("The objects are named %s, as the group's name is taken or is not one that Kubernetes allows.", name)
	}
	return c
}

func (c *Conversion) chose(format string, args ...any) {
	c.Choices = append(c.Choices, fmt.Sprintf(format, args...))
}

func (c *Conversion) omit(setting, reason, fix string) {
	c.Omissions = append(c.Omissions, Omission{Setting: setting, Reason: reason, Fix: fix})
}
