package instancetype

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// Labels returns the well-known labels of a server. For a plan that is not in the catalogue, it gives what the name tells.
func (p *Pricer) Labels(planName, zone string) map[string]string {
	labels := map[string]string{
		corev1.LabelInstanceTypeStable: labelValue(planName),
		karpv1.CapacityTypeLabelKey:    capacityType(&upcloud.Plan{Name: planName}),
	}
	if plan, ok := p.plan(planName); ok {
		labels = planLabels(plan)
	}
	labels[corev1.LabelTopologyZone] = zone
	labels[corev1.LabelTopologyRegion] = zone
	return lo.OmitByValues(labels, []string{""})
}

// planLabels has every well-known key that depends on the plan alone. The value is empty where the key does not apply.
func planLabels(plan *upcloud.Plan) map[string]string {
	return map[string]string{
		corev1.LabelInstanceTypeStable:         plan.Name,
		corev1.LabelArchStable:                 karpv1.ArchitectureAmd64,
		corev1.LabelOSStable:                   string(corev1.Linux),
		corev1.LabelWindowsBuild:               "",
		karpv1.CapacityTypeLabelKey:            capacityType(plan),
		v1alpha1.LabelInstanceCPU:              strconv.Itoa(plan.Cores),
		v1alpha1.LabelInstanceMemory:           strconv.Itoa(plan.MemoryMiB),
		v1alpha1.LabelInstanceFamily:           labelValue(plan.Family()),
		v1alpha1.LabelInstanceStorageSize:      strconv.Itoa(plan.DiskGB),
		v1alpha1.LabelInstanceStorageTier:      labelValue(plan.DiskTier),
		v1alpha1.LabelInstanceGPUCount:         strconv.Itoa(plan.GPUs),
		v1alpha1.LabelInstanceGPUModel:         labelValue(plan.GPUModel),
		v1alpha1.LabelInstancePublicTrafficOut: strconv.Itoa(max(plan.PublicTrafficOut, 0)),
	}
}

func capacityType(plan *upcloud.Plan) string {
	if plan.Spot() {
		return karpv1.CapacityTypeSpot
	}
	return karpv1.CapacityTypeOnDemand
}

var illegalInLabel = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// labelValue turns "NVIDIA L40S" into "NVIDIA-L40S".
func labelValue(text string) string {
	text = illegalInLabel.ReplaceAllString(text, "-")
	return strings.Trim(text[:min(len(text), 63)], "._-")
}
