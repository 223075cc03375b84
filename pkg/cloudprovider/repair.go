package cloudprovider

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
)

// repairDrainTime bounds the drain of a node whose kubelet still works, so that a blocking pod cannot prevent its repair.
const repairDrainTime = 5 * time.Minute

// RepairPolicies covers the kubelet's Ready condition and the conditions of node-problem-detector's standard monitors.
// A node is rebooted for what a reboot may mend, and core replaces it if that does not help.
func (c *CloudProvider) RepairPolicies() []cloudprovider.RepairPolicy {
	policy := func(condition corev1.NodeConditionType, status corev1.ConditionStatus, action cloudprovider.DisruptionAction, drain time.Duration, priority int) cloudprovider.RepairPolicy {
		return cloudprovider.RepairPolicy{
			ConditionType: condition, ConditionStatus: status, ReasonRegex: ".*", Action: action,
			TolerationDuration: c.config.RepairToleration, TerminationGracePeriod: &drain, Priority: priority,
		}
	}
	// Core demands exactly one policy without a pattern.
	fallback := policy(corev1.NodeReady, corev1.ConditionFalse, cloudprovider.ReplaceNode, 0, 100)
	fallback.ReasonRegex = ""
	return []cloudprovider.RepairPolicy{
		fallback,
		policy(corev1.NodeReady, corev1.ConditionUnknown, cloudprovider.ReplaceNode, 0, 100),
		policy("ReadonlyFilesystem", corev1.ConditionTrue, cloudprovider.ReplaceNode, repairDrainTime, 50),
		policy("CorruptDockerOverlay2", corev1.ConditionTrue, cloudprovider.ReplaceNode, repairDrainTime, 50),
		policy("KernelDeadlock", corev1.ConditionTrue, cloudprovider.RebootNode, repairDrainTime, 50),
		policy("ContainerRuntimeUnhealthy", corev1.ConditionTrue, cloudprovider.RebootNode, repairDrainTime, 50),
		policy("KubeletUnhealthy", corev1.ConditionTrue, cloudprovider.RebootNode, repairDrainTime, 50),
		policy("FrequentKubeletRestart", corev1.ConditionTrue, cloudprovider.RebootNode, repairDrainTime, 10),
		policy("FrequentContainerdRestart", corev1.ConditionTrue, cloudprovider.RebootNode, repairDrainTime, 10),
	}
}
