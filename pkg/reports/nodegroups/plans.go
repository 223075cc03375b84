package nodegroups

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	// On a server smaller than this, the system's overhead leaves too little for pods.
	minCores, minMemoryMiB = 2, 4096
	minCPULimit            = 8

	labelGPUPresent = "nvidia.com/gpu.present"
)

// sizeInName matches the 8xCPU-64GB-1x of GPU-8xCPU-64GB-1xL40S.
var sizeInName = regexp.MustCompile(`(\d{1,4})xCPU-(\d{1,5})GB(?:-(\d{1,2})x)?`)

// planOf returns a group's plan. If the catalogue has dropped the plan, its size is read from its name.
func planOf(group *Group) upcloud.Plan {
	if group.Listed != nil {
		return *group.Listed
	}
	plan := upcloud.Plan{Name: group.Plan, Cores: group.Cores, MemoryMiB: group.MemoryMiB, Discontinued: true}
	if match := sizeInName.FindStringSubmatch(group.Plan); match != nil {
		plan.Cores, _ = strconv.Atoi(match[1])
		memoryGB, _ := strconv.Atoi(match[2])
		plan.MemoryMiB = memoryGB * 1024
		plan.GPUs, _ = strconv.Atoi(match[3])
	}
	return plan
}

func (c *Conversion) require(key string, operator corev1.NodeSelectorOperator, values ...string) {
	spec := &c.Pool.Spec.Template.Spec
	spec.Requirements = append(spec.Requirements, karpv1.NodeSelectorRequirementWithMinValues{Key: key, Operator: operator, Values: values})
}

// choosePlans allows every size of the plans that are as good as the group's, which is where the saving comes from.
func (c *Conversion) choosePlans() {
	capacityTypes := []string{karpv1.CapacityTypeOnDemand}
	if c.plan.Spot() {
		capacityTypes = append(capacityTypes, karpv1.CapacityTypeSpot)
		c.chose("Spot servers are allowed, as in the group, and on-demand ones when those are sold out.")
	}
	c.require(karpv1.CapacityTypeLabelKey, corev1.NodeSelectorOpIn, capacityTypes...)
	if c.plan.GPUs > 0 {
		c.chooseGPUPlans()
		return
	}
	families := []string{"premium", "cloudnative"}
	if own := c.plan.Family(); own == "dev" {
		// Starter plans took the place of Developer plans.
		families = append(families, "starter")
	} else if (own == "starter" || !c.plan.Discontinued) && !slices.Contains(families, own) {
		families = append(families, own)
	}
	cores := min(cmp.Or(c.plan.Cores, minCores), minCores)
	memory := min(cmp.Or(c.plan.MemoryMiB, minMemoryMiB), minMemoryMiB)
	c.require(v1alpha1.LabelInstanceFamily, corev1.NodeSelectorOpIn, families...)
	c.require(v1alpha1.LabelInstanceCPU, corev1.NodeSelectorOpGt, strconv.Itoa(cores-1))
	c.require(v1alpha1.LabelInstanceMemory, corev1.NodeSelectorOpGt, strconv.Itoa(memory-1))
	c.chose("Any plan of the families %s, from %dxCPU and %g GB up. Karpenter buys the cheapest set that holds the pods' requests.",
		strings.Join(families, ", "), cores, float64(memory)/1024)
	if !slices.Contains(families, "starter") {
		c.chose("No Starter plans. Adding starter to the families cuts the bill, for slower disks and more, smaller nodes.")
	}
}

func (c *Conversion) chooseGPUPlans() {
	if c.group.GPUModel == "" {
		c.require(v1alpha1.LabelInstanceGPUCount, corev1.NodeSelectorOpGt, "0")
		c.omit(fmt.Sprintf("the GPU model of plan %q", c.plan.Name), "UpCloud's catalogue does not name it, so the pool allows any GPU",
			"add a requirement on "+v1alpha1.LabelInstanceGPUModel+"; `plans --gpu 1` lists the GPU plans")
		return
	}
	c.require(v1alpha1.LabelInstanceGPUModel, corev1.NodeSelectorOpIn, c.group.GPUModel)
	c.chose("Any plan with the group's GPU, %s.", c.group.GPUModel)
}

// chooseLimits sets the NodePool's limits above the group's size, as a replacement node starts before the old one is
// removed.
func (c *Conversion) chooseLimits() {
	servers := max(c.group.Count, 1)
	if c.plan.GPUs > 0 {
		gpus := (servers + 1) * c.plan.GPUs
		c.Pool.Spec.Limits = karpv1.Limits{v1alpha1.ResourceNVIDIAGPU: *resource.NewQuantity(int64(gpus), resource.DecimalSI)}
		c.chose("The limit is %d GPUs, where the group has %d, so that a node can be replaced. With no pods, the pool has no nodes.",
			gpus, c.group.Count*c.plan.GPUs)
		return
	}
	cores := max(2*servers*cmp.Or(c.plan.Cores, minCores), minCPULimit)
	c.Pool.Spec.Limits = karpv1.Limits{corev1.ResourceCPU: *resource.NewQuantity(int64(cores), resource.DecimalSI)}
	c.chose("The limit is %d CPUs, which leaves room to grow and to replace nodes. With no pods, the pool has no nodes.", cores)
}

// prepareGPUs adds the label for NVIDIA's device plugin, and notes a missing taint. It must run after the labels and
// taints have been kept.
func (c *Conversion) prepareGPUs() {
	if c.plan.GPUs == 0 {
		return
	}
	template := &c.Pool.Spec.Template
	if _, given := template.Labels[labelGPUPresent]; !given {
		c.keepLabel(labelGPUPresent, "true")
		c.chose("Nodes get the label %s, by which NVIDIA's device plugin finds them. "+
			"The image must have NVIDIA's driver: see docs/tasks/gpu.md.", labelGPUPresent)
	}
	if !slices.ContainsFunc(template.Spec.Taints, func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }) {
		c.chose("No taint keeps other pods off, as in the group, so any pod that fits no other pool buys a GPU server. "+
			"The taint %s=present:NoSchedule prevents that.", v1alpha1.ResourceNVIDIAGPU)
	}
}
