package mistakes

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

const (
	gpuFamily = "gpu"
	// The size of UpCloud's smallest GPU plan.
	minGPUCores     = 8
	minGPUMemoryMiB = 64 << 10

	plainUbuntu = "01000000-0000-4000-8000-000030240200"
)

var (
	mentionsDriver = regexp.MustCompile(`(?i)nvidia|cuda|gpu`)
	publicTitle    = regexp.MustCompile(`^(Ubuntu Server|Debian GNU/Linux|UpCloud K8s) `)
)

// missingGPUDriver finds a NodePool that allows both ordinary and GPU plans, but whose image has no NVIDIA driver. A NodePool
// with only GPU plans is not reported, as something in the cluster, such as NVIDIA's operator, may install the driver.
func missingGPUDriver(pool *karpv1.NodePool, class *v1alpha1.UpCloudNodeClass, plans []*cloudprovider.InstanceType) []Mistake {
	if class == nil || pool.Spec.Replicas != nil || slices.ContainsFunc(pool.Spec.Template.Spec.Taints, repelsGPUPods) {
		return nil
	}
	image := imageWithoutDriver(class)
	if image == "" || !mixesGPUPlansIn(pool, plans) {
		return nil
	}
	return []Mistake{{
		Reason: GPUDriverMissing,
		Cause: fmt.Sprintf("the pool allows GPU plans beside others, but NodeClass %s has %s, "+
			"which is not known to have NVIDIA's driver, so a pod that asks for a GPU may get a dear server that cannot run it",
			class.Name, image),
		Fix: fmt.Sprintf(`add the requirement {key: %s, operator: In, values: ["0"]}, and give GPU pods a pool whose image has the driver`,
			v1alpha1.LabelInstanceGPUCount),
	}}
}

func repelsGPUPods(taint corev1.Taint) bool {
	return taint.Effect != corev1.TaintEffectPreferNoSchedule && taint.Key != string(v1alpha1.ResourceNVIDIAGPU)
}

// imageWithoutDriver names the class's image if it is one of UpCloud's plain ones. What a private template holds is unknown.
func imageWithoutDriver(class *v1alpha1.UpCloudNodeClass) string {
	if strings.Contains(strings.ToLower(class.Spec.UserData), "nvidia") {
		return ""
	}
	if resolved := class.Status.StorageTemplate; resolved != nil {
		// Only a private template has a tier.
		if resolved.Tier != "" || mentionsDriver.MatchString(resolved.Title) {
			return ""
		}
		return fmt.Sprintf("the image %q", resolved.Title)
	}
	switch template, terms := class.Spec.Storage.Template, class.Spec.Storage.TemplateSelectorTerms; {
	case template == plainUbuntu:
		return "the plain Ubuntu image"
	case template == "" && len(terms) > 0 && lo.EveryBy(terms, selectsPlainImage):
		return "one of UpCloud's plain images"
	case template == "" && len(terms) == 0 && class.Spec.UKS() != nil:
		return "the UKS node image"
	default:
		return ""
	}
}

func selectsPlainImage(term v1alpha1.TemplateSelectorTerm) bool {
	return term.UUID == plainUbuntu || (publicTitle.MatchString(term.Title) && !mentionsDriver.MatchString(term.Title))
}

