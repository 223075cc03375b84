package cli_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/estimate"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("estimate, on a cluster of node groups with nothing installed", Ordered, func() {
	var (
		api     *cluster.APIServer
		sim     *simulator.Simulator
		servers []string
	)
	apply := func(manifests ...string) {
		GinkgoHelper()
		Expect(api.Apply(context.Background(), strings.Join(manifests, "\n---\n"))).To(Succeed())
	}
	// pod belongs to a Deployment, and runs on the node with that number.
	pod := func(app string, number int, spec string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s-%d, labels: {app: %[1]s, pod-template-hash: 5d}, "+
			"ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: %[1]s-5d, uid: a, controller: true}]}, spec: {nodeName: node-%[2]d, %s}}", app, number, spec)
	}
	report := func(args ...string) estimate.Report {
		GinkgoHelper()
		return runJSON[estimate.Report](0, append([]string{"estimate"}, args...)...)
	}

	BeforeAll(func() {
		sim = laptop()
		api = withoutCRDs.use()
		uks := sim.AddUKSCluster(simulator.UKSCluster{Zone: "de-fra1", PrivateNodeGroups: true})
		for _, group := range []simulator.NodeGroup{
			{Name: "main", Plan: "PREMIUM-8xCPU-32GB", Count: 2},
			{Name: "old", Plan: "4xCPU-8GB", Count: 1},
			{Name: "custom", Plan: "custom", Cores: 2, MemoryMiB: 4096, DiskGB: 30, DiskTier: "maxiops", Count: 1},
		} {
			servers = append(servers, lo.Must(sim.AddNodeGroup(uks.UUID, group)).Servers...)
		}
		for i, uuid := range servers {
			apply(fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: node-%d, labels: {group: main}}, spec: {providerID: 'upcloud:////%s'}}", i, uuid), pod("web", i, halfCPU))
		}
	})

	It("gives today's bill as the simulator charges it, and the saving", func() {
		now := time.Now()
		billed := lo.SumBy(sim.Bill(), func(charge simulator.Charge) float64 { return lo.Ternary(charge.To.Before(now), 0, charge.Cents/100) })
		Expect(sim.AttachDisk(servers[0], sim.AddVolume("de-fra1", "data", 500))).To(Succeed())
		r := report()
		Expect(r.Today.Nodes).To(HaveLen(4))
		Expect(r.Today.Hourly).To(BeNumerically("~", billed, 1e-5))
		// The cluster's current servers have no public address, so the estimated one has none either.
		Expect(r.Nodes).To(ConsistOf(SatisfyAll(HaveField("Plan", "CLOUDNATIVE-4xCPU-8GB"), HaveField("Zone", "de-fra1"), HaveField("Pods", 4))))
		Expect(r.Hourly).To(BeNumerically("~", 0.047619+50*0.000306, 1e-6))
		Expect(r.Saving.Hourly).To(BeNumerically("~", billed-r.Hourly, 1e-5))
		Expect(r.Obstacles).To(BeEmpty())
		Expect(run("estimate").stdout).To(MatchRegexp(`(?m)^Today +4 +0\.\d+ .*\nSaving .* 9\d% of today's bill`))
	})

	It("plans within the node limit of the cluster's plan, unless another is given", func() {
		sim.Configure(func(c *simulator.Config) { c.UKSNodeLimit = 2 })
		DeferCleanup(sim.Configure, func(c *simulator.Config) { c.UKSNodeLimit = 0 })
		pool := fileOf(strings.Replace(poolOfFamilies("starter", "", ""), "requirements: [",
			"requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [STARTER-1xCPU-2GB, STARTER-4xCPU-16GB]}, ", 1))
		Expect(report("-f", pool).LimitCost.Limits).To(ConsistOf(HaveField("Description", "the cluster's limit of 2 nodes")))
		Expect(report("-f", pool, "--packing-node-limit", "100").LimitCost).To(BeNil())
	})

	It("gives no saving without a token, as the Nodes do not name their plans", func() {
		GinkgoT().Setenv("UPCLOUD_TOKEN", "")
		r := report()
		Expect(r).To(SatisfyAll(HaveField("Pods", 4), HaveField("Saving", BeNil()), HaveField("Assumptions", ContainElement(ContainSubstring("Set UPCLOUD_TOKEN")))))
	})

	It("plans with the quota that the old nodes give back, and says that both do not fit at once", func() {
		sim.SetQuota(simulator.QuotaCores, 24)
		DeferCleanup(sim.SetQuota, simulator.QuotaCores, 1000)
		r := report()
		Expect(plansOf(r.Fleet)).To(Equal(map[string]int{"CLOUDNATIVE-4xCPU-8GB": 1}))
		Expect(r.Obstacles).To(ConsistOf(SatisfyAll(HaveField("Message", ContainSubstring("at once")), HaveField("Subjects", ConsistOf("cores (needs 4, and 2 are free)")))))
	})

	It("lists the workloads that a move could take down, and counts autoscalers and CronJobs", func() {
		stateful := strings.NewReplacer("ReplicaSet", "StatefulSet", "name: queue-5d", "name: queue")
		manifests := []string{
			pod("single", 0, halfCPU), stateful.Replace(pod("queue", 0, halfCPU)), stateful.Replace(pod("queue", 1, halfCPU)),
			"{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}, spec: {minReplicas: 2, " +
				"maxReplicas: 10, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}",
			"{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}, spec: {schedule: '@daily', " +
				"jobTemplate: {spec: {template: {spec: {restartPolicy: Never, " + halfCPU + "}}}}}}",
		}
		apply(manifests...)
		path := fileOf(manifests...)
		DeferCleanup(func(ctx context.Context) {
			Expect(api.Kubectl(ctx, "delete", "--force", "-f", path)).Error().NotTo(HaveOccurred())
		})
		r := report()
		Expect(obstaclesOf(estimate.Report{Obstacles: r.BeforeMove})).To(Equal(map[estimate.ObstacleKind][]string{
			estimate.SingleReplica: {"Deployment default/single"}, estimate.StatefulSet: {"StatefulSet default/queue"},
			estimate.NoBudget: {"Deployment default/web", "StatefulSet default/queue"},
		}))
		Expect(r).To(SatisfyAll(HaveField("Pods", 7), HaveField("Autoscaled.Minimum.Pods", 5), HaveField("Autoscaled.Maximum.Pods", 13),
			HaveField("Jobs.Pods", 1)))
		Expect(pageText("estimate")).To(MatchRegexp(`That saves .* Today's nodes 4 nodes .* Before a move`))
	})

	It("names what stands in the way", func() {
		const unsafe = "cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'"
		apply(
			pod("lazy", 0, "containers: [{name: app, image: pause}]"),
			pod("picky", 1, halfCPU+", nodeSelector: {group: main}"),
			pod("db", 1, halfCPU+", volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"),
			pod("logs", 1, halfCPU+", volumes: [{name: spool, hostPath: {path: /var/spool}}]"),
			pod("reader", 1, "containers: [{name: app, image: pause, resources: {requests: {cpu: 1m, memory: 1Mi}}, "+
				"volumeMounts: [{name: proc, mountPath: /host, readOnly: true}]}], volumes: [{name: proc, hostPath: {path: /proc}}]"),
			"{apiVersion: v1, kind: Pod, metadata: {name: bare, annotations: {karpenter.sh/do-not-disrupt: 'true', "+unsafe+"}}, spec: {nodeName: node-0, "+halfCPU+"}}",
			"{apiVersion: v1, kind: Pod, metadata: {name: pinned, annotations: {"+unsafe+"}}, spec: {nodeName: node-0, "+halfCPU+"}}",
			"{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: 0, selector: {matchLabels: {app: web}}}}",
			"{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: idle}, spec: {maxUnavailable: 0, selector: {matchLabels: {app: none}}}}",
			"{apiVersion: v1, kind: PersistentVolume, metadata: {name: data}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], local: {path: /data}, "+
				"nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-1]}]}]}}}}",
			"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, annotations: {pv.kubernetes.io/bind-completed: 'yes'}}, "+
				"spec: {volumeName: data, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}",
		)
		r := report()
		Expect(r.Fleet).To(SatisfyAll(HaveField("Pods", 11), HaveField("UnplacedPods", 0)))
		Expect(obstaclesOf(r)).To(Equal(map[estimate.ObstacleKind][]string{
			estimate.NoRequests:   {"Deployment default/lazy"},
			estimate.NodeSelector: {"Deployment default/picky (group)"},
			estimate.LocalVolume:  {"Deployment default/db (data)", "Deployment default/logs (spool)"},
			estimate.Budget:       {"PodDisruptionBudget default/web"},
			estimate.DoNotDisrupt: {"Pod default/bare"},
			estimate.SafeToEvict:  {"Pod default/pinned"},
			estimate.NoController: {"Pod default/bare", "Pod default/pinned"},
		}))
	})

	It("takes NodePools from a file, and counts no saving on a node whose pod they cannot take", func() {
		r := report("-f", fileOf(poolOfFamilies("starter", "", "")))
		Expect(r.Nodes).To(HaveEach(HaveField("Plan", HavePrefix("STARTER"))))
		Expect(obstaclesOf(r)).To(HaveKeyWithValue(estimate.Unplaced, ConsistOf("Deployment default/picky (1)")))
		Expect(r.Today.Nodes[1].Stays).To(ContainSubstring("no place"))
		Expect(r.Saving.Hourly).To(BeNumerically("~", r.Today.Hourly-r.Today.Nodes[1].Hourly-r.Hourly, 1e-5))
	})

	It("leaves the control plane's nodes and their pods where they are", func() {
		apply(fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: node-1, labels: {node-role.kubernetes.io/control-plane: ''}}, spec: {providerID: 'upcloud:////%s'}}", servers[1]))
		r := report()
		Expect(r.Pods).To(Equal(6))
		Expect(r.Today.Nodes[1].Stays).To(Equal("it runs the control plane"))
	})

	It("finds a server by its hostname if the provider ID is not UpCloud's, unless the name is shared or the Node is another cloud's", func() {
		for _, hostname := range []string{"k3s", "bare.example.com", "twin", "twin", "elsewhere"} {
			sim.SeedServer(simulator.Server{Hostname: hostname, Zone: "de-fra1", Plan: "PREMIUM-2xCPU-4GB"})
		}
		node := func(name, id string) string {
			return fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s}, spec: {providerID: '%s'}}", name, id)
		}
		apply(node("k3s", "k3s://k3s"), node("bare", ""))
		Expect(report()).To(SatisfyAll(HaveField("Saving", Not(BeNil())), HaveField("Assumptions", ContainElement(ContainSubstring("hostnames")))))
		apply(node("twin", "rke2://twin"), node("elsewhere", "aws:///eu-north-1a/i-1"))
		Expect(lo.Filter(report().Today.Nodes, func(node estimate.CurrentNode, _ int) bool { return node.Cost == nil })).To(
			ConsistOf(HaveField("Name", "twin"), HaveField("Name", "elsewhere")))
	})

	It("lets check -f judge a cap before the CRDs are there", func() {
		Expect(passingCheck("-f", file(class("zones: [fi-hel1]")+pool), "--max-hourly-cost", "0.01")).To(reports("spend cap", "warning", "has a spend cap of 0.01 EUR"))
	})

	It("ignores the cluster when the files have workloads", func() {
		Expect(report("-f", fileOf(webPods(1)))).To(SatisfyAll(HaveField("Pods", 1), HaveField("Today", BeNil())))
	})
})
