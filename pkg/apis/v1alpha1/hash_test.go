package v1alpha1_test

import (
	"reflect"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// hashOf takes fields of a spec in YAML's flow style.
func hashOf(fields string) string {
	GinkgoHelper()
	class := &v1alpha1.UpCloudNodeClass{}
	Expect(yaml.UnmarshalStrict([]byte("{"+fields+"}"), &class.Spec)).To(Succeed())
	return class.Hash()
}

var _ = Describe("The hash", func() {
	// A change here replaces every node of every user, unless HashVersion changes too.
	It("is pinned", func() {
		Expect(v1alpha1.HashVersion).To(Equal("v2"))
		Expect([]string{hashOf("storage: {template: t}"), hashOf(`storage: {template: t, size: 80, tier: maxiops, encrypted: true}, bootstrap: {kubeadm: {}},
			userData: u, userDataSecretRef: {name: s}, loginUser: {username: ops, sshKeys: [b, a]}, serverGroup: g, simpleBackup: "0400,dailies", timeZone: Europe/Helsinki,
			hostnamePrefix: p, network: {interfaces: [{type: private, network: net, sourceIPFiltering: false}, {type: public, ipFamilies: [IPv6, IPv4]}]},
			kubelet: {maxPods: 50, podsPerCore: 10, systemReserved: {cpu: 100m}, kubeReserved: {memory: 1Gi}, evictionHard: {memory.available: 5%},
			evictionSoft: {memory.available: 1Gi}, evictionSoftGracePeriod: {memory.available: 1m}, evictionMaxPodGracePeriod: 30, clusterDNS: [10.0.0.10], cpuCFSQuota: false}`),
		}).To(Equal([]string{"5a5e1988373dc0cdc641d18a", "5cf5343ef4e9f54294b322a9"}))
	})

	It("is pinned for the host's settings", func() {
		Expect(hashOf(`host: {sandboxImage: p, caCertificates: c, proxy: {url: u, noProxy: [b, a]},
			registryMirrors: [{registry: r, endpoints: [e]}]}`)).To(Equal("9588d32bb087d232f15859e3"))
	})

	neutral := []string{
		"zones: [fi-hel1]", "labels: {team: a}", "metadata: false", "firewall: true", "firewallRules: [{direction: in, action: drop}]", "usePaidHour: true",
		"network: {interfaces: [{type: public, ipFamilies: [IPv4], network: ignored}, {type: utility, sourceIPFiltering: true}]}",
		"storage: {encrypted: false}", "kubelet: {maxPods: 110, cpuCFSQuota: true, kubeReserved: {}}", `simpleBackup: "no"`, "loginUser: {username: root}",
		"packing: {mode: FewestNodes, split: true}", "storage: {maxSize: 500}", "openPorts: [443]",
		"requireUserDataSuccess: true", "firewallDelaySeconds: 120", "storage: {newestTemplate: {minimumAge: 24h}}", "gpu: {timeSlices: 1}", "host: {registryMirrors: []}",
		"host: {prePullImages: [app]}",
	}
	replacing := []string{
		"storage: {template: t}", "storage: {size: 20}", "storage: {tier: hdd}", "storage: {encrypted: true}", "bootstrap: {kubeadm: {}}", "userData: u",
		"userDataSecretRef: {name: s}", "loginUser: {sshKeys: [a]}", "network: {interfaces: [{type: utility}, {type: public}]}", "serverGroup: g",
		"simpleBackup: x", "timeZone: Europe/Helsinki", "hostnamePrefix: p", "kubelet: {maxPods: 0}", "kubelet: {evictionHard: {memory.available: 200Mi}}",
		"gpu: {timeSlices: 2}", "host: {sandboxImage: pause}", "host: {proxy: {url: u}}", "host: {caCertificates: c}", "host: {registryMirrors: [{registry: r, endpoints: [e]}]}",
		"kubelet: {imageGCHighThresholdPercent: 90}", "kubelet: {imageGCLowThresholdPercent: 50}", "kubelet: {config: {registryPullQPS: 20}}",
	}

	It("changes only when the node would differ, which is decided for every field", func() {
		for _, fields := range neutral {
			Expect(hashOf(fields)).To(Equal(hashOf("")), fields)
		}
		for _, fields := range replacing {
			Expect(hashOf(fields)).NotTo(Equal(hashOf("")), fields)
		}
		for field := range reflect.TypeFor[v1alpha1.UpCloudNodeClassSpec]().Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			Expect(append(neutral, replacing...)).To(ContainElement(HavePrefix(name + ":")))
		}
	})

	It("goes by the values in a kubelet config, and not by their order or spacing", func() {
		hash := func(config string) string {
			class := &v1alpha1.UpCloudNodeClass{}
			class.Spec.Kubelet.Config = &runtime.RawExtension{Raw: []byte(config)}
			return class.Hash()
		}
		plain := hash(`{"featureGates":{"A":true,"B":false},"registryBurst":20}`)
		Expect(hash(`{ "registryBurst": 20.0, "featureGates": { "B": false, "A": true } }`)).To(Equal(plain))
		Expect(hash(`{"featureGates":{"A":true,"B":true},"registryBurst":20}`)).NotTo(Equal(plain))
	})

	DescribeTable("does not tell apart", func(a, b string) { Expect(hashOf(a)).To(Equal(hashOf(b))) },
		Entry("the order of SSH keys", "loginUser: {sshKeys: [a, b]}", "loginUser: {sshKeys: [b, a]}"),
		Entry("the order of registries, or of hosts that bypass the proxy",
			"host: {registryMirrors: [{registry: a}, {registry: b}], proxy: {noProxy: [a, b]}}", "host: {registryMirrors: [{registry: b}, {registry: a}], proxy: {noProxy: [b, a]}}"),
		Entry("the images to pull", "host: {sandboxImage: p, prePullImages: [a, b]}", "host: {sandboxImage: p, prePullImages: [c]}"),
		Entry("the line ends of certificates", `host: {caCertificates: "a\r\nb"}`, `host: {caCertificates: "a\nb\n"}`),
		Entry("two spellings of a quantity", "kubelet: {kubeReserved: {memory: 1Gi}}", "kubelet: {kubeReserved: {memory: 1024Mi}}"),
		Entry("two spellings of a grace period", "kubelet: {evictionSoftGracePeriod: {pid.available: 90s}}", "kubelet: {evictionSoftGracePeriod: {pid.available: 1m30s}}"),
		Entry("a default threshold from none", "kubelet: {evictionHard: {memory.available: 102400Ki, nodefs.available: 10%}}", ""),
		Entry("default image thresholds from none", "kubelet: {imageGCHighThresholdPercent: 85, config: {imageGCLowThresholdPercent: 80}}", ""),
		Entry("an empty kubelet config from none", "kubelet: {config: {}}", ""),
		Entry("a kubelet config that sets nothing from none", "kubelet: {config: {kind: KubeletConfiguration, registryBurst: null, mergeDefaultEvictionSettings: true}}", ""),
		Entry("a kubelet setting in config from its field", "kubelet: {config: {maxPods: 50, kubeReserved: {memory: 1024Mi}}}", "kubelet: {maxPods: 50, kubeReserved: {memory: 1Gi}}"),
		Entry("two spellings of a duration in config", "kubelet: {config: {shutdownGracePeriod: 90s}}", "kubelet: {config: {shutdownGracePeriod: 1m30s}}"),
		Entry("a UKS class from one that pins its image", "bootstrap: {uks: {clusterID: c}}", "bootstrap: {uks: {clusterID: c}}, storage: {template: t}"),
		Entry("two join Secrets", "bootstrap: {rke2: {serverURL: u, tokenSecretRef: {name: a}}}", "bootstrap: {rke2: {serverURL: u, tokenSecretRef: {name: b}}}"),
	)
})
