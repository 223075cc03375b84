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
	notReady := cloudprovider.RepairPolicy{
		ConditionType: corev1.NodeReady, ConditionStatus: corev1.ConditionFalse, Action: cloudprovider.ReplaceNode, Priority: 100,
		TolerationDuration: c.config.RepairToleration, TerminationGracePeriod: new(time.Duration(0)),
	}
	// Core demands exactly one policy without a ReasonRegex, which is notReady.
	unknown := notReady
	unknown.ConditionStatus = corev1.ConditionUnknown
	unknown.ReasonRegex = ".*"
	problem := func(condition corev1.NodeConditionType, action cloudprovider.DisruptionAction, priority int) cloudprovider.RepairPolicy {
		return cloudprovider.RepairPolicy{
			ConditionType: condition, ConditionStatus: corev1.ConditionTrue, ReasonRegex: ".*", Action: action, Priority: priority,
			TolerationDuration: c.config.RepairToleration, TerminationGracePeriod: new(repairDrainTime),
		}
	}
	return []cloudprovider.RepairPolicy{
		notReady,
		unknown,
		problem("ReadonlyFilesystem", cloudprovider.ReplaceNode, 50),
		problem("CorruptDockerOverlay2", cloudprovider.ReplaceNode, 50),
		problem("KernelDeadlock", cloudprovider.RebootNode, 50),
		problem("ContainerRuntimeUnhealthy", cloudprovider.RebootNode, 50),
		problem("KubeletUnhealthy", cloudprovider.RebootNode, 50),
		problem("FrequentKubeletRestart", cloudprovider.RebootNode, 10),
		problem("FrequentContainerdRestart", cloudprovider.RebootNode, 10),
	}
}
