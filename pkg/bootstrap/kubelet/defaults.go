package kubelet

import (
	"maps"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// Defaults returns, in JSON, the values that settings of spec.kubelet.config have in a join mode when nothing sets them.
// A setting is left out where the distribution may choose another value than the kubelet's own.
func Defaults(mode v1alpha1.Mode) map[string]string {
	defaults := map[string]string{
		"cgroupsPerQOS": "true", "configMapAndSecretChangeDetectionStrategy": `"Watch"`,
		"containerLogMaxFiles": "5", "containerLogMaxSize": `"10Mi"`, "containerLogMaxWorkers": "1", "containerLogMonitorInterval": `"10s"`,
		"cpuCFSQuotaPeriod": `"100ms"`, "cpuManagerPolicy": `"none"`, "cpuManagerReconcilePeriod": `"10s"`,
		"enableContentionProfiling": "false", "enableControllerAttachDetach": "true", "enableDebugFlagsHandler": "true",
		"enableDebuggingHandlers": "true", "enableProfilingHandler": "true", "enableServer": "true", "enableSystemLogHandler": "true",
		"enableSystemLogQuery": "false", "enforceNodeAllocatable": `["pods"]`, "eventBurst": "100", "eventRecordQPS": "50",
		"evictionPressureTransitionPeriod": `"5m"`, "fileCheckFrequency": `"20s"`, "hairpinMode": `"promiscuous-bridge"`,
		"healthzPort": "10248", "httpCheckFrequency": `"20s"`, "imageMaximumGCAge": `"0s"`, "imageMinimumGCAge": `"2m"`,
		"kernelMemcgNotification": "false", "kubeAPIBurst": "100", "kubeAPIQPS": "50", "localStorageCapacityIsolation": "true",
		"makeIPTablesUtilChains": "true", "maxOpenFiles": "1000000", "memoryManagerPolicy": `"None"`, "nodeLeaseDurationSeconds": "40",
		"nodeStatusMaxImages": "50", "nodeStatusReportFrequency": `"5m"`, "nodeStatusUpdateFrequency": `"10s"`, "podPidsLimit": "-1",
		"port": "10250", "readOnlyPort": "0", "registryBurst": "10", "registryPullQPS": "5", "runtimeRequestTimeout": `"2m"`,
		"serverTLSBootstrap": "false", "syncFrequency": `"1m"`,
		"topologyManagerPolicy": `"none"`, "topologyManagerScope": `"container"`, "volumeStatsAggPeriod": `"1m"`,
		"address": `"0.0.0.0"`, "contentType": `"application/vnd.kubernetes.protobuf"`, "healthzBindAddress": `"127.0.0.1"`,
		"iptablesDropBit": "15", "iptablesMasqueradeBit": "14", "memorySwap": `{"swapBehavior":"NoSwap"}`, "memoryThrottlingFactor": "0.9",
		"mergeDefaultEvictionSettings": "false", "podLogsDir": `"/var/log/pods"`, "registerNode": "true", "runOnce": "false",
		"singleProcessOOMKill": "false", "userNamespaces": `{"idsPerPod":65536}`,
	}
	if mode != v1alpha1.ModeTalos {
		maps.Copy(defaults, map[string]string{
			"oomScoreAdj": "-999", "seccompDefault": "false", "shutdownGracePeriod": `"0s"`, "shutdownGracePeriodCriticalPods": `"0s"`,
			"streamingConnectionIdleTimeout": `"4h"`, "logging": `{"format":"text"}`,
		})
	}
	if mode == v1alpha1.ModeUKS || mode == v1alpha1.ModeKubeadm {
		maps.Copy(defaults, map[string]string{
			"failSwapOn": "true", "protectKernelDefaults": "false", "rotateCertificates": "true", "serializeImagePulls": "true",
			"staticPodPath": `"/etc/kubernetes/manifests"`, "volumePluginDir": `"/usr/libexec/kubernetes/kubelet-plugins/volume/exec/"`,
		})
	}
	return defaults
}
