package kubelet_test

import (
	"encoding/json"
	"reflect"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/sizelimit"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap/kubelet"
)

// specOf takes the fields of spec.kubelet in YAML's flow style.
func specOf(fields string) v1alpha1.Kubelet {
	GinkgoHelper()
	var spec v1alpha1.Kubelet
	Expect(yaml.UnmarshalStrict([]byte("{"+fields+"}"), &spec)).To(Succeed())
	return spec
}

func resolved(fields string) kubelet.Config {
	GinkgoHelper()
	Expect(kubelet.Validate(specOf(fields))).To(Succeed())
	return kubelet.Resolve(specOf(fields), 4, 8192)
}

var _ = Describe("The kubelet's config", func() {
	DescribeTable("passes the other settings on", func(fields, extra string) {
		Expect(json.Marshal(resolved(fields).Extra)).To(MatchJSON(extra))
	},
		Entry("none", "", "null"),
		Entry("an empty config", "config: {}", "null"),
		Entry("both image thresholds for one", "imageGCHighThresholdPercent: 90", `{"imageGCHighThresholdPercent": 90, "imageGCLowThresholdPercent": 80}`),
		Entry("a threshold of 0", "imageGCLowThresholdPercent: 0, config: {imageGCHighThresholdPercent: 1}", `{"imageGCHighThresholdPercent": 1, "imageGCLowThresholdPercent": 0}`),
		Entry("a shutdown period, with no inherited part that could exceed it", "config: {shutdownGracePeriod: 5s}",
			`{"shutdownGracePeriod": "5s", "shutdownGracePeriodCriticalPods": "0s", "shutdownGracePeriodByPodPriority": []}`),
		Entry("a shutdown period and its own part", "config: {shutdownGracePeriod: 45s, shutdownGracePeriodCriticalPods: 15s}",
			`{"shutdownGracePeriod": "45s", "shutdownGracePeriodCriticalPods": "15s", "shutdownGracePeriodByPodPriority": []}`),
		Entry("shutdown by priority, with no inherited period", "config: {shutdownGracePeriodByPodPriority: [{priority: 0}]}",
			`{"shutdownGracePeriod": "0s", "shutdownGracePeriodCriticalPods": "0s", "shutdownGracePeriodByPodPriority": [{"priority": 0}]}`),
		Entry("no priorities, which leave an inherited period alone", "config: {shutdownGracePeriodByPodPriority: []}", `{"shutdownGracePeriodByPodPriority": []}`),
		Entry("parallel pulls, which an inherited setting could forbid", "config: {maxParallelImagePulls: 5}", `{"maxParallelImagePulls": 5, "serializeImagePulls": false}`),
		Entry("one pull at a time", "config: {maxParallelImagePulls: 1}", `{"maxParallelImagePulls": 1}`),
		Entry("zeros and large numbers as they are", `config: {registryPullQPS: 0, failSwapOn: false, resolvConf: "", maxOpenFiles: 9007199254740993, podPidsLimit: -1}`,
			`{"registryPullQPS": 0, "failSwapOn": false, "resolvConf": "", "maxOpenFiles": 9007199254740993, "podPidsLimit": -1}`),
		Entry("a pasted file, without its header and its empty keys",
			"config: {apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration, maxPods: 0, providerID: null, logging: {format: null, flushFrequency: 0, options: {json: {infoBufferSize: '0'}}}}",
			`{"logging": {"flushFrequency": 0, "options": {"json": {"infoBufferSize": "0"}}}}`),
		Entry("a static CPU policy, on the default reservation", "config: {cpuManagerPolicy: static}", `{"cpuManagerPolicy": "static"}`),
		Entry("a static memory policy that adds up", "kubeReserved: {memory: 924Mi}, config: {memoryManagerPolicy: Static, reservedMemory: [{numaNode: 0, limits: {memory: 1Gi}}]}",
			`{"memoryManagerPolicy": "Static", "reservedMemory": [{"numaNode": 0, "limits": {"memory": "1Gi"}}]}`),
	)

	It("gives the same node for every field, whether it is set there or in config", func() {
		const fields = `maxPods: 50, podsPerCore: 10, systemReserved: {cpu: 100m}, kubeReserved: {memory: 1Gi}, evictionHard: {memory.available: 5%},
			evictionSoft: {memory.available: 1Gi}, evictionSoftGracePeriod: {memory.available: 1m}, evictionMaxPodGracePeriod: 30, clusterDNS: [10.0.0.10],
			cpuCFSQuota: false, imageGCHighThresholdPercent: 70, imageGCLowThresholdPercent: 60`
		for field := range reflect.TypeFor[v1alpha1.Kubelet]().Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			Expect(fields + " config:").To(ContainSubstring(name + ":"))
		}
		config := resolved("config: {" + fields + "}")
		Expect(config).To(Equal(resolved(fields)))
		Expect(config.MaxPods).To(BeEquivalentTo(40))
		Expect(config.Extra).To(HaveLen(2))
	})

	DescribeTable("reaches the scheduler", func(fields, memory, disk string) {
		config := resolved(fields)
		total := config.Overhead(corev1.ResourceList{"memory": resource.MustParse("8Gi"), "ephemeral-storage": resource.MustParse("40Gi")}).Total()
		Expect([]string{total.Memory().String(), total.StorageEphemeral().String()}).To(Equal([]string{memory, disk}))
		Expect(config.Extra).To(BeEmpty())
	},
		Entry("with keys from both places", "kubeReserved: {memory: 1Gi}, config: {kubeReserved: {ephemeral-storage: 2Gi}, evictionHard: {nodefs.available: 25%}}", "1124Mi", "12Gi"),
		Entry("with the default thresholds merged in", "config: {maxPods: 10, evictionHard: {nodefs.available: 1Gi}, mergeDefaultEvictionSettings: true}", "465Mi", "2Gi"),
		Entry("with them turned off", "config: {maxPods: 10, evictionHard: {nodefs.available: 1Gi}, mergeDefaultEvictionSettings: false}", "365Mi", "2Gi"),
	)

	It("leaves the class as it is", func() {
		spec := specOf("kubeReserved: {cpu: 1m}, evictionHard: {pid.available: 1%}, config: {kubeReserved: {memory: 1Gi}, mergeDefaultEvictionSettings: false}")
		before := spec.DeepCopy()
		kubelet.Resolve(spec, 1, 1024)
		Expect(&spec).To(Equal(before))
	})

	DescribeTable("names a setting that is given twice", func(setting, name string) {
		Expect(kubelet.Validate(specOf(setting + ", config: {" + setting + "}"))).To(MatchError("spec.kubelet." + name + " and spec.kubelet.config." + name + " are the same setting; keep one"))
	},
		Entry(nil, "maxPods: 20", "maxPods"),
		Entry(nil, "podsPerCore: 5", "podsPerCore"),
		Entry(nil, "cpuCFSQuota: false", "cpuCFSQuota"),
		Entry(nil, "clusterDNS: [10.0.0.10]", "clusterDNS"),
		Entry(nil, "kubeReserved: {memory: 1Gi}", "kubeReserved[memory]"),
	)

	DescribeTable("needs the high image threshold above the low one", func(fields, why string) {
		Expect(kubelet.Validate(specOf(fields))).To(MatchError(ContainSubstring(why)))
	},
		Entry(nil, "imageGCHighThresholdPercent: 80", "(80) must be above imageGCLowThresholdPercent (80)"),
		Entry(nil, "imageGCLowThresholdPercent: 90", "(85) must be above imageGCLowThresholdPercent (90)"),
		Entry(nil, "imageGCHighThresholdPercent: 90, config: {imageGCLowThresholdPercent: 95}", "(90) must be above imageGCLowThresholdPercent (95)"),
		Entry(nil, "imageGCHighThresholdPercent: 101", "from 0 to 100"),
	)

	DescribeTable("refuses, with the key and the fix", func(settings, why string) {
		spec := specOf("config: {" + settings + "}")
		Expect(kubelet.Validate(spec)).To(MatchError(MatchRegexp(`^spec\.kubelet\.config\.` + why)))
		config := kubelet.Resolve(spec, 1, 1024)
		Expect(config.Overhead(nil).KubeReserved).To(HaveKey(corev1.ResourceEphemeralStorage))
		Expect(config.Extra).NotTo(Or(HaveKey("providerID"), HaveKey("reservedSystemCPUs"), HaveKey("maxPods"), HaveKey("kubeReserved")))
	},
		Entry(nil, "registryPullQps: 5", "registryPullQps is not.*did you mean registryPullQPS"),
		Entry(nil, "max-pods: 5", "max-pods is not.*did you mean maxPods"),
		Entry(nil, "shutdownGracePeroid: 5s", "shutdownGracePeroid is not.*did you mean shutdownGracePeriod\\?"),
		Entry(nil, "nodeLabels: {}", "nodeLabels is not.*remove it"),
		Entry(nil, "logging: {verbosty: 2}", "logging.verbosty is not.*did you mean verbosity"),
		Entry(nil, "registryPullQPS: '5'", "registryPullQPS must be a whole number"),
		Entry(nil, "maxPods: 99999999999", "maxPods must be a whole number that fits int32"),
		Entry(nil, "maxPods: 1.5", "maxPods must be a whole number"),
		Entry(nil, "shutdownGracePeriod: 30", "shutdownGracePeriod must be a duration with a unit"),
		Entry(nil, "featureGates: {A: 'true'}", `featureGates\[A\] must be true or false`),
		Entry(nil, "featureGates: A=true", "featureGates must be a mapping"),
		Entry(nil, "allowedUnsafeSysctls: net.*", "allowedUnsafeSysctls must be a list"),
		Entry(nil, "allowedUnsafeSysctls: [null]", `allowedUnsafeSysctls\[0\] must be a string`),
		Entry(nil, "kubeReserved: {cpu: 1}", `kubeReserved\[cpu\] must be a string; put it in quotes`),
		Entry(nil, "maxPods: -1", "maxPods must not be negative"),
		Entry(nil, "syncFrequency: -1s", "syncFrequency must not be negative"),
		Entry(nil, "providerID: x", "providerID cannot be set"),
		Entry(nil, "registerWithTaints: []", "registerWithTaints cannot be set.*NodePool"),
		Entry(nil, "authentication: {x509: {clientCAFile: /ca}}", "authentication cannot be set"),
		Entry(nil, "reservedSystemCPUs: 0-1", "reservedSystemCPUs cannot be set.*spec.kubelet.systemReserved.cpu"),
		Entry(nil, "localStorageCapacityIsolation: false", "localStorageCapacityIsolation cannot be false"),
		Entry(nil, "healthzPort: 0", "healthzPort must be 10248"),
		Entry(nil, "kind: Pod", "kind must be KubeletConfiguration"),
		Entry(nil, "kubeReserved: {memory: 1GB}", `kubeReserved\[memory\]: "1GB" is not a quantity`),
		Entry(nil, "systemReserved: {gpu: '1'}", `systemReserved\[gpu\] is unknown`),
		Entry(nil, "evictionHard: {memory: 1Gi}", `evictionHard\[memory\] is unknown`),
		Entry(nil, "evictionHard: {memory.available: '0'}", `evictionHard\[memory.available\]: .*write 0%`),
		Entry(nil, "evictionSoft: {memory.available: 1Gi}", "evictionSoft.*needs an entry in evictionSoftGracePeriod"),
		Entry(nil, "clusterDNS: [dns]", `clusterDNS\[0\]`),
		Entry(nil, "kubeReserved: {cpu: '1e-999999999'}", `kubeReserved\[cpu\]: .*not a quantity`),
		Entry(nil, "containerLogMaxSize: '1e-999999999'", "containerLogMaxSize: .*not a quantity"),
		Entry(nil, "reservedMemory: [{limits: {memory: ' 1e-999999999'}}]", `reservedMemory\[0\].limits\[memory\]: .*not a quantity`),
		Entry(nil, "logging: {options: {text: {infoBufferSize: '1e-999999999'}}}", "logging.options.text.infoBufferSize: .*not a quantity"),
		Entry(nil, "shutdownGracePeriodCriticalPods: 10s", "shutdownGracePeriodCriticalPods.*raise shutdownGracePeriod"),
		Entry(nil, "shutdownGracePeriod: 1m, shutdownGracePeriodByPodPriority: [{priority: -1}]", "shutdownGracePeriodByPodPriority.*keep one"),
		Entry(nil, "serializeImagePulls: true, maxParallelImagePulls: 2", "maxParallelImagePulls above 1 needs"),
		Entry(nil, "imageMaximumGCAge: 1m", "imageMaximumGCAge must be above"),
		Entry(nil, "containerLogMaxFiles: 1", "containerLogMaxFiles must be from 2"),
		Entry(nil, "enforceNodeAllocatable: [pods, kube-reserved]", "enforceNodeAllocatable.*needs kubeReservedCgroup"),
		Entry(nil, "cgroupsPerQOS: false", "cgroupsPerQOS: false needs"),
		Entry(nil, "tlsCipherSuites: [AES]", "tlsCipherSuites: .*AES"),
		Entry(nil, "cpuManagerPolicy: Static", "cpuManagerPolicy must be none or static"),
		Entry(nil, "cpuManagerPolicy: static, kubeReserved: {cpu: '0'}", "cpuManagerPolicy: static needs reserved CPU"),
		Entry(nil, "memoryManagerPolicy: Static, reservedMemory: [{limits: {memory: 356Mi}}]", "memoryManagerPolicy.*set spec.kubelet.kubeReserved.memory"),
		Entry(nil, "memoryManagerPolicy: Static, kubeReserved: {memory: 1Gi}, evictionHard: {memory.available: 5%}", "memoryManagerPolicy.*as a quantity"),
		Entry(nil, "memoryManagerPolicy: Static, kubeReserved: {memory: 1Gi}", "memoryManagerPolicy.*add up to 1124Mi"),
	)

	DescribeTable("refuses what cannot be read", func(raw, why string) {
		spec := v1alpha1.Kubelet{Config: &runtime.RawExtension{Raw: []byte(raw)}}
		Expect(kubelet.Validate(spec)).To(MatchError(ContainSubstring(why)))
		Expect(kubelet.Resolve(spec, 1, 1024)).To(Equal(kubelet.Resolve(v1alpha1.Kubelet{}, 1, 1024)))
	},
		Entry("a list", "[]", "must be a mapping"),
		Entry("a number out of all range", `{"maxPods": 1e999999999}`, "must be a mapping"),
		Entry("too much", `{"resolvConf": "`+strings.Repeat("a", 16<<10)+`"}`, "over the limit"),
	)

	It("has a limit on its nesting", func() {
		class := &v1alpha1.UpCloudNodeClass{}
		class.Spec.Kubelet.Config = &runtime.RawExtension{Raw: []byte(strings.Repeat(`{"a":`, 5000) + "1" + strings.Repeat("}", 5000))}
		Expect(sizelimit.Class(class)).To(MatchError(ContainSubstring("levels of nesting")))
	})
})