func mixesGPUPlansIn(pool *karpv1.NodePool, plans []*cloudprovider.InstanceType) bool {
	requirements := scheduling.NewRequirements()
	for _, use := range labelUses(pool) {
		// Skip requirements that lack their values. Karpenter core reads the first value of Gt and Lt without checking
		// for it, and a NodePool from a file has not been validated by the API server.
		if len(use.Values) > 0 || use.Operator == corev1.NodeSelectorOpExists || use.Operator == corev1.NodeSelectorOpDoesNotExist {
			requirements.Add(scheduling.NewRequirementWithFlexibility(use.Key, use.Operator, use.MinValues, use.Values...))
		}
	}
	if len(plans) == 0 {
		return mayAllowOrdinaryPlans(requirements) && mayAllowGPUPlans(requirements) && pool.Spec.Limits.ExceededBy(corev1.ResourceList{
			corev1.ResourceCPU:         *resource.NewQuantity(minGPUCores, resource.DecimalSI),
			corev1.ResourceMemory:      *resource.NewQuantity(minGPUMemoryMiB<<20, resource.BinarySI),
			v1alpha1.ResourceNVIDIAGPU: *resource.NewQuantity(1, resource.DecimalSI),
		}) == nil
	}
	allowed := lo.Filter(plans, func(plan *cloudprovider.InstanceType, _ int) bool {
		return plan.Requirements.Intersects(requirements) == nil && pool.Spec.Limits.ExceededBy(plan.Capacity) == nil
	})
	withGPU := lo.CountBy(allowed, func(plan *cloudprovider.InstanceType) bool {
		return lo.HasKey(plan.Capacity, v1alpha1.ResourceNVIDIAGPU)
	})
	return withGPU > 0 && withGPU < len(allowed)
}

// mayAllowGPUPlans is for when there is no catalogue. It compares the requirements with what all of UpCloud's GPU plans
// have in common.
func mayAllowGPUPlans(requirements scheduling.Requirements) bool {
	return mayNamePlan(requirements, true) && requirements.Intersects(scheduling.NewRequirements(
		scheduling.NewRequirement(v1alpha1.LabelInstanceFamily, corev1.NodeSelectorOpIn, gpuFamily),
		scheduling.NewRequirement(v1alpha1.LabelInstanceGPUModel, corev1.NodeSelectorOpExists),
		scheduling.NewRequirement(v1alpha1.LabelInstanceGPUCount, corev1.NodeSelectorOpGt, "0"),
		scheduling.NewRequirement(v1alpha1.LabelInstanceStorageSize, corev1.NodeSelectorOpIn, "0"),
		scheduling.NewRequirement(v1alpha1.LabelInstanceStorageTier, corev1.NodeSelectorOpDoesNotExist),
		scheduling.NewRequirement(v1alpha1.LabelInstanceCPU, corev1.NodeSelectorOpGt, strconv.Itoa(minGPUCores-1)),
		scheduling.NewRequirement(v1alpha1.LabelInstanceMemory, corev1.NodeSelectorOpGt, strconv.Itoa(minGPUMemoryMiB-1)),
	)) == nil
}

// mayAllowOrdinaryPlans reports whether the requirements may allow a plan without a GPU. That needs on-demand capacity,
// since only GPU plans are sold as spot.
func mayAllowOrdinaryPlans(requirements scheduling.Requirements) bool {
	otherFamily := scheduling.NewRequirement(v1alpha1.LabelInstanceFamily, corev1.NodeSelectorOpNotIn, gpuFamily)
	if !requirements.Get(otherFamily.Key).HasIntersection(otherFamily) {
		return false
	}
	return mayNamePlan(requirements, false) && requirements.Intersects(scheduling.NewRequirements(
		scheduling.NewRequirement(v1alpha1.LabelInstanceGPUModel, corev1.NodeSelectorOpDoesNotExist),
		scheduling.NewRequirement(v1alpha1.LabelInstanceGPUCount, corev1.NodeSelectorOpIn, "0"),
		scheduling.NewRequirement(karpv1.CapacityTypeLabelKey, corev1.NodeSelectorOpIn, karpv1.CapacityTypeOnDemand),
	)) == nil
}

func mayNamePlan(requirements scheduling.Requirements, gpu bool) bool {
	names := requirements.Get(corev1.LabelInstanceTypeStable)
	matches := func(name string) bool { return strings.HasPrefix(name, "GPU-") == gpu }
	return names.Operator() != corev1.NodeSelectorOpIn || slices.ContainsFunc(names.Values(), matches)
}
