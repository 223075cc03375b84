//go:build e2e

package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	. "github.com/onsi/gomega/gstruct"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("Scaling", func() {
	It("launches from a class in the published style, and goes back to an empty account", func() {
		b := startBed(cluster.BedOptions{})
		class := nodeClass("default", "zones: [fi-hel1, fi-hel2]", "labels: {team: platform}",
			"storage: {template: "+simulator.UbuntuTemplate+", size: 80, tier: maxiops}",
			"network: {interfaces: [{type: public}, {type: utility}]}", `userData: "#cloud-config\nruncmd: [[/bin/true]]\n"`)
		web := workload{name: "web", replicas: 2, apart: true}
		b.apply(class, pool{name: "default"}.manifest(), web.manifest())
		b.awaitRunning("web", 2)

		Expect(b.Simulator.Launched()).To(HaveLen(2))
		for _, claim := range b.claims("default") {
			server := b.serverOf(&claim)
			Expect(server).To(MatchFields(IgnoreExtras, Fields{
				"Hostname": Equal(claim.Name),
				"UserData": Equal("#cloud-config\nruncmd: [[/bin/true]]\n"),
				"Labels": MatchKeys(IgnoreExtras, Keys{
					"karpenter.sh/managed-by": Equal(b.Name), "karpenter.sh/created-at": MatchRegexp(`^\d{10}$`), "team": Equal("platform"),
				}),
				"Interfaces": HaveExactElements(HaveField("Type", "public"), HaveField("Type", "utility")),
				"Disks":      HaveExactElements(And(HaveField("SizeGB", 80), HaveField("Tier", "maxiops"), HaveField("Title", claim.Name+"-root"))),
			}))
			Expect(b.node(claim.Name).Spec.ProviderID).To(Equal("upcloud:////" + server.UUID))
		}
		Expect(b.Kubectl(b.ctx, "get", "ucnc", "-o", "wide")).To(MatchRegexp(`default +True .* fi-hel1,fi-hel2 +Ubuntu Server 24.04`))

		By("keeping the class for as long as it has nodes")
		b.delete(class)
		Eventually(func() (string, error) { return b.Kubectl(b.ctx, "get", "events", "-A") }).Should(ContainSubstring("WaitingOnNodeClaims"))
		Expect(b.class("default").DeletionTimestamp).NotTo(BeNil())

		b.delete(web.manifest())
		Eventually(b.claims).WithArguments("").Should(BeEmpty())
		Expect(b.Simulator.Servers()).To(BeEmpty())
		Expect(b.Simulator.Disks()).To(BeEmpty())
		Eventually(func() (string, error) { return b.Kubectl(b.ctx, "get", "ucnc,nodes", "-o", "name") }).Should(BeEmpty())
	})

	DescribeTable("consolidates two 8-CPU nodes that hold 1.5 CPU each into one 4-CPU node", func(requirements string) {
		b := startBed(cluster.BedOptions{Zone: "fi-hel2"})
		Expect(b.Simulator.Plans()).To(ContainElement(HaveField("Name", ContainSubstring("GPU-SPOT-"))))
		cores := func() []string {
			return lo.Map(b.claims(""), func(claim karpv1.NodeClaim, _ int) string { return claim.Labels[v1alpha1.LabelInstanceCPU] })
		}
		// Each large pod leaves room for exactly one small one.
		large := workload{name: "large", replicas: 2, resources: "requests: {cpu: 6}", selector: v1alpha1.LabelInstanceCPU + `: "8"`}
		small := workload{name: "small", replicas: 2, resources: "requests: {cpu: 1500m}"}
		nodes := pool{name: "default", requirements: requirements, disruption: "consolidateAfter: Never"}
		b.apply(nodeClass("default"), nodes.manifest(), large.manifest())
		b.awaitRunning("large", 2)
		b.apply(small.manifest())
		pods := b.awaitRunning("small", 2)
		Expect(pods[0].Spec.NodeName).NotTo(Equal(pods[1].Spec.NodeName))
		Expect(cores()).To(ConsistOf("8", "8"))

		b.delete(large.manifest())
		b.awaitRunning("large", 0)
		nodes.disruption = ""
		b.apply(nodes.manifest())
		Eventually(cores).WithTimeout(3 * time.Minute).Should(ConsistOf("4"))
		b.awaitRunning("small", 2)
		Expect(b.Simulator.Servers()).To(HaveExactElements(HaveField("Plan", "STARTER-4xCPU-8GB")))
		Expect(b.Simulator.Disks()).To(HaveLen(1))
	},
		Entry("when the NodePool names no capacity type", ""),
		Entry("when the NodePool names on-demand", long, "{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}"),
	)
})

