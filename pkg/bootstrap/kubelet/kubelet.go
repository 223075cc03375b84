// Package kubelet works out a node's reservations, eviction thresholds and pod limit. The scheduler's overhead and the
// kubelet's configuration both come from the result, so they cannot disagree.
package kubelet

import (
	"encoding/json"
	"fmt"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

const (
	signalMemory = "memory.available"
	signalDisk   = "nodefs.available"
)

// Config is a node's kubelet settings, with the field names of KubeletConfiguration.
type Config struct {
	MaxPods                   int32                           `json:"maxPods"`
	KubeReserved              v1alpha1.Reservation            `json:"kubeReserved"`
	SystemReserved            v1alpha1.Reservation            `json:"systemReserved,omitempty"`
	EvictionHard              v1alpha1.Thresholds             `json:"evictionHard"`
	EvictionSoft              v1alpha1.Thresholds             `json:"evictionSoft,omitempty"`
	EvictionSoftGracePeriod   map[string]v1alpha1.GracePeriod `json:"evictionSoftGracePeriod,omitempty"`
	EvictionMaxPodGracePeriod *int32                          `json:"evictionMaxPodGracePeriod,omitempty"`
	ClusterDNS                []string                        `json:"clusterDNS,omitempty"`
	CPUCFSQuota               *bool                           `json:"cpuCFSQuota,omitempty"`
	// Extra holds the other settings, by their names in KubeletConfiguration. It has none of the names above.
	Extra map[string]json.RawMessage `json:"-"`
}

// Resolve applies the defaults for a plan of the given size. It takes each setting from its field or else from spec.Config.
func Resolve(spec v1alpha1.Kubelet, cores, memoryMiB int) Config {
	spec, rest, _ := spec.Fold() // Validate reports the error
	pods := int64(lo.FromPtrOr(spec.MaxPods, v1alpha1.DefaultMaxPods))
	if spec.PodsPerCore > 0 {
		pods = min(pods, int64(spec.PodsPerCore)*int64(cores))
	}
	return Config{
		MaxPods:        int32(pods), //nolint:gosec // at most MaxPods, an int32
		KubeReserved:   lo.Assign(defaultReservation(cores, memoryMiB, pods), spec.KubeReserved),
		SystemReserved: spec.SystemReserved,
		// A kubelet that is given one hard threshold drops its defaults for the others, so all are spelt out.
		EvictionHard:              lo.Assign(v1alpha1.DefaultEvictionHard(), spec.EvictionHard),
		EvictionSoft:              spec.EvictionSoft,
		EvictionSoftGracePeriod:   spec.EvictionSoftGracePeriod,
		EvictionMaxPodGracePeriod: spec.EvictionMaxPodGracePeriod,
		ClusterDNS:                spec.ClusterDNS,
		CPUCFSQuota:               spec.CPUCFSQuota,
		Extra:                     extraOf(&spec, rest),
	}
}

func extraOf(folded *v1alpha1.Kubelet, rest map[string]json.RawMessage) map[string]json.RawMessage {
	extra := lo.OmitBy(rest, func(name string, _ json.RawMessage) bool { return lo.HasKey(refused, name) })
	// Both thresholds are set, since one alone could conflict with the other's value in the cluster's kubelet
	// configuration.
	if folded.ImageGCHighThresholdPercent != nil || folded.ImageGCLowThresholdPercent != nil {
		high, low := imageGCThresholds(folded)
		extra["imageGCHighThresholdPercent"] = fmt.Append(nil, high)
		extra["imageGCLowThresholdPercent"] = fmt.Append(nil, low)
	}
	if len(extra) == 0 {
		return nil
	}
	return lo.Assign(impliedBy(extra), extra)
}

// impliedBy returns the kubelet's defaults for the settings that must agree with those given. A node could otherwise
// inherit others, as from Kubespray or Talos, and its kubelet would not start.
func impliedBy(given map[string]json.RawMessage) map[string]json.RawMessage {
	implied := map[string]json.RawMessage{}
	priorities, byPriority := given["shutdownGracePeriodByPodPriority"]
	if lo.HasKey(given, "shutdownGracePeriod") || (byPriority && string(priorities) != "[]") {
		implied["shutdownGracePeriod"] = []byte(`"0s"`)
		implied["shutdownGracePeriodCriticalPods"] = []byte(`"0s"`)
		implied["shutdownGracePeriodByPodPriority"] = []byte("[]")
	}
	if pulls, limited := given["maxParallelImagePulls"]; limited && string(pulls) != "1" {
		implied["serializeImagePulls"] = []byte("false")
	}
	return implied
}

func imageGCThresholds(folded *v1alpha1.Kubelet) (high, low int32) {
	return lo.FromPtrOr(folded.ImageGCHighThresholdPercent, v1alpha1.DefaultImageGCHighThresholdPercent),
		lo.FromPtrOr(folded.ImageGCLowThresholdPercent, v1alpha1.DefaultImageGCLowThresholdPercent)
}

// Overhead is what a kubelet with this configuration takes from capacity to get allocatable. Values that Validate
// refuses count as zero.
func (c *Config) Overhead(capacity corev1.ResourceList) *cloudprovider.InstanceTypeOverhead {
	memory, _ := thresholdOf(c.EvictionHard[signalMemory], capacity.Memory().Value())
	disk, _ := thresholdOf(c.EvictionHard[signalDisk], capacity.StorageEphemeral().Value())
	return &cloudprovider.InstanceTypeOverhead{
		KubeReserved:      resourcesOf(c.KubeReserved),
		SystemReserved:    resourcesOf(c.SystemReserved),
		EvictionThreshold: corev1.ResourceList{corev1.ResourceMemory: memory, corev1.ResourceEphemeralStorage: disk},
	}
}

// CautiousOverhead is Overhead for a kubelet that user data configures. It counts a soft memory threshold, if that is higher.
func (c *Config) CautiousOverhead(capacity corev1.ResourceList) *cloudprovider.InstanceTypeOverhead {
	overhead := c.Overhead(capacity)
	soft, _ := thresholdOf(c.EvictionSoft[signalMemory], capacity.Memory().Value())
	if soft.Cmp(*overhead.EvictionThreshold.Memory()) > 0 {
		overhead.EvictionThreshold[corev1.ResourceMemory] = soft
	}
	return overhead
}
