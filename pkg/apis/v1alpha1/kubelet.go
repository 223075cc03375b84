package v1alpha1

import (
	"fmt"
	"regexp"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
)

// The API server does not hold a number to the range of int32, and one class that cannot be decoded fails the list of
// all. So each number here has both bounds.

// Kubelet configures the kubelet, and so decides how much of a node pods may use.
//
// +kubebuilder:validation:XValidation:rule="!has(self.evictionSoft) || self.evictionSoft.all(k, has(self.evictionSoftGracePeriod) && k in self.evictionSoftGracePeriod)",message="each evictionSoft signal needs an entry in evictionSoftGracePeriod"
// +kubebuilder:validation:XValidation:rule="!has(self.evictionSoftGracePeriod) || self.evictionSoftGracePeriod.all(k, has(self.evictionSoft) && k in self.evictionSoft)",message="each evictionSoftGracePeriod signal needs an entry in evictionSoft"
// +kubebuilder:validation:XValidation:rule="(has(self.imageGCHighThresholdPercent) ? self.imageGCHighThresholdPercent : 85) > (has(self.imageGCLowThresholdPercent) ? self.imageGCLowThresholdPercent : 80)",message="imageGCHighThresholdPercent must be above imageGCLowThresholdPercent; set both, as the defaults are 85 and 80"
type Kubelet struct {
	// MaxPods is the most pods on a node. The default is 110.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	MaxPods *int32 `json:"maxPods,omitempty"`

	// PodsPerCore lowers maxPods on small plans. The default, 0, sets no such limit.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	PodsPerCore int32 `json:"podsPerCore,omitempty"`

	// SystemReserved is kept for the operating system. The default is nothing.
	// +optional
	SystemReserved Reservation `json:"systemReserved,omitempty"`

	// KubeReserved is kept for the kubelet and the container runtime. Each key overrides a default that scales with
	// the plan.
	// +optional
	KubeReserved Reservation `json:"kubeReserved,omitempty"`

	// EvictionHard are the levels at which pods are evicted at once. Each key overrides one of the kubelet's defaults,
	// such as 100Mi for memory.available.
	// +optional
	EvictionHard Thresholds `json:"evictionHard,omitempty"`

	// EvictionSoft are the levels at which pods are evicted after a grace period.
	// +optional
	EvictionSoft Thresholds `json:"evictionSoft,omitempty"`

	// EvictionSoftGracePeriod is how long each evictionSoft level must be crossed, such as 90s.
	// +kubebuilder:validation:MaxProperties=6
	// +optional
	EvictionSoftGracePeriod map[string]GracePeriod `json:"evictionSoftGracePeriod,omitempty"`

	// EvictionMaxPodGracePeriod is the most seconds that a pod gets to stop in a soft eviction.
	// +kubebuilder:validation:Minimum=-2147483648
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	EvictionMaxPodGracePeriod *int32 `json:"evictionMaxPodGracePeriod,omitempty"`

	// ClusterDNS are the addresses of the cluster's DNS service. With bootstrap the default is read from the cluster.
	// +listType=atomic
	// +optional
	ClusterDNS []string `json:"clusterDNS,omitempty"`

	// CPUCFSQuota enforces containers' CPU limits. The kubelet's default is true.
	// +optional
	CPUCFSQuota *bool `json:"cpuCFSQuota,omitempty"`

	// ImageGCHighThresholdPercent is the disk usage at which unused images are removed. The kubelet's default is 85.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	// +optional
	ImageGCHighThresholdPercent *int32 `json:"imageGCHighThresholdPercent,omitempty"`

	// ImageGCLowThresholdPercent is the disk usage down to which they are removed. The kubelet's default is 80.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	// +optional
	ImageGCLowThresholdPercent *int32 `json:"imageGCLowThresholdPercent,omitempty"`

	// Config holds any other fields of the kubelet's KubeletConfiguration, such as registryPullQPS.
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Config *runtime.RawExtension `json:"config,omitempty"`
}

// Reservation is an amount of each resource that pods may not use.
// +kubebuilder:validation:MaxProperties=4
// +kubebuilder:validation:XValidation:rule="self.all(k, k in ['cpu', 'memory', 'ephemeral-storage', 'pid'])",message="the keys are cpu, memory, ephemeral-storage and pid"
type Reservation map[string]Quantity

// Quantity is a Kubernetes quantity.
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:XValidation:rule="isQuantity(self) && !self.startsWith('-')",message="must be a quantity that is not negative, such as 100m, 512Mi or 1G (not 1GB)"
type Quantity string

// Thresholds is a level for each eviction signal.
// +kubebuilder:validation:MaxProperties=6
// +kubebuilder:validation:XValidation:rule="self.all(k, k in ['memory.available', 'nodefs.available', 'nodefs.inodesFree', 'imagefs.available', 'imagefs.inodesFree', 'pid.available'])",message="the signals are memory.available, nodefs.available, nodefs.inodesFree, imagefs.available, imagefs.inodesFree and pid.available"
type Thresholds map[string]Threshold

// Threshold is a quantity or a percentage.
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:XValidation:rule="self.matches('^(100([.]0+)?|[0-9]{1,2}([.][0-9]+)?)%$') || (isQuantity(self) && !self.startsWith('-'))",message="must be a percentage up to 100% or a quantity that is not negative, such as 5% or 500Mi (not 500MB)"
type Threshold string

// GracePeriod is a duration.
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$')",message="must be a duration with a unit, such as 90s or 1m30s"
type GracePeriod string

const DefaultMaxPods = 110

// The kubelet's own thresholds for removing unused images.
const (
	DefaultImageGCHighThresholdPercent = 85
	DefaultImageGCLowThresholdPercent  = 80
)

// DefaultEvictionHard returns the kubelet's own hard thresholds on Linux.
func DefaultEvictionHard() Thresholds {
	return Thresholds{
		"memory.available": "100Mi", "nodefs.available": "10%", "nodefs.inodesFree": "5%",
		"imagefs.available": "15%", "imagefs.inodesFree": "5%",
	}
}

// A huge exponent takes minutes to parse, so exponents have at most two digits.
var quantityPattern = regexp.MustCompile(`^\+?[0-9.]{1,24}([numkMGTPE]|[KMGTPE]i|[eE][+-]?[0-9]{1,2})?$`)

// ParseQuantity parses a quantity that is not negative and is small enough to count in thousandths.
func ParseQuantity(text string) (resource.Quantity, error) {
	if quantityPattern.MatchString(text) {
		if quantity, err := resource.ParseQuantity(text); err == nil && quantity.CmpInt64(1<<50) <= 0 {
			return quantity, nil
		}
	}
	return resource.Quantity{}, fmt.Errorf("%q is not a quantity from 0 to 1Pi, such as 100m, 512Mi or 1G", text)
}
