package cli_test

import (
	"fmt"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/estimate"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/published"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

const (
	exampleWorkloads = "../../examples/workloads"
	halfCPU          = "containers: [{name: app, image: pause, resources: {requests: {cpu: 500m, memory: 1Gi}}}]"
	ownNode          = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}"
)

// appsObject is a workload whose pods are labelled app=<name>. The spec and the pod's spec are fields in YAML's flow style.
func appsObject(kind, name, spec, pod string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: {template: {metadata: {labels: {app: %[3]s}}, spec: {%s}}, %s}}",
		lo.Ternary(kind == "Job", "batch/v1", "apps/v1"), kind, name, pod, spec)
}

func webPods(replicas int, pod ...string) string {
	return appsObject("Deployment", "web", fmt.Sprint("replicas: ", replicas), strings.Join(append(pod, halfCPU), ", "))
}

// apart returns a pod affinity with one required anti-affinity term on the hostname.
func apart(term string) string {
	return "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, " + term + "}]}}"
}

func poolOfFamilies(families, metadata, spec string) string {
	return fmt.Sprintf("{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: mine, %s}, spec: {template: {metadata: {labels: {team: shop}}, spec: {"+
		"nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: web}, "+
		"requirements: [{key: karpenter.k8s.upcloud/instance-family, operator: In, values: [%s]}]}}, %s}}", metadata, families, spec)
}

func fileOf(manifests ...string) string { return file("---\n" + strings.Join(manifests, "\n---\n")) }

func estimated(manifests ...string) estimate.Report {
	GinkgoHelper()
	return runJSON[estimate.Report](0, "estimate", "-f", fileOf(manifests...))
}

func plansOf(fleet estimate.Fleet) map[string]int {
	return lo.CountValuesBy(fleet.Nodes, func(node estimate.Node) string { return node.Plan })
}

func obstaclesOf(report estimate.Report) map[estimate.ObstacleKind][]string {
	found := map[estimate.ObstacleKind][]string{}
	for _, obstacle := range report.Obstacles {
		Expect(obstacle.Fix).NotTo(BeEmpty())
		found[obstacle.Kind] = append(found[obstacle.Kind], obstacle.Subjects...)
	}
	return found
}