var _ = Describe("Choosing a server", Ordered, ContinueOnFailure, func() {
	var b *bed
	const keep = "consolidateAfter: Never"
	BeforeAll(func() {
		b = startBed(cluster.BedOptions{Set: []string{"settings.featureGates.staticCapacity=true", "settings.featureGates.nodeOverlay=true"}})
		b.apply(nodeClass("default", "zones: [fi-hel1, fi-hel2]"))
	})
	// place runs one pod on a new pool of its own, and returns the pod's node and server.
	count := 0
	place := func(nodes pool, pod workload) (*corev1.Node, simulator.Server) {
		GinkgoHelper()
		count++
		nodes.name, nodes.class, nodes.disruption = lo.CoalesceOrEmpty(nodes.name, "pool"+strconv.Itoa(count)), "default", keep
		pod.name, pod.replicas, pod.selector = nodes.name, 1, karpv1.NodePoolLabelKey+": "+nodes.name+", "+pod.selector
		b.apply(nodes.manifest(), pod.manifest())
		node := b.node(b.awaitRunning(pod.name, 1)[0].Spec.NodeName)
		claims := b.claims(nodes.name)
		Expect(claims).To(HaveLen(1))
		return node, b.serverOf(&claims[0])
	}

	DescribeTable("launches the cheapest plan with the label that a NodePool selects", func(key, value, plan string) {
		node, server := place(pool{requirements: fmt.Sprintf("{key: %s, operator: In, values: [%q]}", key, value)}, workload{})
		Expect(node.Labels).To(HaveKeyWithValue(key, value))
		Expect(server.Plan).To(Equal(plan))
		Expect(node.Labels).To(And(HaveKeyWithValue(corev1.LabelTopologyZone, server.Zone), HaveKeyWithValue(corev1.LabelTopologyRegion, server.Zone)))
	},
		func(key, _, _ string) string { return key },
		Entry(nil, corev1.LabelInstanceTypeStable, "PREMIUM-2xCPU-8GB", "PREMIUM-2xCPU-8GB"),
		Entry(nil, corev1.LabelTopologyZone, "fi-hel2", "STARTER-1xCPU-1GB"),
		Entry(nil, corev1.LabelTopologyRegion, "fi-hel2", "STARTER-1xCPU-1GB"),
		Entry(nil, karpv1.CapacityTypeLabelKey, "spot", "GPU-SPOT-8xCPU-64GB-1xL4"),
		Entry(nil, v1alpha1.LabelInstanceCPU, "4", "STARTER-4xCPU-8GB"),
		Entry(nil, v1alpha1.LabelInstanceMemory, "16384", "STARTER-2xCPU-16GB"),
		Entry(nil, v1alpha1.LabelInstanceFamily, "cloudnative", "CLOUDNATIVE-1xCPU-4GB"),
		Entry(nil, v1alpha1.LabelInstanceStorageSize, "100", "PREMIUM-2xCPU-8GB"),
		Entry(nil, v1alpha1.LabelInstanceStorageTier, "maxiops", "PREMIUM-1xCPU-1GB"),
		Entry(nil, v1alpha1.LabelInstanceGPUCount, "1", "GPU-SPOT-8xCPU-64GB-1xL4"),
		Entry(nil, v1alpha1.LabelInstanceGPUModel, "NVIDIA-L40S", "GPU-SPOT-8xCPU-64GB-1xL40S"),
	)

	It("selects on public traffic, which only the discontinued plans have figures for", func() {
		node, server := place(pool{requirements: fmt.Sprintf(`{key: %s, operator: In, values: [general]}, {key: %s, operator: In, values: ["4096"]}`,
			v1alpha1.LabelInstanceFamily, v1alpha1.LabelInstancePublicTrafficOut)}, workload{})
		Expect(node.Labels).To(HaveKeyWithValue(v1alpha1.LabelInstancePublicTrafficOut, "4096"))
		Expect(server.Plan).To(Equal("2xCPU-4GB"))
	})

	It("gives a GPU pod a GPU", func() {
		_, server := place(pool{}, workload{resources: "limits: {nvidia.com/gpu: 1}", selector: "karpenter.sh/capacity-type: on-demand"})
		Expect(server.Plan).To(Equal("GPU-8xCPU-64GB-1xL4"))
	})

	It("puts a pod with a bound volume in the volume's zone", func() {
		disk, err := b.Volumes.CreateBound(b.ctx, "default", "data", "fi-hel2", 10)
		Expect(err).NotTo(HaveOccurred())
		_, server := place(pool{}, workload{spec: "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"})
		Expect(server.Zone).To(Equal("fi-hel2"))
		Eventually(func() string { attached, _ := b.Simulator.Disk(disk); return attached.AttachedTo }).Should(Equal(server.UUID))
	})

	It("plans for no more than 14 volumes on a node", func() {
		manifests := []string{}
		for i := range 15 {
			name := "volume" + strconv.Itoa(i)
			Expect(b.Volumes.CreateBound(b.ctx, "default", name, "fi-hel1", 10)).NotTo(BeEmpty())
			manifests = append(manifests, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %[1]s, namespace: default, labels: {app: volumes}}, spec: {`+
				`nodeSelector: {karpenter.sh/nodepool: volumes}, containers: [{name: app, image: pause}], volumes: [{name: v, persistentVolumeClaim: {claimName: %[1]s}}]}}`, name))
		}
		// With no node to learn the limit from, the second claim can only come from the instance type.
		b.Nodes.BlockJoining(true)
		DeferCleanup(b.Nodes.BlockJoining, false)
		b.apply(append(manifests, pool{name: "volumes", class: "default", disruption: keep}.manifest())...)
		Eventually(b.claims).WithArguments("volumes").Should(HaveLen(2))
		b.Nodes.BlockJoining(false)
		b.awaitRunning("volumes", 15)
		Expect(b.claims("volumes")).To(HaveLen(2))
	})

	It("fills a static pool with the cheapest plan that it allows, and shrinks it", func() {
		static := pool{name: "static", class: "default", spec: "replicas: 2", disruption: `budgets: [{nodes: "100%"}]`,
			requirements: "{key: " + v1alpha1.LabelInstanceCPU + `, operator: Gt, values: ["1"]}`}
		b.apply(static.manifest())
		Eventually(b.claims).WithArguments("static").Should(And(HaveLen(2), HaveEach(And(
			HaveField("Labels", HaveKeyWithValue(corev1.LabelInstanceTypeStable, "STARTER-2xCPU-2GB")), HaveField("Status.NodeName", Not(BeEmpty())),
		))))
		static.spec = "replicas: 1"
		b.apply(static.manifest())
		Eventually(b.claims).WithArguments("static").Should(HaveLen(1))
	})

	It("follows the prices of a NodeOverlay", func() {
		b.apply(`{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: discount}, spec: {price: "0.0001", requirements: [` +
			`{key: karpenter.sh/nodepool, operator: In, values: [overlaid]}, {key: node.kubernetes.io/instance-type, operator: In, values: [PREMIUM-4xCPU-8GB]}]}}`)
		Eventually(func() (string, error) { return b.Kubectl(b.ctx, "get", "nodeoverlay", "discount") }).Should(ContainSubstring("True"))
		_, server := place(pool{name: "overlaid"}, workload{})
		Expect(server.Plan).To(Equal("PREMIUM-4xCPU-8GB"))
	})

	It("never gives on-demand to a pod that asks for spot, even when spot is sold out", func() {
		for _, plan := range b.Simulator.Plans() {
			if strings.Contains(plan.Name, "-SPOT-") {
				b.Simulator.SetSoldOut(plan.Name, "", true)
			}
		}
		bought := len(b.Simulator.Launched())
		b.apply(pool{name: "spot", class: "default", disruption: keep}.manifest(),
			workload{name: "spot", replicas: 1, selector: "karpenter.sh/nodepool: spot, karpenter.sh/capacity-type: spot"}.manifest())
		Eventually(func(g Gomega) {
			events := &corev1.EventList{}
			g.Expect(b.Client.List(b.ctx, events, client.InNamespace("default"))).To(Succeed())
			g.Expect(events.Items).To(ContainElement(And(HaveField("InvolvedObject.Name", HavePrefix("spot-")), HaveField("Message", ContainSubstring("no instance type")))))
		}).Should(Succeed())
		Expect(b.Simulator.Launched()).To(HaveLen(bought))
	})
})
