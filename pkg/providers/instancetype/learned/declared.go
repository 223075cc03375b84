package learned

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap/kubelet"
)

// Declared is what a class says that its kubelets keep back on a plan. Shortfalls are measured from it.
func Declared(class *v1alpha1.UpCloudNodeClass, cores, memoryMiB int, capacity corev1.ResourceList) *cloudprovider.InstanceTypeOverhead {
	config := kubelet.Resolve(class.Spec.Kubelet, cores, memoryMiB)
	if class.Spec.Bootstrap == nil {
		return config.CautiousOverhead(capacity)
	}
	return config.Overhead(capacity)
}

// StaticPods is the room that RKE2's kube-proxy takes. It is no DaemonSet, so core would not count it, and would buy the
// same plan over and over for a pod that almost fits.
func StaticPods(class *v1alpha1.UpCloudNodeClass) corev1.ResourceList {
	if class == nil || class.Spec.Bootstrap == nil || class.Spec.Bootstrap.RKE2 == nil {
		return nil
	}
	return corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("250m"),
		corev1.ResourceMemory: resource.MustParse("128Mi"),
		corev1.ResourcePods:   resource.MustParse("1"),
	}
}