var _ = Describe("estimate, on files", func() {
	var sim *simulator.Simulator
	agent := appsObject("DaemonSet", "agent", "", "containers: [{name: app, resources: {requests: {cpu: 200m, memory: 256Mi}}}]")
	BeforeEach(func() { sim = laptop() })

	Context("with no token", func() {
		BeforeEach(func() {
			Expect(os.Setenv("UPCLOUD_TOKEN", "")).To(Succeed())
			DeferCleanup(func() { Expect(sim.Calls()).To(BeEmpty()) })
		})

		It("prints what the manual shows, with the date of the prices", func() {
			r := run("estimate", "-f", exampleWorkloads)
			Expect(r.code).To(BeZero(), r.stderr)
			Expect(r.stdout).To(ContainSubstring("published prices of " + published.Date))
			Expect(string(lo.Must(os.ReadFile("../../docs/reference/estimate.md")))).To(ContainSubstring(r.stdout))
		})

		It("gives the planner's fleet beside plain Karpenter's", func() {
			report := estimated(webPods(100), agent, poolOfFamilies("premium, cloudnative", "", ""))
			Expect(plansOf(report.Fleet)).To(Equal(map[string]int{"CLOUDNATIVE-12xCPU-24GB": 5}))
			Expect(plansOf(report.PlainKarpenter)).To(Equal(map[string]int{"CLOUDNATIVE-64xCPU-192GB": 1}))
			Expect(report.Hourly).To(BeNumerically("~", 0.7702, 1e-4))
			Expect(report.Monthly).To(BeNumerically("~", 0.7702*672+5*0.020112*(730-672), 0.1))
			Expect(report.PlainKarpenter.Hourly).To(BeNumerically("~", 1.0618, 1e-4))
			Expect(report).To(SatisfyAll(HaveField("Currency", "EUR"), HaveField("ListPricesOf", published.Date), HaveField("Today", BeNil())))
			Expect(runJSON[map[string]any](0, "estimate", "-f", exampleWorkloads)).To(SatisfyAll(HaveKey("hourlyCost"), HaveKey("currency"), HaveKey("nodes")))
		})

		It("costs just its nodes for pods of mixed sizes", func() {
			large := appsObject("Deployment", "large", "replicas: 5", "containers: [{name: app, resources: {requests: {cpu: 2, memory: 8Gi}}}]")
			report := estimated(webPods(30), large, poolOfFamilies("starter", "", ""))
			Expect(report.Hourly).To(BeNumerically("~", estimate.Total(report.Nodes).Hourly, 1e-6))
		})

		It("says that a small account's quota would be in the way", func() {
			Expect(obstaclesOf(estimated(webPods(21, ownNode)))).
				To(HaveKeyWithValue(estimate.Quota, ConsistOf("public_ipv4 (needs 21 of 20)")))
		})

		DescribeTable("says that a fleet fits a small account's quota", func(remark string, manifests ...string) {
			report := estimated(manifests...)
			Expect(report.Obstacles).To(BeEmpty())
			Expect(report.Assumptions).To(ContainElement(MatchRegexp(remark)))
		},
			Entry("with 96 of its 100 cores", `^It fits a small account's quota of 100 cores;`, webPods(160), agent),
			Entry("with 16 of its 20 addresses", `^It fits a small account's quota of 20 public IPv4 addresses;`, webPods(16, ownNode)),
			Entry("at a higher price", `^It fits .* addresses, on other plans that cost \d+\.\d\d EUR a month more;`,
				webPods(110), agent, poolOfFamilies("starter, cloudnative", "", "")),
		)

		It("says what a NodePool's limit costs, and nothing of one that is far off", func() {
			within := func(limits string) []string {
				return []string{webPods(50), agent, poolOfFamilies("starter, cloudnative", "", "limits: {"+limits+"}")}
			}
			free, bound := estimated(within("cpu: 500, nodes: 50")...), estimated(within("cpu: 500, nodes: 2")...)
			Expect(free.LimitCost).To(BeNil())
			Expect(bound.LimitCost.Monthly).To(BeNumerically("~", bound.Monthly-free.Monthly, 0.011))
			Expect(bound.LimitCost.Limits).
				To(ConsistOf(And(HaveField("NodePool", "mine"), HaveField("Resource", "nodes"), HaveField("Value", "2"))))
			Expect(run("estimate", "-f", fileOf(within("nodes: 2")...)).stdout).To(ContainSubstring(fmt.Sprintf(
				"%.2f EUR a month. A cheaper fleet is ruled out by:\n- NodePool mine's limit of 2 for nodes\n"+
					"  fix: raise spec.limits.nodes",
				bound.LimitCost.Monthly)))
		})

		It("says what the limit on nodes costs", func() {
			manifests := fileOf(webPods(50), agent, poolOfFamilies("starter, cloudnative", "", ""))
			report := runJSON[estimate.Report](0, "estimate", "-f", manifests, "--packing-node-limit", "4")
			Expect(report.LimitCost.Limits).To(ConsistOf(HaveField("Description", "the cluster's limit of 4 nodes")))
		})

		DescribeTable("counts the pods", func(pods int, manifests ...string) {
			Expect(estimated(manifests...).Fleet).To(SatisfyAll(HaveField("Pods", pods), HaveField("UnplacedPods", 0)))
		},
			Entry("of a Deployment with no replicas field", 1, appsObject("Deployment", "web", "", halfCPU)),
			Entry("of one that is scaled to zero", 0, webPods(0)),
			Entry("of a DaemonSet alone", 0, agent),
			Entry("of a StatefulSet", 3, appsObject("StatefulSet", "db", "replicas: 3", halfCPU)),
			Entry("of a ReplicationController", 3, strings.Replace(appsObject("ReplicationController", "web", "replicas: 3", halfCPU), "apps/v1", "v1", 1)),
			Entry("of a suspended Job", 0, appsObject("Job", "job", "suspend: true", halfCPU)),
			Entry("of two kinds with one name", 3, webPods(2), appsObject("StatefulSet", "web", "", halfCPU)),
			Entry("that were saved from a node", 1, "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {nodeName: old, "+halfCPU+"}, status: {phase: Running}}"),
			Entry("that have finished", 0, "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {"+halfCPU+"}, status: {phase: Succeeded}}"),
			Entry("at an autoscaler's minimum", 4, webPods(1),
				"{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: a}, spec: {minReplicas: 4, maxReplicas: 9, scaleTargetRef: {kind: Deployment, name: web}}}"),
			Entry("once, in what kubectl get all saves", 2, webPods(2),
				"{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web-5d, ownerReferences: [{kind: Deployment, name: web, controller: true}]}, spec: {replicas: 2, template: {spec: {"+halfCPU+"}}}}",
				"{apiVersion: v1, kind: Pod, metadata: {name: web-5d-x, ownerReferences: [{kind: ReplicaSet, name: web-5d, controller: true}]}, spec: {"+halfCPU+"}}",
				"{apiVersion: v1, kind: Pod, metadata: {name: web-6e-x, labels: {pod-template-hash: 6e}, ownerReferences: [{kind: ReplicaSet, name: web-6e, controller: true}]}, spec: {"+halfCPU+"}}"),
		)

		DescribeTable("buys what the API server's defaults call for", func(want map[string]int, manifests ...string) {
			Expect(plansOf(estimated(manifests...).Fleet)).To(Equal(want))
		},
			Entry("limits with no requests", map[string]int{"CLOUDNATIVE-8xCPU-16GB": 1},
				appsObject("Deployment", "web", "", "containers: [{name: app, resources: {limits: {cpu: 7, memory: 1Gi}}}]")),
			Entry("a LimitRange", map[string]int{"CLOUDNATIVE-8xCPU-16GB": 1}, appsObject("Deployment", "web", "", "containers: [{name: app}]"),
				"{apiVersion: v1, kind: LimitRange, metadata: {name: a}, spec: {limits: [{type: Container, defaultRequest: {cpu: 7, memory: 1Gi}}]}}"),
			Entry("a pod's own limits", map[string]int{"CLOUDNATIVE-8xCPU-16GB": 1},
				appsObject("Deployment", "web", "", "resources: {limits: {cpu: 7, memory: 1Gi}}, containers: [{name: app}]")),
			Entry("a pod's own limits above its containers' requests", map[string]int{"PREMIUM-2xCPU-4GB": 1}, webPods(1, "resources: {limits: {cpu: 7, memory: 9Gi}}")),
			Entry("a RuntimeClass's overhead", map[string]int{"CLOUDNATIVE-8xCPU-16GB": 1}, webPods(1, "runtimeClassName: kata"),
				"{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: kata}, handler: kata, overhead: {podFixed: {cpu: 7}}}"),
			Entry("a namespace's labels", map[string]int{"PREMIUM-2xCPU-4GB": 2}, "{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {team: shop}}}",
				webPods(2, apart("labelSelector: {matchLabels: {app: web}}, namespaceSelector: {matchLabels: {team: shop}}"))),
			Entry("mismatchLabelKeys", map[string]int{"PREMIUM-2xCPU-4GB": 1}, webPods(2, apart("labelSelector: {}, mismatchLabelKeys: [app]"))),
			Entry("matchLabelKeys with a revision", map[string]int{"PREMIUM-2xCPU-4GB": 1},
				webPods(1, apart("labelSelector: {}, matchLabelKeys: [pod-template-hash]")), appsObject("Deployment", "api", "", halfCPU)),
			Entry("ports on the host's network", map[string]int{"PREMIUM-2xCPU-4GB": 2},
				appsObject("Deployment", "web", "replicas: 2", "hostNetwork: true, containers: [{name: app, ports: [{containerPort: 80}]}]")),
			Entry("more volumes than a server takes", map[string]int{"PREMIUM-2xCPU-4GB": 2},
				appsObject("StatefulSet", "db", "replicas: 15, volumeClaimTemplates: [{metadata: {name: data}}]", "containers: [{name: app}]")),
		)

		It("gives a Job's pods its name as a label", func() {
			Expect(estimated(appsObject("Job", "job", "parallelism: 2",
				halfCPU+", "+apart("labelSelector: {matchLabels: {job-name: job}}"))).Jobs.Hourly).
				To(BeNumerically("~", 2*estimated(webPods(1)).Hourly, 1e-6))
		})

		It("does not send the user to a pod that is only in a file", func() {
			Expect(estimated(webPods(1, "resourceClaims: [{name: gpu, resourceClaimName: gpu}]")).Obstacles).To(ConsistOf(HaveField("Fix", HavePrefix("add the price"))))
		})

		It("buys a GPU for the pods that ask for one, by the month of 730 hours", func() {
			report := estimated(webPods(40), appsObject("Deployment", "model", "", "containers: [{name: app, resources: {limits: {nvidia.com/gpu: 1, cpu: 7, memory: 8Gi}}}]"))
			gpus := lo.Filter(report.Nodes, func(node estimate.Node, _ int) bool { return node.NodePool == "gpu" })
			Expect(gpus).To(ConsistOf(SatisfyAll(HaveField("Plan", "GPU-8xCPU-64GB-1xL4"), HaveField("Zone", "fi-hel2"))))
			Expect(gpus[0].Monthly).To(BeNumerically("~", gpus[0].Hourly*730, 0.01))
		})

		It("takes further rounds for pods that wait for their partner's zone", func() {
			follower := appsObject("Deployment", "follower", "replicas: 2", "containers: [{name: app, resources: {requests: {cpu: 7, memory: 1Gi}}}], "+
				"affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: web}}}]}}")
			report := runJSON[estimate.Report](0, "estimate", "-f", fileOf(webPods(1), follower), "--zone", "de-fra1,nl-ams1")
			Expect(report.Fleet).To(SatisfyAll(HaveField("Pods", 3), HaveField("Nodes", HaveEach(HaveField("Zone", report.Nodes[0].Zone)))))
		})

		It("keeps to a NodePool's limits, and names what is left out", func() {
			report := estimated(webPods(40), poolOfFamilies("premium", "", "limits: {cpu: 8}"))
			Expect(report.Pods).To(BeNumerically("~", 12, 3))
			Expect(obstaclesOf(report)).To(HaveKeyWithValue(estimate.Unplaced, ConsistOf(fmt.Sprintf("Deployment default/web (%d)", 40-report.Pods))))
			Expect(run("estimate", "-f", fileOf(webPods(40), poolOfFamilies("premium", "", "limits: {cpu: 8}"))).stdout).To(MatchRegexp(`This provider.*leaves out \d+ pods`))
		})

		It("keeps to a cap on spend", func() {
			report := estimated(webPods(40), poolOfFamilies("starter", `annotations: {karpenter.k8s.upcloud/max-hourly-cost: "0.10"}`, ""))
			Expect(report.Hourly).To(BeNumerically("~", 0.09, 0.01))
			Expect(report.Obstacles).To(ConsistOf(HaveField("Message", ContainSubstring("spend cap of 0.10 EUR"))))
		})

		It("says what rules out each NodePool for a pod that gets no node", func() {
			report := estimated(appsObject("Deployment", "web", "", "containers: [{name: app, resources: {requests: {cpu: 6, memory: 1Gi}}}]"), poolOfFamilies("starter", "", ""))
			Expect(report.Obstacles).To(ConsistOf(HaveField("Message", ContainSubstring("NodePool mine: needs 6 CPUs; the largest plan allowed"))))
		})

		It("prices a selector on an unknown label as if it were met, unless the NodePools are the user's", func() {
			pods := webPods(2, "nodeSelector: {group: old, kubernetes.io/os: linux}")
			report := estimated(pods)
			Expect(report.Pods).To(Equal(2))
			Expect(obstaclesOf(report)).To(Equal(map[estimate.ObstacleKind][]string{estimate.NodeSelector: {"Deployment default/web (group)"}}))
			Expect(estimated(pods, poolOfFamilies("premium", "", "")).UnplacedPods).To(Equal(2))
			Expect(estimated(webPods(2, "nodeSelector: {team: shop}"), poolOfFamilies("premium", "", "")).Obstacles).To(BeEmpty())
		})

		It("follows a NodeClass's disk, addresses and zone", func() {
			report := estimated(webPods(1), poolOfFamilies("cloudnative", "", ""), "{apiVersion: karpenter.k8s.upcloud/v1alpha1, kind: UpCloudNodeClass, metadata: {name: web}, "+
				"spec: {zones: [de-fra1], storage: {template: "+simulator.UbuntuTemplate+", size: 20, tier: standard}, network: {interfaces: [{type: utility}]}}}")
			Expect(report.Nodes).To(ConsistOf(SatisfyAll(HaveField("Plan", "CLOUDNATIVE-1xCPU-4GB"), HaveField("Zone", "de-fra1"), HaveField("DiskGB", 20))))
			Expect(report.Hourly).To(BeNumerically("~", 0.017857+20*0.00016, 1e-6))
		})

		DescribeTable("names the fault", func(message string, manifests ...string) {
			expectFailure(1, message, "estimate", "-f", fileOf(manifests...))
		},
			Entry("no workloads", "the files have no Deployment", poolOfFamilies("premium", "", "")),
			Entry("a quoted number", "spec.replicas", appsObject("Deployment", "web", `replicas: "3"`, halfCPU)),
			Entry("negative replicas", "Deployment default/web: spec.replicas is -1", webPods(-1)),
			Entry("too many pods", "over the limit of 20000 pods", webPods(2_000_000_000)),
			Entry("a negative request", "resources.requests.cpu is -1", appsObject("Deployment", "web", "", "containers: [{name: app, resources: {requests: {cpu: -1}}}]")),
			Entry("a pod's own negative request", "resources.requests.cpu is -1", webPods(1, "resources: {requests: {cpu: -1}}")),
			Entry("no containers", "containers: Required", appsObject("Deployment", "web", "", "")),
			Entry("a spread with no key", "topologyKey: Required", webPods(1, "topologySpreadConstraints: [{maxSkew: 1}]")),
			Entry("a comparison with no number", "Gt and Lt take one number",
				webPods(1, "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Gt}]}]}}}")),
			Entry("an operator that is for NodePools", `Unsupported value: "Gte"`,
				webPods(1, "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Gte}]}]}}}")),
			Entry("label keys with no selector", "matchLabelKeys needs one", webPods(1, "topologySpreadConstraints: [{maxSkew: 1, topologyKey: rack, matchLabelKeys: [app]}]")),
			Entry("an unknown zone", `no zone "mars-1"`, webPods(1), class("zones: [mars-1]")),
			Entry("only a static pool", "each NodePool has spec.replicas", webPods(1), poolOfFamilies("premium", "", "replicas: 2")),
		)

		It("needs files or a cluster", func() { expectFailure(1, "give workloads with -f", "estimate") })
	})

	It("takes the account's prices, stock and currency when there is a token", func() {
		sim.Configure(func(c *simulator.Config) { c.Currency = "USD" })
		sim.SetPrice("PREMIUM-4xCPU-8GB", "fi-hel1", 1)
		report := estimated(webPods(1))
		Expect(report).To(SatisfyAll(HaveField("Currency", "USD"), HaveField("ListPricesOf", ""), HaveField("Hourly", 0.01)))
		Expect(runJSON[estimate.Report](0, "estimate", "-f", fileOf(webPods(1)), "--list-prices").Currency).To(Equal("EUR"))
	})

	It("does not fall back on the list when the token is refused", func() {
		Expect(os.Setenv("UPCLOUD_TOKEN", "ucat_expired")).To(Succeed())
		expectFailure(1, "set UPCLOUD_TOKEN to a valid token", "estimate", "-f", exampleWorkloads)
	})

	It("has a built-in list that agrees with the simulator's published plans", func() {
		type listed struct {
			ListPricesOf string
			Plans        []struct {
				Plan, Zone, DiskTier, GPUModel string
				DiskGB, MemoryMiB, CPU         int
				HourlyPrice                    float64
			}
		}
		account := runJSON[listed](0, "plans", "--available")
		Expect(os.Setenv("UPCLOUD_TOKEN", "")).To(Succeed())
		expectFailure(1, "--list-prices needs none", "plans")
		Expect(run("plans", "--list-prices").stderr).To(ContainSubstring(published.Date))
		list := runJSON[listed](0, "plans", "--available", "--list-prices")
		Expect(list.ListPricesOf).To(Equal(published.Date))
		Expect(list.Plans).To(Equal(account.Plans))
	})
})
