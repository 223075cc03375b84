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
	// The least that any of UpCloud's GPU plans has.
	leastGPUCores     = 8
	leastGPUMemoryMiB = 64 << 10

	plainUbuntu = "01000000-0000-4000-8000-000030240200"
)

var (
	mentionsDriver = regexp.MustCompile(`(?i)nvidia|cuda|gpu`)
	publicTitle    = regexp.MustCompile(`^(Ubuntu Server|Debian GNU/Linux|UpCloud K8s) `)
)

// gpuSpill finds a NodePool that allows both ordinary and GPU plans, but whose image has no NVIDIA driver. A NodePool
// with only GPU plans is not reported, as something in the cluster, such as NVIDIA's operator, may install the driver.
func gpuSpill(pool *karpv1.NodePool, class *v1alpha1.UpCloudNodeClass, plans []*cloudprovider.InstanceType) []Mistake {
	if class == nil || pool.Spec.Replicas != nil || slices.ContainsFunc(pool.Spec.Template.Spec.Taints, repelsGPUPods) {
		return nil
	}
	image := imageWithoutDriver(class)
	if image == "" || !mixesGPUPlansIn(pool, plans) {
		return nil
	}
	return []Mistake{{
		Reason: GPUDriverMissing,
		Cause: fmt.Sprintf("the pool allows GPU plans beside others, but NodeClass %s has %s, which is not known to have NVIDIA's driver, "+
			"so a pod that asks for a GPU may get a dear server that cannot run it", class.Name, image),
		Fix: fmt.Sprintf(`add the requirement {key: %s, operator: In, values: ["0"]}, and give GPU pods a pool whose image has the driver`, v1alpha1.LabelInstanceGPUCount),
	}}
}

func repelsGPUPods(taint corev1.Taint) bool {
	return taint.Effect != corev1.TaintEffectPreferNoSchedule && taint.Key != string(v1alpha1.ResourceNVIDIAGPU)
}

// imageWithoutDriver names the class's image if it is one of UpCloud's plain ones. What a private template holds is unknown.
func imageWithoutDriver(class *v1alpha1.UpCloudNodeClass) string {
	storage, resolved := &class.Spec.Storage, class.Status.StorageTemplate
	switch {
	case strings.Contains(strings.ToLower(class.Spec.UserData), "nvidia"):
		return ""
	case resolved != nil:
		// Only a private template has a tier.
		return lo.Ternary(resolved.Tier == "" && !mentionsDriver.MatchString(resolved.Title), fmt.Sprintf("the image %q", resolved.Title), "")
	case storage.Template != "":
		return lo.Ternary(storage.Template == plainUbuntu, "the plain Ubuntu image", "")
	case len(storage.TemplateSelectorTerms) > 0:
		plain := lo.EveryBy(storage.TemplateSelectorTerms, func(term v1alpha1.TemplateSelectorTerm) bool {
			return term.UUID == plainUbuntu || publicTitle.MatchString(term.Title) && !mentionsDriver.MatchString(term.Title)
		})
		return lo.Ternary(plain, "one of UpCloud's plain images", "")
	default:
		return lo.Ternary(class.Spec.UKS() != nil, "the UKS node image", "")
	}
}

func mixesGPUPlansIn(pool *karpv1.NodePool, plans []*cloudprovider.InstanceType) bool {
	// Drop requirements that lack their values. Karpenter core reads the first value of Gt and Lt without checking for
	// it, and a NodePool from a file has not been validated by the API server.
	requirements := scheduling.NewNodeSelectorRequirementsWithMinValues(lo.FilterMap(labelUses(pool),
		func(use labelUse, _ int) (karpv1.NodeSelectorRequirementWithMinValues, bool) {
			return use.NodeSelectorRequirementWithMinValues, len(use.Values) > 0 || use.Operator == corev1.NodeSelectorOpExists || use.Operator == corev1.NodeSelectorOpDoesNotExist
		})...)
	if len(plans) == 0 {
		return mayAllowOrdinaryPlans(requirements) && mayAllowGPUPlans(requirements) && withinLimits(pool, corev1.ResourceList{
			corev1.ResourceCPU:         *resource.NewQuantity(leastGPUCores, resource.DecimalSI),
			corev1.ResourceMemory:      *resource.NewQuantity(leastGPUMemoryMiB<<20, resource.BinarySI),
			v1alpha1.ResourceNVIDIAGPU: *resource.NewQuantity(1, resource.DecimalSI),
		})
	}
	gpu, ordinary := lo.FilterReject(lo.Filter(plans, func(plan *cloudprovider.InstanceType, _ int) bool {
		return plan.Requirements.Intersects(requirements) == nil && withinLimits(pool, plan.Capacity)
	}), func(plan *cloudprovider.InstanceType, _ int) bool {
		return lo.HasKey(plan.Capacity, v1alpha1.ResourceNVIDIAGPU)
	})
	return len(gpu) > 0 && len(ordinary) > 0
}

func withinLimits(pool *karpv1.NodePool, capacity corev1.ResourceList) bool {
	return pool.Spec.Limits.ExceededBy(capacity) == nil
}

// mayAllowGPUPlans is for when there is no catalogue. It compares the requirements with what all of UpCloud's GPU plans
// have in common.
func mayAllowGPUPlans(requirements scheduling.Requirements) bool {
	reaches := func(key string, least int) bool {
		return requirements.Get(key).HasIntersection(scheduling.NewRequirement(key, corev1.NodeSelectorOpGt, strconv.Itoa(least-1)))
	}
	return requirements.Get(v1alpha1.LabelInstanceFamily).Has(gpuFamily) && mayNamePlan(requirements, true) &&
		requirements.Get(v1alpha1.LabelInstanceGPUModel).Operator() != corev1.NodeSelectorOpDoesNotExist &&
		requirements.Get(v1alpha1.LabelInstanceStorageSize).Has("0") && allowsAbsence(requirements, v1alpha1.LabelInstanceStorageTier) &&
		reaches(v1alpha1.LabelInstanceGPUCount, 1) && reaches(v1alpha1.LabelInstanceCPU, leastGPUCores) && reaches(v1alpha1.LabelInstanceMemory, leastGPUMemoryMiB)
}

// mayAllowOrdinaryPlans reports whether the requirements may allow a plan without a GPU. That needs on-demand capacity,
// since only GPU plans are sold as spot.
func mayAllowOrdinaryPlans(requirements scheduling.Requirements) bool {
	return requirements.Get(v1alpha1.LabelInstanceFamily).HasIntersection(scheduling.NewRequirement(v1alpha1.LabelInstanceFamily, corev1.NodeSelectorOpNotIn, gpuFamily)) &&
		mayNamePlan(requirements, false) && allowsAbsence(requirements, v1alpha1.LabelInstanceGPUModel) &&
		requirements.Get(v1alpha1.LabelInstanceGPUCount).Has("0") && requirements.Get(karpv1.CapacityTypeLabelKey).Has(karpv1.CapacityTypeOnDemand)
}

func mayNamePlan(requirements scheduling.Requirements, gpu bool) bool {
	names := requirements.Get(corev1.LabelInstanceTypeStable)
	return names.Operator() != corev1.NodeSelectorOpIn || slices.ContainsFunc(names.Values(), func(name string) bool { return strings.HasPrefix(name, "GPU-") == gpu })
}

func allowsAbsence(requirements scheduling.Requirements, key string) bool {
	return scheduling.NewRequirements(scheduling.NewRequirement(key, corev1.NodeSelectorOpDoesNotExist)).Intersects(requirements) == nil
}
