package kubelet

import (
	"cmp"
	"errors"
	"math"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cliflag "k8s.io/component-base/cli/flag"
	kubeletv1 "k8s.io/kubelet/config/v1beta1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// The kubelet's own validation is in a module that cannot be imported. This file repeats its most common checks, except
// those that depend on the kubelet's version, such as feature gates.

const healthzPort = 10248

// checkSettings checks the values of a config whose types are right.
func checkSettings(c *kubeletv1.KubeletConfiguration) error {
	return errors.Join(checkJoin(c), checkRanges(c), checkChoices(c), checkImages(c), checkShutdown(c), checkCgroups(c), checkTLS(c))
}

// checkJoin finds values that a kubelet would take, but that would break the join or mislead the scheduler.
func checkJoin(c *kubeletv1.KubeletConfiguration) error {
	healthz, _ := netip.ParseAddr(cmp.Or(c.HealthzBindAddress, "127.0.0.1"))
	return errors.Join(
		refuseIf(lo.FromPtrOr(c.HealthzPort, healthzPort) != healthzPort,
			"healthzPort must be %d, where the join looks for the kubelet; remove it", healthzPort),
		refuseIf(healthz.String() != "127.0.0.1" && !healthz.IsUnspecified(),
			"healthzBindAddress must be 127.0.0.1, 0.0.0.0 or ::, so that the join finds the kubelet"),
		refuseIf(!lo.FromPtrOr(c.LocalStorageCapacityIsolation, true),
			"localStorageCapacityIsolation cannot be false, as nodes would lack the ephemeral-storage that the scheduler counts on; "+
				"remove it, and use spec.kubelet.evictionHard to relax eviction"),
	)
}

func checkRanges(c *kubeletv1.KubeletConfiguration) error {
	const idBlock = 65536
	within := func(name string, value *int32, least, most int32) error {
		return between(configPath+"."+name, value, least, most)
	}
	_, addressErr := netip.ParseAddr(cmp.Or(c.Address, "0.0.0.0"))
	_, sizeErr := v1alpha1.ParseQuantity(cmp.Or(c.ContainerLogMaxSize, "10Mi"))
	throttling := lo.FromPtrOr(c.MemoryThrottlingFactor, 1)
	ids := lo.FromPtrOr(lo.FromPtr(c.UserNamespaces).IDsPerPod, idBlock)
	outside := func(value *metav1.Duration, least, most time.Duration) bool {
		return value != nil && (value.Duration < least || value.Duration > most)
	}
	return errors.Join(
		within("port", &c.Port, 0, math.MaxUint16),
		within("readOnlyPort", &c.ReadOnlyPort, 0, math.MaxUint16),
		within("oomScoreAdj", c.OOMScoreAdj, -1000, 1000),
		within("iptablesDropBit", c.IPTablesDropBit, 0, 31),
		within("iptablesMasqueradeBit", c.IPTablesMasqueradeBit, 0, 31),
		within("nodeStatusMaxImages", c.NodeStatusMaxImages, -1, math.MaxInt32),
		within("maxParallelImagePulls", c.MaxParallelImagePulls, 1, math.MaxInt32),
		within("containerLogMaxFiles", c.ContainerLogMaxFiles, 2, math.MaxInt32),
		within("containerLogMaxWorkers", c.ContainerLogMaxWorkers, 1, math.MaxInt32),
		within("tracing.samplingRatePerMillion", lo.FromPtr(c.Tracing).SamplingRatePerMillion, 0, 1_000_000),
		at(configPath+".containerLogMaxSize", sizeErr),
		checkKeys("evictionMinimumReclaim", c.EvictionMinimumReclaim, signals),
		checkEach(configPath+".evictionMinimumReclaim", c.EvictionMinimumReclaim, checkThreshold),
		refuseIf(addressErr != nil, "address must be an IP address"),
		refuseIf(c.PodLogsDir != "" && !strings.HasPrefix(c.PodLogsDir, "/"), "podLogsDir must be an absolute path"),
		refuseIf(throttling == 0 || throttling > 1, "memoryThrottlingFactor must be above 0 and at most 1"),
		refuseIf(ids == 0 || ids%idBlock != 0 || ids > math.MaxUint32,
			"userNamespaces.idsPerPod must be a multiple of %d, above 0 and below 2^32", idBlock),
		refuseIf(outside(c.CPUCFSQuotaPeriod, time.Millisecond, time.Second), "cpuCFSQuotaPeriod must be from 1ms to 1s"),
		refuseIf(outside(c.CrashLoopBackOff.MaxContainerRestartPeriod, time.Second, 5*time.Minute),
			"crashLoopBackOff.maxContainerRestartPeriod must be from 1s to 5m"),
		refuseIf(outside(c.ContainerLogMonitorInterval, 3*time.Second, math.MaxInt64), "containerLogMonitorInterval must be at least 3s"),
	)
}

func checkChoices(c *kubeletv1.KubeletConfiguration) error {
	return errors.Join(
		oneOf("apiVersion", c.APIVersion, kubeletv1.SchemeGroupVersion.String()),
		oneOf("kind", c.Kind, "KubeletConfiguration"),
		oneOf("authorization.mode", c.Authorization.Mode, "Webhook", "AlwaysAllow"),
		oneOf("cpuManagerPolicy", c.CPUManagerPolicy, "none", "static"),
		oneOf("memoryManagerPolicy", c.MemoryManagerPolicy, "None", "Static"),
		oneOf("topologyManagerPolicy", c.TopologyManagerPolicy, "none", "best-effort", "restricted", "single-numa-node"),
		oneOf("topologyManagerScope", c.TopologyManagerScope, "container", "pod"),
		oneOf("hairpinMode", c.HairpinMode, "promiscuous-bridge", "hairpin-veth", "none"),
		oneOf("memorySwap.swapBehavior", c.MemorySwap.SwapBehavior, "NoSwap", "LimitedSwap"),
		oneOf("configMapAndSecretChangeDetectionStrategy", c.ConfigMapAndSecretChangeDetectionStrategy, "Watch", "Cache", "Get"),
		oneOf("logging.format", c.Logging.Format, "text", "json"),
	)
}

// oneOf also takes "", for which the kubelet has a default.
func oneOf[V ~string](name string, value V, choices ...string) error {
	return refuseIf(value != "" && !slices.Contains(choices, string(value)), "%s must be %s", name, strings.Join(choices, " or "))
}

func checkImages(c *kubeletv1.KubeletConfiguration) error {
	minAge, maxAge := cmp.Or(c.ImageMinimumGCAge.Duration, 2*time.Minute), c.ImageMaximumGCAge.Duration
	return errors.Join(
		refuseIf(maxAge > 0 && maxAge <= minAge, "imageMaximumGCAge must be above imageMinimumGCAge (%s)", minAge),
		refuseIf(lo.FromPtr(c.SerializeImagePulls) && lo.FromPtr(c.MaxParallelImagePulls) > 1,
			"maxParallelImagePulls above 1 needs serializeImagePulls: false"),
	)
}

func checkShutdown(c *kubeletv1.KubeletConfiguration) error {
	whole, critical := c.ShutdownGracePeriod.Duration, c.ShutdownGracePeriodCriticalPods.Duration
	return errors.Join(
		refuseIf(critical > whole,
			"shutdownGracePeriodCriticalPods (%s) is a part of shutdownGracePeriod (%s); raise shutdownGracePeriod", critical, whole),
		refuseIf(whole > 0 && whole < time.Second, "shutdownGracePeriod must be 0s or at least 1s"),
		refuseIf(critical > 0 && critical < time.Second, "shutdownGracePeriodCriticalPods must be 0s or at least 1s"),
		refuseIf(whole > 0 && len(c.ShutdownGracePeriodByPodPriority) > 0,
			"shutdownGracePeriodByPodPriority and shutdownGracePeriod exclude each other; keep one"),
	)
}

func checkCgroups(c *kubeletv1.KubeletConfiguration) error {
	const name = "enforceNodeAllocatable"
	enforced := c.EnforceNodeAllocatable
	errs := []error{
		refuseIf(c.SystemCgroups != "" && c.CgroupRoot == "", "systemCgroups needs cgroupRoot"),
		refuseIf(slices.Contains(enforced, "none") && len(enforced) > 1, "%s cannot have none beside other entries", name),
		// Left out, it defaults to pods.
		refuseIf(!lo.FromPtrOr(c.CgroupsPerQOS, true) && (enforced == nil || len(enforced) > 0), "cgroupsPerQOS: false needs %s: []", name),
	}
	for _, entry := range enforced {
		errs = append(errs,
			oneOf(name, entry, "pods", "none", "system-reserved", "kube-reserved",
				"system-reserved-compressible", "kube-reserved-compressible"),
			refuseIf(strings.HasPrefix(entry, "system-reserved") && c.SystemReservedCgroup == "",
				"%s: %s needs systemReservedCgroup", name, entry),
			refuseIf(strings.HasPrefix(entry, "kube-reserved") && c.KubeReservedCgroup == "",
				"%s: %s needs kubeReservedCgroup", name, entry),
		)
	}
	return errors.Join(errs...)
}

func checkTLS(c *kubeletv1.KubeletConfiguration) error {
	_, cipherErr := cliflag.TLSCipherSuites(c.TLSCipherSuites)
	rotates, gated := c.FeatureGates["RotateKubeletServerCertificate"]
	return errors.Join(
		at(configPath+".tlsCipherSuites", cipherErr),
		oneOf("tlsMinVersion", c.TLSMinVersion, cliflag.TLSPossibleVersions()...),
		refuseIf((c.TLSCertFile == "") != (c.TLSPrivateKeyFile == ""), "tlsCertFile and tlsPrivateKeyFile need each other; set both"),
		refuseIf(c.ServerTLSBootstrap && gated && !rotates,
			"serverTLSBootstrap needs the feature gate RotateKubeletServerCertificate; do not turn it off"),
	)
}

// checkManagers finds a static policy whose reservation would not suit every plan.
func checkManagers(c *kubeletv1.KubeletConfiguration, folded *v1alpha1.Kubelet) error {
	// No plan has a smaller default reservation than this one.
	smallest := Resolve(*folded, 1, 1024)
	overhead := smallest.Overhead(nil).Total()
	static := c.CPUManagerPolicy == "static"
	errs := []error{
		refuseIf(static && overhead.Cpu().IsZero(),
			"cpuManagerPolicy: static needs reserved CPU; set spec.kubelet.kubeReserved.cpu above 0"),
		refuseIf(!static && len(c.CPUManagerPolicyOptions) > 0, "cpuManagerPolicyOptions needs cpuManagerPolicy: static"),
	}
	var reserved resource.Quantity
	for i, node := range c.ReservedMemory {
		_, hasMemory := node.Limits[corev1.ResourceMemory]
		errs = append(errs, refuseIf(len(node.Limits) != 1 || !hasMemory || node.Limits.Memory().IsZero(),
			"reservedMemory[%d].limits must have memory above 0, and nothing else", i))
		reserved.Add(*node.Limits.Memory())
	}
	repeated := lo.FindDuplicatesBy(c.ReservedMemory, func(node kubeletv1.MemoryReservation) int32 { return node.NumaNode })
	errs = append(errs, refuseIf(len(repeated) > 0, "reservedMemory has a numaNode twice; keep one"))
	switch {
	case c.MemoryManagerPolicy != kubeletv1.StaticMemoryManagerPolicy:
	case folded.KubeReserved["memory"] == "" || growsWithPlan(smallest.EvictionHard[signalMemory]):
		errs = append(errs, refuseIf(true, "memoryManagerPolicy: Static needs a reservedMemory that suits every plan; "+
			"set spec.kubelet.kubeReserved.memory, and give evictionHard[memory.available] as a quantity"))
	default:
		errs = append(errs, refuseIf(reserved.IsZero() || reserved.Cmp(*overhead.Memory()) != 0,
			"memoryManagerPolicy: Static needs reservedMemory to add up to %s, the memory in kubeReserved, systemReserved and evictionHard",
			overhead.Memory()))
	}
	return errors.Join(errs...)
}

func growsWithPlan(threshold v1alpha1.Threshold) bool {
	small, _ := thresholdOf(threshold, 0)
	large, _ := thresholdOf(threshold, 1<<40)
	return !small.Equal(large)
}
