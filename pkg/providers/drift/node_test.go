package drift_test

import (
	"cmp"
	"encoding/json"
	"reflect"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/drift"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const uks = "bootstrap: {uks: {clusterID: c}}, "

// launched returns a recorded node with 2 cores, 4 GB and a bundle of 50 GB. The fields of its spec are in YAML's flow style.
func launched(fields string, changes ...func(*drift.Node)) *drift.Node {
	GinkgoHelper()
	n := &drift.Node{Class: &v1alpha1.UpCloudNodeClass{}, Claim: &karpv1.NodeClaim{}}
	n.Shape.Plan, n.ClusterDNS = &upcloud.Plan{Name: "small", Cores: 2, MemoryMiB: 4096, DiskGB: 50, DiskTier: "maxiops"}, []string{"10.96.0.10"}
	n.Class.Status.Zones = []v1alpha1.ZoneStatus{{ID: "fi-hel1", Template: &v1alpha1.Template{UUID: "t"}}}
	n.Class.Status.UKS = &v1alpha1.UKSStatus{Zone: "fi-hel1"}
	n.Class.StatusConditions().SetTrue(v1alpha1.ConditionZonesReady)
	n.Claim.Labels = map[string]string{corev1.LabelTopologyZone: "fi-hel1", corev1.LabelInstanceTypeStable: "small", "team": "web"}
	n.Claim.Annotations = map[string]string{}
	for _, change := range changes {
		change(n)
	}
	record := edit(n, fields).Record()
	Expect(record).NotTo(BeNil())
	n.Claim.Annotations[v1alpha1.AnnotationLaunchedWith] = record.String()
	n.Claim.Annotations[v1alpha1.AnnotationUserDataHash] = n.Class.Status.UserDataHash
	n.Claim.Annotations[v1alpha1.AnnotationNodeFilter] = n.Class.NodeFilter().Annotation()
	return n
}

func edit(n *drift.Node, fields string) *drift.Node {
	GinkgoHelper()
	n.Class.Spec = v1alpha1.UpCloudNodeClassSpec{}
	Expect(yaml.UnmarshalStrict([]byte("{"+fields+"}"), &n.Class.Spec)).To(Succeed())
	storage := n.Class.Spec.Storage
	n.Shape.DiskGB, n.Shape.DiskTier = cmp.Or(storage.Size, n.Shape.Plan.DiskGB), cmp.Or(storage.Tier, n.Shape.Plan.DiskTier)
	return n
}

func differing(n *drift.Node) string {
	GinkgoHelper()
	differences, certain := n.Differences("fi-hel1")
	Expect(certain).To(BeTrue())
	return strings.Join(lo.Map(differences, func(d drift.Difference, _ int) string { return strings.TrimPrefix(d.Field, "spec.") }), " ")
}

func secret(text string) func(*drift.Node) {
	return func(n *drift.Node) {
		n.SecretUserData, n.Class.Status.UserDataHash = text, v1alpha1.Digest([]byte(text))
	}
}

func userData(text string) string { return "userData: " + string(lo.Must(json.Marshal(text))) }

var _ = Describe("An edit of the class", func() {
	// Each edit of a UKS class with nothing else set, and the fields that it drifts.
	edits := map[string]string{
		"zones: [fi-hel1, fi-hel2]": "", "zones: [fi-hel2]": "zones",
		"labels: {a: b}": "", "metadata: false": "", "firewall: true": "", "firewallRules: []": "", "firewallDelaySeconds: 9": "", "usePaidHour: true": "",
		"kubelet: {config: {memoryThrottlingFactor: 0.9, podLogsDir: /var/log/pods, logging: {format: text}, maxParallelImagePulls: 1}}": "",
		"kubelet: {config: {cpuManagerPolicyOptions: {}, allowedUnsafeSysctls: [], memorySwap: {swapBehavior: NoSwap}}}":                 "",
		"kubelet: {config: {enforceNodeAllocatable: []}}":                                                                                "kubelet.config",
		"openPorts: [443]": "openPorts", "openPorts: [typo]": "", "firewallRules: [{direction: in, action: drop}]": "",
		"packing: {split: true}": "", "requireUserDataSuccess: true": "", "userDataSecretRef: null": "",
		"storage: {size: 50, tier: maxiops, maxSize: 99, template: t}": "", "storage: {size: 51}": "storage.size", "storage: {tier: hdd}": "storage.tier",
		"storage: {encrypted: true}": "storage.encrypted",
		"timeZone: UTC":              "", "timeZone: Europe/Helsinki": "timeZone", `simpleBackup: "no"`: "", "simpleBackup: x": "simpleBackup",
		"serverGroup: g": "serverGroup", "hostnamePrefix: p": "hostnamePrefix", "gpu: {timeSlices: 4}": "",
		"loginUser: {username: ops}": "", "loginUser: {sshKeys: [k]}": "loginUser.sshKeys",
		`userData: "\n"`: "", `userData: "#!/bin/sh"`: "userData",
		"network: {interfaces: [{type: private}, {type: utility, sourceIPFiltering: true}, {type: public, ipFamilies: [IPv4]}]}": "",
		"network: {interfaces: [{type: private}, {type: public}, {type: utility}]}":                                              "network.interfaces",
		"network: {interfaces: [{type: private, sourceIPFiltering: false}, {type: utility}, {type: public}]}":                    "network.interfaces",
		"host: {registryMirrors: []}": "", "host: {sandboxImage: pause}": "host.sandboxImage", "host: {proxy: {url: 'http://p'}}": "host.proxy",
		"host: {registryMirrors: [{registry: r, endpoints: ['http://m']}]}":                                                                     "host.registryMirrors",
		"kubelet: {maxPods: 110, podsPerCore: 55, cpuCFSQuota: true, evictionMaxPodGracePeriod: 0, imageGCHighThresholdPercent: 85}":            "",
		"kubelet: {kubeReserved: {cpu: '0.07', memory: 1Gi, ephemeral-storage: 1024Mi}, systemReserved: {cpu: '0'}}":                            "",
		"kubelet: {evictionHard: {memory.available: 102400Ki, nodefs.available: 10.0%}, clusterDNS: [10.96.0.10]}":                              "",
		"kubelet: {config: {registryPullQPS: 5, syncFrequency: 60s, containerLogMaxSize: 10240Ki, clusterDomain: cluster.local, maxPods: 110}}": "",
		"kubelet: {config: {shutdownGracePeriod: 0s, serializeImagePulls: true}}":                                                               "",
		"kubelet: {maxPods: 100}": "kubelet.maxPods", "kubelet: {podsPerCore: 10}": "kubelet.podsPerCore", "kubelet: {cpuCFSQuota: false}": "kubelet.cpuCFSQuota",
		"kubelet: {kubeReserved: {cpu: 70m, memory: 2Gi}}": "kubelet.kubeReserved.memory", "kubelet: {systemReserved: {pid: '9'}}": "kubelet.systemReserved",
		"kubelet: {evictionHard: {nodefs.available: 0%}}": "kubelet.evictionHard", "kubelet: {clusterDNS: [10.0.0.1]}": "kubelet.clusterDNS",
		"kubelet: {evictionSoft: {pid.available: 5%}, evictionSoftGracePeriod: {pid.available: 1m}}": "kubelet.evictionSoft kubelet.evictionSoftGracePeriod",
		"kubelet: {evictionMaxPodGracePeriod: 9}":                                                    "kubelet.evictionMaxPodGracePeriod", "kubelet: {config: {registryPullQPS: 0}}": "kubelet.config",
		"kubelet: {imageGCHighThresholdPercent: 90}":         "kubelet.imageGCHighThresholdPercent",
		"kubelet: {config: {imageGCLowThresholdPercent: 9}}": "kubelet.imageGCLowThresholdPercent",
	}

	It("drifts the fields in which the server would differ, and so does undoing it", func() {
		for fields, want := range edits {
			Expect(differing(edit(launched(uks), uks+fields))).To(Equal(want), fields)
			if want != "zones" {
				Expect(differing(edit(launched(uks+fields), uks))).To(Equal(want), "undoing "+fields)
			}
		}
	})

	DescribeTable("of the images to pull drifts no node", func(before, after string) {
		host := func(images string) string { return uks + "host: {sandboxImage: pause, prePullImages: " + images + "}" }
		n := launched(host(before))
		record, hash := n.Record(), n.Class.Hash()
		Expect(differing(edit(n, host(after)))).To(BeEmpty())
		Expect(n.Record()).To(Equal(record))

		By("nor one from a release that kept only the hash")
		n.Claim.Annotations = map[string]string{v1alpha1.AnnotationHash: hash, v1alpha1.AnnotationHashVersion: v1alpha1.HashVersion}
		Expect(differing(n)).To(BeEmpty())
	}, Entry("added", "null", "[a]"), Entry("changed", "[a, b]", "['b:2']"), Entry("removed", "[a]", "null"))

	It("goes by the ports that are open, and drifts no node that was launched without a filter", func() {
		const keys = uks + "loginUser: {sshKeys: [k]}, "
		Expect(differing(edit(launched(keys+"openPorts: [80-81]"), keys+"openPorts: [81/tcp, 22, '80']"))).To(BeEmpty())
		Expect(differing(edit(launched(uks), keys+"openPorts: [80]"))).To(Equal("loginUser.sshKeys openPorts"))
		open := launched(uks)
		delete(open.Claim.Annotations, v1alpha1.AnnotationNodeFilter)
		Expect(differing(edit(open, uks+"openPorts: [80]"))).To(BeEmpty())
	})

	It("goes by the server's own template and disk, where a record that was made later is wrong", func() {
		n := launched(uks)
		n.Claim.Status.ImageID, n.Class.Status.Zones[0].Template.UUID = "older", "older"
		Expect(differing(edit(n, uks+"storage: {template: older}"))).To(BeEmpty())
		n.Claim.Annotations[v1alpha1.AnnotationBilling] = `{"diskGB": 25, "diskTier": "maxiops"}`
		Expect(differing(edit(n, uks+"storage: {template: older, size: 50}"))).To(Equal("storage.size"))
	})

	It("is decided for every field", func() {
		for field := range reflect.TypeFor[v1alpha1.UpCloudNodeClassSpec]().Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			Expect(append(lo.Keys(edits), uks)).To(ContainElement(HavePrefix(name + ":")))
		}
	})

	keys := func(list string) string { return "loginUser: {sshKeys: [" + list + "]}" }
	DescribeTable("drifts", func(before, after, want string) { Expect(differing(edit(launched(before), after))).To(Equal(want)) },
		Entry("a new join mode", uks, "bootstrap: {kubeadm: {}}", "bootstrap"),
		Entry("without bootstrap, only the kubelet settings that decide capacity", "", "kubelet: {maxPods: 9, cpuCFSQuota: false, config: {syncFrequency: 9s}}", "kubelet.maxPods"),
		Entry("a kubelet default that Talos does not share", "bootstrap: {talos: {}}", "bootstrap: {talos: {}}, kubelet: {config: {shutdownGracePeriod: 0s}}", "kubelet.config"),
		Entry("nothing for keys' order, comments and spacing", keys("ssh-rsa AAAA a@b, ssh-ed25519 BBBB"), keys(`" ssh-ed25519  BBBB ssh-rsa x\n", ssh-rsa AAAA`), ""),
		Entry("another key", keys("ssh-rsa AAAA a@b"), keys("ssh-rsa AAAB a@b"), "loginUser.sshKeys"),
		Entry("a key's options", keys(`'command="a ssh-rsa b c" ssh-rsa AAAA'`), keys(`'command="a ssh-rsa b d" ssh-rsa AAAA'`), "loginUser.sshKeys"),
		Entry("the name of an account that has keys", keys("k"), "loginUser: {username: ops, sshKeys: [k]}", "loginUser.username"),
		Entry("nothing for a proxy's defaults", uks+"host: {proxy: {url: 'http://p', noProxy: [a, b]}}", uks+"host: {proxy: {url: 'http://p:80', noProxy: [b, localhost, a]}}", ""),
		Entry("nothing for IPv6 on an interface of its own", "network: {interfaces: [{type: public, ipFamilies: [IPv6, IPv4]}, {type: utility}]}",
			"network: {interfaces: [{type: public}, {type: utility}, {type: public, ipFamilies: [IPv6]}]}", ""),
	)

	larger := func(n *drift.Node) {
		n.Shape.Plan = &upcloud.Plan{Cores: 8, MemoryMiB: 16384, DiskGB: 200, DiskTier: "standard", GPUs: 1}
	}
	grown := func(n *drift.Node) { n.Claim.Annotations[v1alpha1.AnnotationRootDiskSize] = "120" }
	private := func(n *drift.Node) { n.Class.Status.UKS.PrivateNodes, n.Class.Status.UKS.EncryptedStorage = true, true }
	DescribeTable("depends on the node", func(node func(*drift.Node), fields, want string) {
		Expect(differing(edit(launched(uks, node), uks+fields))).To(Equal(want))
	},
		Entry(nil, larger, "storage: {size: 50, tier: maxiops}", "storage.size storage.tier"),
		Entry(nil, larger, "kubelet: {podsPerCore: 20, kubeReserved: {cpu: 70m}}", "kubelet.kubeReserved.cpu"),
		Entry(nil, larger, "gpu: {timeSlices: 4}", "gpu.timeSlices"),
		Entry(nil, grown, "storage: {size: 50}", ""),
		Entry(nil, grown, "storage: {size: 120}", ""),
		Entry(nil, grown, "storage: {size: 80, maxSize: 200}", ""),
		Entry(nil, grown, "storage: {size: 80, maxSize: 100}", "storage.size"),
		Entry(nil, grown, "storage: {size: 121, maxSize: 200}", "storage.size"),
		Entry(nil, private, "storage: {encrypted: true}, network: {interfaces: [{type: private}, {type: utility}]}", ""),
		Entry(nil, private, "network: {interfaces: [{type: private}, {type: utility}, {type: public}]}", "network.interfaces"),
	)

	It("drifts nothing when defaults change under fields that were not edited", func() {
		n := launched(uks)
		larger(n)
		private(n)
		n.ClusterDNS = []string{"10.0.0.1"}
		Expect(differing(edit(n, uks+"timeZone: UTC"))).To(BeEmpty())
	})

	It("drifts nothing in a field that the record lacks", func() {
		n := launched("")
		record := drift.RecordOf(n.Claim)
		delete(record, "timeZone")
		n.Claim.Annotations[v1alpha1.AnnotationLaunchedWith] = record.String()
		Expect(differing(edit(n, "timeZone: Europe/Helsinki"))).To(BeEmpty())
		Expect(n.Reworded(record)).NotTo(HaveKey("timeZone"))
	})

	It("leaves the verdict as it was while its result is unknown", func() {
		n := edit(launched(""), "storage: {size: 60}")
		n.Shape.Plan = nil
		Expect(lo.T2(n.Verdict("fi-hel1"))).To(BeZero())
		n.Claim.StatusConditions().SetTrueWithReason(karpv1.ConditionTypeDrifted, v1alpha1.DriftNodeClass, "earlier")
		Expect(lo.T2(n.Verdict("fi-hel1"))).To(Equal(lo.T2(v1alpha1.DriftNodeClass, "earlier")))
	})

	// If a digest of an existing entry changes, an edit that makes no difference drifts the nodes of earlier releases.
	It("is judged by digests that are pinned", func() {
		record := drift.RecordOf(launched(uks + userData("#cloud-config\na: [1, b]") + ", " + keys("ssh-rsa AAAA a") +
			", host: {proxy: {url: 'http://p'}}, kubelet: {maxPods: 9, config: {syncFrequency: 9s}}, network: {interfaces: [{type: utility}]}").Claim)
		Expect(v1alpha1.Digest(record)).To(Equal("163bc9a38812935b682cb0f8"))
	})
})

