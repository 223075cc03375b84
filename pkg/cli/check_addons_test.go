package cli_test

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("On a kubeadm cluster in fi-hel1", Ordered, func() {
	const balancers = "load balancers"
	var api *cluster.APIServer
	settings := []string{"--cluster-name", "prod", "--cluster-zone", "fi-hel1"}
	check := func() []finding { return failingCheck(settings...) }
	apply := func(manifests ...string) {
		GinkgoHelper()
		Expect(api.Apply(context.Background(), strings.Join(manifests, "\n---\n"))).To(Succeed())
	}
	nodePool := func(name, spec string) string {
		return fmt.Sprintf("{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: %s}, spec: {template: {spec: {requirements: [], "+
			"nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: web}, %s}}}}", name, spec)
	}
	node := func(name, zone string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {topology.kubernetes.io/zone: %s}}}", name, zone)
	}
	service := func(selector string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: shop, namespace: default, "+
			"annotations: {service.beta.kubernetes.io/upcloud-load-balancer-node-selector: %q}}, spec: {type: LoadBalancer, ports: [{port: 80}]}}", selector)
	}

	BeforeAll(func() {
		api = withCRDs.use()
		apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: cluster-info, namespace: kube-public}, `+
			`data: {kubeconfig: "{apiVersion: v1, kind: Config, clusters: [{name: '', cluster: {server: 'https://172.16.0.2:6443'}}]}"}}`,
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: kube-root-ca.crt, namespace: default}}",
			"{apiVersion: v1, kind: Service, metadata: {name: kube-dns, namespace: kube-system}, spec: {ports: [{port: 53}]}}")
	})
	BeforeEach(func(ctx context.Context) {
		sim := laptop()
		for _, zone := range []string{"fi-hel1", "fi-hel2", "se-sto1"} {
			sim.AddNetwork(simulator.Network{Name: "kubernetes", Zone: zone})
		}
		Expect(os.Setenv("KUBECONFIG", api.Kubeconfig)).To(Succeed())
		Expect(api.Client.DeleteAllOf(ctx, &karpv1.NodePool{})).To(Succeed())
		Expect(api.Client.DeleteAllOf(ctx, &corev1.Node{})).To(Succeed())
		apply(node("first", "fi-hel1"))
	})

	It("check warns of a load balancer whose members can be in several zones, until they are narrowed", func() {
		apply(class("zones: [fi-hel1, fi-hel2]"), nodePool("wide", ""))
		Expect(check()).To(reports(balancers, "ok", "for one that is added, a load balancer reaches one zone"))
		for selector, verdict := range map[string]types.GomegaMatcher{
			"": reports(balancers, "warning", "default/shop: a load balancer reaches one zone's private network, "+
				"but its members can be in fi-hel1 (NodePool wide, existing Nodes) and fi-hel2 (NodePool wide)"),
			"matchLabels: {kubernetes.io/os: linux}":              reports(balancers, "warning", "fi-hel2 (NodePool wide)"),
			"matchLabels: {topology.kubernetes.io/zone: fi-hel1}": reports(balancers, "ok", "repeat it under the keys matchlabels"),
			"{matchLabels: {topology.kubernetes.io/zone: fi-hel1}, matchlabels: {topology.kubernetes.io/zone: fi-hel1}}": ContainElement(
				finding{Check: balancers, Status: "ok", Message: "default/shop: the members are in one zone"}),
			"matchLabels: {topology.kubernetes.io/zone: de-fra1}": reports(balancers, "warning", "no Node or NodePool"),
			"zone=fi-hel1": reports(balancers, "warning", "not a label selector"),
		} {
			apply(service(selector))
			Expect(check()).To(verdict, selector)
		}
	})

	It("check warns of a pool in another zone than the Nodes", func() {
		apply(class("zones: [fi-hel2]"), nodePool("far", ""), service(""))
		Expect(check()).To(reports(balancers, "warning", "fi-hel1 (existing Nodes) and fi-hel2 (NodePool far)"))
		Expect(failingCheck(append(settings, "--cloud-controller-manager=false")...)).To(reports(balancers, "ok", "none is UpCloud's"))
	})

	It("check gives a node selector that brings the members into one zone, and warns when its key is misspelt", func() {
		apply(class("zones: [de-fra1, fi-hel1]"), nodePool("wide", ""), service(""))
		warning, _ := lo.Find(check(), func(f finding) bool { return f.Check == balancers })
		Expect(warning.Fix).To(And(ContainSubstring("zone: fi-hel1"), Not(ContainSubstring(corev1.LabelNodeExcludeBalancers))))
		selecting := service(regexp.MustCompile(`'(\{.*\})'`).FindStringSubmatch(warning.Fix)[1])
		apply(strings.Replace(selecting, "node-selector", "nodeselector", 1))
		Expect(check()).To(reports(balancers, "warning", "nothing reads the annotation"))
		apply(selecting)
		Expect(check()).To(And(reports(balancers, "ok", "one zone"), Not(reports(balancers, "warning", ""))))
	})

	It("check fails for a class that was deleted and applied again, with a fix that works", func(ctx context.Context) {
		apply(class(""), nodePool("plain", ""))
		Expect(api.Kubectl(ctx, "patch", "ucnc/web", "--type=merge", "-p", `{"metadata": {"finalizers": ["karpenter.k8s.upcloud/termination"]}}`)).Error().NotTo(HaveOccurred())
		Expect(api.Kubectl(ctx, "delete", "ucnc/web", "--wait=false")).Error().NotTo(HaveOccurred())
		apply(class(""))
		Expect(failingCheck(append(settings, "-f", file(class("")))...)).To(reports("NodeClass web", "failed", "Terminating"))
		failure, _ := lo.Find(check(), func(f finding) bool { return f.Check == "NodeClass web" && f.Status == "failed" })
		command := regexp.MustCompile("`kubectl (.*)`").FindStringSubmatch(strings.ReplaceAll(failure.Fix, "'", ""))[1]
		Expect(api.Kubectl(ctx, strings.Fields(command)...)).Error().NotTo(HaveOccurred())
		apply(class(""))
		Expect(check()).To(reports("NodeClass web", "ok", "ready"))
	})

	It("check counts the nodes that are still open, and says how to replace them", func(ctx context.Context) {
		apply(class("bootstrap: {kubeadm: {}}"))
		for name, filter := range map[string]string{"old-a": "", "old-b": "", "closed": `{"closed":true}`} {
			apply(fmt.Sprintf(`{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: %s, annotations: {karpenter.k8s.upcloud/node-filter: %q}},
 spec: {requirements: [], nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: web}}}`, name, filter))
			Expect(api.Kubectl(ctx, "patch", "nodeclaim/"+name, "--subresource=status", "--type=merge", "-p", `{"status": {"providerID": "upcloud:////`+name+`"}}`)).
				Error().NotTo(HaveOccurred())
		}
		Expect(lo.Filter(check(), func(f finding, _ int) bool { return f.Check == "open nodes" })).To(ConsistOf(SatisfyAll(
			HaveField("Message", MatchRegexp("^2 nodes still open .*: old-a, old-b$")), HaveField("Fix", ContainSubstring("kubectl delete nodeclaim")))))
	})

	It("check names a workload whose replicas are all on one node", func() {
		replica := func(name, node string) string {
			return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {pod-template-hash: abc},
 ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: shop-abc, uid: shop, controller: true}]},
 spec: {nodeName: %s, containers: [{name: main, image: pause}]}}`, name, node)
		}
		DeferCleanup(func(ctx context.Context) {
			Expect(api.Kubectl(ctx, "delete", "pods", "--selector=pod-template-hash=abc", "--force")).Error().NotTo(HaveOccurred())
		})
		apply(replica("shop-1", "a"))
		Expect(check()).To(reports("replicas", "ok", ""))
		apply(replica("shop-2", "a"))
		Expect(check()).To(reports("replicas", "warning", "Deployment default/shop (2 on a)"))
		apply(replica("shop-3", "b"))
		Expect(check()).To(reports("replicas", "ok", ""))
	})

	It("check warns of more members than a load balancer takes", func() {
		apply(append(lo.Times(99, func(i int) string { return node(fmt.Sprint("n", i), "fi-hel1") }), service(""))...)
		Expect(check()).To(reports(balancers, "ok", "one zone"))
		apply(node("last", "fi-hel1"))
		Expect(check()).To(reports(balancers, "warning", "101 Nodes"))
	})

	DescribeTable("check finds no fault with the multi-zone example", func(name string) {
		text := string(lo.Must(os.ReadFile("../../examples/v1alpha1/" + name + ".yaml")))
		text = regexp.MustCompile(`templateSelectorTerms:\n.*`).ReplaceAllString(text, "template: "+simulator.UbuntuTemplate)
		apply(text, service("{matchLabels: {topology.kubernetes.io/zone: fi-hel1}, matchlabels: {topology.kubernetes.io/zone: fi-hel1}}"))
		Expect(check()).To(SatisfyAll(
			reports("NodePool "+name, "ok", "cheapest"), reports(balancers, "ok", "one zone"),
			Not(reports("NodeClass "+name, "warning", ""))))
	}, Entry(nil, "zonal-spread"), Entry(nil, "private-network"))

	It("check warns of tainted pools that get no CSI node pod, with a fix that works", func(ctx context.Context) {
		apply(class(""), nodePool("plain", ""), nodePool("gpu", "taints: [{key: nvidia.com/gpu, effect: NoSchedule}]"),
			nodePool("soft", "taints: [{key: a, effect: PreferNoSchedule}], startupTaints: [{key: b, effect: NoSchedule}]"))
		Expect(check()).To(reports("CSI driver", "ok", "not installed"))
		apply(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: disks, namespace: kube-system}, spec: {selector: {matchLabels: {a: b}},
 template: {metadata: {labels: {a: b}}, spec: {containers: [{name: plugin, image: mirror.example/csi}],
 volumes: [{name: plugin, hostPath: {path: /var/lib/kubelet/plugins/storage.csi.upcloud.com}}]}}}}`)
		findings := check()
		Expect(findings).To(reports("CSI driver", "warning", "kube-system/disks does not tolerate the taints of NodePool gpu, so"))

		warning, _ := lo.Find(findings, func(f finding) bool { return f.Check == "CSI driver" })
		_, command, _ := strings.Cut(strings.ReplaceAll(warning.Fix, "'", ""), "kubectl ")
		Expect(api.Kubectl(ctx, strings.Fields(command)...)).Error().NotTo(HaveOccurred())
		Expect(check()).To(reports("CSI driver", "ok", "every NodePool"))
	})

	DescribeTable("render shows the host's and the kubelet's settings", func(bootstrap string) {
		apply(`{apiVersion: v1, kind: Secret, metadata: {name: worker, namespace: default}, stringData: {worker.yaml: "machine: {type: worker, token: hunter2}"}}`)
		spec := "bootstrap: " + bootstrap + ", gpu: {timeSlices: 4}, firewallDelaySeconds: 120, firewallRules: [{direction: in, action: drop}], " +
			"host: {sandboxImage: m.example/pause, proxy: {url: 'http://10.0.0.3:3128'}, registryMirrors: [{registry: docker.io, endpoints: ['https://m.example/v2/hub']}]}, " +
			"kubelet: {imageGCHighThresholdPercent: 90, config: {registryPullQPS: 17}}"
		arguments := append([]string{"render", "--system-namespace", "default"}, settings...)
		Expect(runJSON[rendering](0, append(arguments, "-f", file(class(spec)))...).UserData).To(SatisfyAll(
			ContainSubstring("m.example/pause"), ContainSubstring("http://10.0.0.3:3128"), ContainSubstring("https://m.example/v2/hub"),
			MatchRegexp(`imageGCHighThresholdPercent(\s+value)?: 90`), MatchRegexp(`registryPullQPS(\s+value)?: 17`), Not(ContainSubstring("hunter2"))))
		expectFailure(1, "registryPulQPS", append(arguments, "-f", file(class(strings.Replace(spec, "PullQPS", "PulQPS", 1))))...)
	},
		Entry("for kubeadm", "{kubeadm: {}}"), Entry("for Talos", "{talos: {machineConfigSecretRef: {name: worker}}}"),
	)
})
