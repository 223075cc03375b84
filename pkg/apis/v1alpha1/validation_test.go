package v1alpha1_test

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
)

var _ = Describe("The CRD on a real API server", Ordered, ContinueOnFailure, func() {
	var api *cluster.APIServer
	BeforeAll(func() {
		var err error
		api, err = cluster.StartAPIServer(context.Background())
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(api.Stop)
	})
	apply := func(ctx context.Context, fields string) error {
		if !strings.Contains(fields, "storage:") && !strings.Contains(fields, "uks:") {
			fields += ", storage: {template: t}"
		}
		return api.Apply(ctx, "apiVersion: karpenter.k8s.upcloud/v1alpha1\nkind: UpCloudNodeClass\nmetadata: {name: x}\nspec: {"+fields+"}", client.DryRunAll)
	}

	It("accepts every published field", func(ctx SpecContext) {
		Expect(apply(ctx, `zones: [fi-hel1], storage: {template: t, size: 4096, tier: hdd, encrypted: true}, userData: u, loginUser: {username: a, sshKeys: [k]},
			network: {interfaces: [{type: public, ipFamilies: [IPv4, IPv6], sourceIPFiltering: true}, {type: private, network: net}]}, serverGroup: g,
			labels: {"a b/c.d": ""}, firewall: true, metadata: false, simpleBackup: "no", timeZone: UTC, hostnamePrefix: My_Prefix,
			kubelet: {maxPods: 0, podsPerCore: 0, systemReserved: {pid: "1000"}, kubeReserved: {cpu: "0.5", ephemeral-storage: 1G}, evictionHard: {memory.available: 7.5%},
			evictionSoft: {pid.available: "100"}, evictionSoftGracePeriod: {pid.available: 1m30s}, clusterDNS: [10.0.0.10], evictionMaxPodGracePeriod: 5, cpuCFSQuota: false}`,
		)).To(Succeed())
	})

	It("accepts the host's settings", func(ctx SpecContext) {
		Expect(apply(ctx, `bootstrap: {kubeadm: {}}, openPorts: [80, 81-90, 53/udp], requireUserDataSuccess: true, host: {sandboxImage: "m.example:5000/pause@sha256:ab",
			registryMirrors: [{registry: "r.example:5000", endpoints: ["https://m.example/v2/a_b", "http://[fd00::1]:5000"]}],
			proxy: {url: "http://10.0.0.3:3128/", noProxy: [.example.com, 203.0.113.0/24, "::1"]}}`)).To(Succeed())
	})

	DescribeTable("takes an image to pull only if a pod could name it", func(ctx SpecContext, image string, valid bool) {
		err := apply(ctx, "bootstrap: {kubeadm: {}}, host: {prePullImages: ["+strconv.Quote(image)+"]}")
		if valid {
			Expect(err).To(Succeed())
		} else {
			Expect(err).To(MatchError(MatchRegexp(`spec.host.prePullImages\[0\].*(must be an image such as|512)`)))
		}
	},
		Entry(nil, "nginx", true),
		Entry(nil, "library/nginx:1.29-Alpine_3", true),
		Entry(nil, "10.0.0.3:5000/a/b__c/d--e.f:v2", true),
		Entry(nil, "Registry.example/app:v2@sha256:"+strings.Repeat("a", 64), true),
		Entry(nil, "", false),
		Entry(nil, "https://registry.example/app", false),
		Entry(nil, "registry.example/App", false),
		Entry(nil, "app:", false),
		Entry(nil, "app@sha256:ab", false),
		Entry(nil, "app, other", false),
		Entry(nil, "app\n", false),
		Entry(nil, "app:$(id)", false),
		Entry(nil, "--help", false),
		Entry("a name that is too long", strings.Repeat("a", 513), false),
	)

	It("needs only the cluster's ID for UKS", func(ctx SpecContext) {
		Expect(apply(ctx, "bootstrap: {uks: {clusterID: 0dca7a18-98e1-4e2d-aea5-ef5dd5fa450e}}")).To(Succeed())
	})

	DescribeTable("refuses, and says why", func(ctx SpecContext, fields, why string) {
		Expect(apply(ctx, fields)).To(MatchError(MatchRegexp(why)))
	},
		Entry("no template", "storage: {}", "storage.template is required"),
		Entry("a template twice", "storage: {template: t, templateSelectorTerms: [{title: t}]}", "not both"),
		Entry("a selector that matches all", "storage: {templateSelectorTerms: [{}]}", "set uuid, title or labels"),
		Entry("a tiny disk", "storage: {template: t, size: 9}", "storage.size.*10"),
		Entry("a largest disk below the usual one", "storage: {template: t, size: 100, maxSize: 50}", "raise maxSize"),
		Entry("an unknown packing mode", "packing: {mode: cheapest}", `packing.mode.*"Cheapest", "FewestNodes"`),
		Entry("a pod limit that no controller could decode", "kubelet: {maxPods: 99999999999}", "maxPods"),
		Entry("the same for each core", "kubelet: {podsPerCore: 99999999999}", "podsPerCore"),
		Entry("a grace period that no controller could decode", "kubelet: {evictionMaxPodGracePeriod: -99999999999}", "evictionMaxPodGracePeriod"),
		Entry("1GB", "kubelet: {kubeReserved: {memory: 1GB}}", `kubeReserved.*memory.*not 1GB`),
		Entry("a negative reservation", "kubelet: {systemReserved: {cpu: -1m}}", "not negative"),
		Entry("an unknown resource", `kubelet: {systemReserved: {gpu: "1"}}`, "the keys are cpu"),
		Entry("101%", "kubelet: {evictionHard: {memory.available: 101%}}", "up to 100%"),
		Entry("a soft threshold without its grace period", "kubelet: {evictionSoft: {memory.available: 1Gi}}", "needs an entry in evictionSoftGracePeriod"),
		Entry("a grace period without a unit", `kubelet: {evictionSoft: {memory.available: 1Gi}, evictionSoftGracePeriod: {memory.available: "90"}}`, "with a unit"),
		Entry("a short label key", "labels: {a: b}", "2 to 32 printable"),
		Entry("a long label key", "labels: {"+strings.Repeat("a", 33)+": b}", "2 to 32 printable"),
		Entry("a label key with a leading underscore", "labels: {_os: b}", "underscore"),
		Entry("a label key that is not ASCII", "labels: {tiimä: b}", "ASCII"),
		Entry("a managed label key", "labels: {Karpenter.sh/Managed-By: b}", "choose another label key"),
		Entry("a long label value", "labels: {ab: "+strings.Repeat("a", 256)+"}", "255"),
		Entry("a private interface with no network", "network: {interfaces: [{type: private}]}", "needs a network"),
		Entry("only a public interface", "network: {interfaces: [{type: public}]}", "utility or private"),
		Entry("an unfiltered public interface", "network: {interfaces: [{type: public, sourceIPFiltering: false}, {type: utility}]}", "sourceIPFiltering"),
		Entry("two ways to join", "bootstrap: {kubeadm: {}, talos: {machineConfigSecretRef: {name: a}}}", "exactly one"),
		Entry("host settings with no way to join", "host: {sandboxImage: pause}", "set bootstrap"),
		Entry("images to pull with no way to join", "host: {prePullImages: [app]}", "set bootstrap"),
		Entry("images to pull on Talos", "bootstrap: {talos: {machineConfigSecretRef: {name: a}}}, host: {prePullImages: [app]}",
			"host.prePullImages.*remove the field"),
		Entry("too many images to pull", "bootstrap: {kubeadm: {}}, host: {prePullImages: ["+strings.Repeat("a, ", 33)+"]}", "at most 32"),
		Entry("a proxy with a password", "bootstrap: {kubeadm: {}}, host: {proxy: {url: 'http://me:pw@proxy:3128'}}", "no user name"),
		Entry("a mirror with no scheme", "bootstrap: {kubeadm: {}}, host: {registryMirrors: [{registry: docker.io, endpoints: [mirror.example]}]}", "must be a URL"),
		Entry("a check of user data on Talos", "bootstrap: {talos: {machineConfigSecretRef: {name: a}}}, requireUserDataSuccess: true", "uses cloud-init"),
		Entry("a firewall delay that a replacement cannot afford", "firewallDelaySeconds: 301", "300"),
		Entry("the newest of one template", "storage: {template: t, newestTemplate: {}}", "templateSelectorTerms"),
		Entry("no way to join", "bootstrap: {}", "exactly one"),
		Entry("open ports with no join step", "openPorts: [80]", "set bootstrap"),
		Entry("open ports beside rules", "bootstrap: {kubeadm: {}}, openPorts: [80], firewallRules: [{direction: in, action: drop}]", "no effect"),
		Entry("a port that the controller could not even read", "bootstrap: {kubeadm: {}}, openPorts: [99999999999]", "from 1 to 65535"),
		Entry("rules with the firewall off", "firewall: false, firewallRules: [{direction: in, action: drop}]", "no effect"),
		Entry("a port with no protocol", `firewallRules: [{direction: in, action: drop, destinationPorts: "22"}]`, "need protocol"),
		Entry("a host name in a rule", "firewallRules: [{direction: in, action: drop, source: example.com}]", "CIDR"),
	)

	It("accepts every example", func(ctx SpecContext) {
		applied := 0
		Expect(filepath.WalkDir("../../../examples", func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".yaml") {
				return err
			}
			objects, err := cluster.Decode(string(lo.Must(os.ReadFile(path))))
			Expect(err).NotTo(HaveOccurred(), path)
			for _, object := range objects {
				// This server has neither Argo CD's CRDs nor Flux's.
				if group := object.GroupVersionKind().Group; group == "argoproj.io" || strings.HasSuffix(group, ".toolkit.fluxcd.io") {
					continue
				}
				// A dry run needs the object's namespace to exist.
				if namespace := object.GetNamespace(); namespace != "" {
					Expect(api.Apply(ctx, "apiVersion: v1\nkind: Namespace\nmetadata: {name: "+namespace+"}")).To(Succeed(), path)
				}
				applied++
				Expect(api.Apply(ctx, string(lo.Must(object.MarshalJSON())), client.DryRunAll)).To(Succeed(), path)
			}
			return nil
		})).To(Succeed())
		Expect(applied).To(BeNumerically(">=", 4))
	})

	It("explains every field", func(ctx SpecContext) {
		Eventually(func() (string, error) { return api.Kubectl(ctx, "explain", "ucnc.spec") }, "30s").Should(And(
			ContainSubstring("Adding a zone"), Not(ContainSubstring("<no description>")),
		))
	})
})