var _ = Describe("An edit of user data", func() {
	const script, config = "#!/bin/sh\necho a\n", "#cloud-config\npackages: [curl, jq]\nwrite_files:\n- path: /a\n  permissions: '0644'\n  content: |\n    a\n"
	message := func(boundary, body string) string {
		return "Content-Type: multipart/mixed; boundary=" + boundary + "\nMIME-Version: 1.0\n\n--" + boundary + "\nContent-Type: text/cloud-config\n\n" + body + "\n--" + boundary + "--\n"
	}
	DescribeTable("drifts a node only if it does something else", func(before, after string, drifts bool) {
		for _, mode := range []string{"", uks} {
			Expect(differing(edit(launched(mode+userData(before)), mode+userData(after)))).To(Equal(lo.Ternary(drifts, "userData", "")))
			n := launched(mode+"userDataSecretRef: {name: s}", secret(before))
			secret(after)(n)
			reason, _ := n.Verdict("fi-hel1")
			Expect(reason).To(Equal(lo.Ternary(drifts, v1alpha1.DriftUserData, "")))
		}
	},
		Entry("no last newline", script, strings.TrimSpace(script), false),
		Entry("no last newline after a block", config, strings.TrimSpace(config), false),
		Entry("blank lines around it", script, "\n"+script+" \n\n", false),
		Entry("CRLF and a byte order mark", script, "\uFEFF"+strings.ReplaceAll(script, "\n", "\r\n"), false),
		Entry("CRLF in a cloud-config", config, strings.ReplaceAll(config, "\n", "\r\n"), false),
		Entry("a comment in a script", script, script+"# b\n", true),
		Entry("an indent in a script", script, "#!/bin/sh\n echo a\n", true),
		Entry("YAML restyled, reordered and commented", config,
			"#cloud-config\n# b\nwrite_files: [{content: \"a\\n\", permissions: \"0644\", path: '/a'}]\npackages:\n    - curl # c\n    - jq\n", false),
		Entry("an alias, and other words for true", "#cloud-config\na: [10.0.0.1]\nb: ['10.0.0.1']\nc: yes", "#cloud-config\na: &x [10.0.0.1]\nb: *x\nc: true", false),
		Entry("a list reordered", config, strings.Replace(config, "curl, jq", "jq, curl", 1), true),
		Entry("a string made a number", config, strings.Replace(config, "'0644'", "0644", 1), true),
		Entry("a string made a boolean", "#cloud-config\na: 'no'", "#cloud-config\na: no", true),
		Entry("a tag", "#cloud-config\na: YQ==", "#cloud-config\na: !!binary YQ==", true),
		Entry("a comment within a file", config, config+"    # b\n", true),
		Entry("an alias of itself", "#cloud-config\na: &x [*x]", "#cloud-config\nb: &x [*x]", true),
		Entry("a comment in a Jinja template", "## template: jinja\n"+config, "## template: jinja\n"+config+"# {{ v1.region }}", true),
		Entry("a part of a MIME message", message("a", config), message("a", config+"b: c"), true),
		Entry("a template that gives this node the same", script+"echo fi-hel1 web", script+`echo {{.Zone}} {{ .NodeLabels.team }}{{if eq .InstanceType "large"}}x{{end}}`, false),
		Entry("a template that gives this node more", script, script+`{{if eq .InstanceType "small"}}x{{end}}`, true),
		Entry("a branch for a label that only the launch added", script, script+`{{if not (index .NodeLabels "topology.kubernetes.io/zone")}}x{{end}}`, true),
	)

	It("goes by the parts of a MIME message that is merged", func() {
		Expect(differing(edit(launched(uks+userData(message("a", config))), uks+userData(message("b", config+"# c"))))).To(BeEmpty())
	})

	It("may move to a Secret, whose removal then drifts the node", func() {
		n := launched(uks + userData(script))
		secret(script)(n)
		Expect(differing(edit(n, uks+"userDataSecretRef: {name: s}"))).To(BeEmpty())
		n.Claim.Annotations[v1alpha1.AnnotationLaunchedWith] = n.Reworded(drift.RecordOf(n.Claim)).String()
		n.SecretUserData = ""
		Expect(differing(edit(n, uks))).To(Equal("userDataSecretRef"))
	})
})
