package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/estimate"
)

var _ = Describe("estimate, on what is not a plain Deployment", func() {
	const requests = "resources: {requests: {cpu: 500m, memory: 1Gi}}"
	const onDatabases = "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " +
		"{nodeSelectorTerms: [{matchExpressions: [{key: role, operator: In, values: [db]}]}]}}}"
	custom := func(apiVersion, kind, spec string) string {
		return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: a, labels: {strimzi.io/cluster: a}}, spec: {%s}}", apiVersion,
			kind, spec)
	}
	scaler := func(least, most int) string {
		return fmt.Sprintf("{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: a}, "+
			"spec: {minReplicas: %d, maxReplicas: %d, scaleTargetRef: {kind: Deployment, name: web}}}", least, most)
	}
	BeforeEach(func() {
		laptop()
		GinkgoT().Setenv("UPCLOUD_TOKEN", "")
	})

	DescribeTable("prices an operator's pods as a Deployment's of the same size", func(pods int, manifests ...string) {
		r := estimated(manifests...)
		Expect(r).To(SatisfyAll(HaveField("Pods", pods), HaveField("LeftOut", BeEmpty()), HaveField("Cost", estimated(webPods(pods)).Cost)))
	},
		Entry("Kafka with ZooKeeper", 7, custom("kafka.strimzi.io/v1beta2", "Kafka",
			"kafka: {replicas: 3, "+requests+"}, zookeeper: {replicas: 3, "+requests+"}, entityOperator: {topicOperator: {"+requests+"}}")),
		Entry("a Kafka node pool with its cluster's resources", 5,
			custom("kafka.strimzi.io/v1", "Kafka", "kafka: {"+requests+"}"), custom("kafka.strimzi.io/v1", "KafkaNodePool", "replicas: 5")),
		Entry("CloudNativePG", 3, custom("postgresql.cnpg.io/v1", "Cluster", "instances: 3, "+requests),
			custom("postgresql.cnpg.io/v1", "ScheduledBackup", "")),
		Entry("Elasticsearch", 5, custom("elasticsearch.k8s.elastic.co/v1", "Elasticsearch", fmt.Sprintf(
			"nodeSets: [{count: 3, %[1]s}, {count: 2, %[1]s}]",
			"podTemplate: {spec: {containers: [{name: elasticsearch, "+requests+"}]}}"))),
		Entry("Prometheus in shards", 6, custom("monitoring.coreos.com/v1", "Prometheus", "replicas: 2, shards: 3, "+requests),
			custom("monitoring.coreos.com/v1", "ServiceMonitor", "")),
		Entry("a Rollout", 4, custom("argoproj.io/v1alpha1", "Rollout", "replicas: 4, template: {spec: {"+halfCPU+"}}")),
		Entry("a Rollout that avoids another app", 10, custom("argoproj.io/v1alpha1", "Rollout",
			"replicas: 10, template: {spec: {"+halfCPU+", "+apart("labelSelector: {matchLabels: {tier: db}}")+"}}")),
		Entry("a Prometheus that avoids another app", 4, custom("monitoring.coreos.com/v1", "Prometheus",
			"replicas: 4, "+requests+", "+apart("labelSelector: {matchLabels: {app.kubernetes.io/name: db}}"))),
		Entry("a Rollout that scales its Deployment down", 4, webPods(4), custom("argoproj.io/v1alpha1", "Rollout",
			"replicas: 4, workloadRef: {kind: Deployment, name: web, scaleDown: onsuccess}")),
		Entry("a Rollout of a Deployment", 4, webPods(0),
			custom("argoproj.io/v1alpha1", "Rollout", "replicas: 4, workloadRef: {kind: Deployment, name: web}")),
	)

	DescribeTable("keeps an operator's pods apart where it must", func(manifest string) {
		Expect(estimated(manifest).Nodes).To(HaveLen(3))
	},
		Entry("CloudNativePG", custom("postgresql.cnpg.io/v1", "Cluster",
			"instances: 3, affinity: {podAntiAffinityType: required}, "+requests)),
		Entry("Kafka", custom("kafka.strimzi.io/v1", "Kafka",
			"kafka: {replicas: 3, template: {pod: {"+apart("labelSelector: {matchLabels: {strimzi.io/name: a-kafka}}")+"}}}")),
	)

	DescribeTable("keeps an operator's node affinity", func(manifests ...string) {
		Expect(estimated(manifests...).Obstacles).To(ConsistOf(HaveField("Kind", estimate.NodeSelector)))
	},
		Entry("CloudNativePG", custom("postgresql.cnpg.io/v1", "Cluster", requests+", "+onDatabases)),
		Entry("a Kafka node pool", custom("kafka.strimzi.io/v1", "Kafka", "kafka: {"+requests+"}"),
			custom("kafka.strimzi.io/v1", "KafkaNodePool", "replicas: 1, template: {pod: {"+onDatabases+"}}")),
	)

	It("gives an operator's default memory to pods that name none", func() {
		Expect(estimated(custom("elasticsearch.k8s.elastic.co/v1", "Elasticsearch", "nodeSets: [{count: 8}]")).Cost).
			To(Equal(estimated(appsObject("Deployment", "web", "replicas: 8",
				"containers: [{name: a, resources: {requests: {memory: 2Gi}}}]")).Cost))
	})

	DescribeTable("names a field of an operator's object that it cannot read", func(message, spec string) {
		expectFailure(1, message, "estimate", "-f", fileOf(custom("postgresql.cnpg.io/v1", "Cluster", spec)))
	},
		Entry(nil, "Cluster default/a: in spec, instances must be a whole number", "instances: three"),
		Entry(nil, "resources cannot be read", "resources: {requests: {cpu: lots}}"),
		Entry(nil, "resources must be an object", "resources: [1]"),
		Entry(nil, "spec.instances takes the workloads over the limit", "instances: 2000000000"),
	)

	It("gives the range of the autoscalers", func() {
		r := estimated(webPods(6), scaler(2, 40))
		Expect(r.Pods).To(Equal(6))
		Expect(r.Autoscaled.Minimum.Cost).To(Equal(estimated(webPods(2)).Cost))
		Expect(r.Autoscaled.Maximum.Cost).To(Equal(estimated(webPods(40)).Cost))
		Expect(estimated(webPods(1), custom("keda.sh/v1alpha1", "ScaledObject",
			"maxReplicaCount: 9, scaleTargetRef: {name: web}")).Autoscaled).
			To(SatisfyAll(HaveField("Minimum.Pods", 0), HaveField("Maximum.Pods", 9)))
		Expect(estimated(webPods(1), scaler(1, 1<<30))).To(SatisfyAll(HaveField("Autoscaled.Maximum", BeNil()),
			HaveField("LeftOut", ConsistOf(ContainSubstring("over the limit")))))
	})

	It("counts Jobs, CronJobs and a chart's tests apart from what always runs", func() {
		const large = "containers: [{name: app, resources: {requests: {cpu: 3, memory: 1Gi}}}]"
		r := estimated(webPods(1), appsObject("Job", "migrate", "parallelism: 5, completions: 2", large),
			"{apiVersion: v1, kind: Pod, metadata: {name: test, annotations: {helm.sh/hook: test}}, spec: {"+large+"}}",
			"{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}, spec: {jobTemplate: {spec: "+
				"{template: {spec: {"+large+"}}}}}}",
			"{apiVersion: batch/v1, kind: CronJob, metadata: {name: paused}, spec: {suspend: true, jobTemplate: {spec: {template: "+
				"{spec: {"+large+"}}}}}}")
		Expect(r.Monthly).To(Equal(26.00))
		Expect(r.Jobs).To(SatisfyAll(HaveField("Pods", 4), HaveField("Hourly", BeNumerically(">", r.Hourly)),
			HaveField("Workloads", ConsistOf("CronJob default/nightly", "Job default/migrate", "Pod default/test"))))
	})

	It("sets what it leaves out right under the totals", func() {
		Expect(run("estimate", "-f", fileOf(webPods(1), custom("helm.toolkit.fluxcd.io/v2", "HelmRelease", ""),
			custom("cert-manager.io/v1", "Certificate", ""),
			"{apiVersion: v1, kind: Pod, metadata: {name: a, ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: a, controller: true}]}, spec: {"+halfCPU+"}}",
		)).stdout).To(MatchRegexp(`Plain Karpenter .*\n\nNot in these totals:\n- .*add the DaemonSets\n- ` +
			`any pods that HelmRelease.helm.toolkit.fluxcd.io makes \(a\)\n\n`))
	})

	It("passes over another cloud's NodePools in a folder, and names their file", func() {
		folder := GinkgoT().TempDir()
		Expect(os.Mkdir(filepath.Join(folder, "aws"), 0o700)).To(Succeed())
		ours := poolOfFamilies("premium", "", "")
		for name, text := range map[string]string{
			"web.yaml": webPods(1), "kustomization.yaml": "{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization, " +
				"resources: [web.yaml]}",
			"aws/pool.yaml": strings.Replace(ours, "karpenter.k8s.upcloud, kind: UpCloudNodeClass",
				"karpenter.k8s.aws, kind: EC2NodeClass", 1),
		} {
			Expect(os.WriteFile(filepath.Join(folder, name), []byte("---\n"+text), 0o600)).To(Succeed())
		}
		r := run("estimate", "-R", "-f", folder)
		Expect(r.code).To(BeZero(), r.stderr)
		Expect(r.stderr).To(ContainSubstring("pool.yaml, NodePool mine is passed over"))
		expectFailure(1, "manifests.yaml, NodePool mine: spec.template.spec.nodeClassRef", "estimate", "-f",
			fileOf(webPods(1), strings.Replace(ours, "UpCloudNodeClass", "UpcloudNodeClass", 1)))
	})

	It("names one NodePool for a pod that tolerates none of many", func() {
		manifests := []string{webPods(1)}
		for i := range 60 {
			manifests = append(manifests, strings.NewReplacer("name: mine", fmt.Sprint("name: pool-", i), "requirements:",
				"taints: [{key: a, effect: NoSchedule}], requirements:").
				Replace(poolOfFamilies("premium", "", "")))
		}
		Expect(estimated(manifests...).Obstacles).To(ConsistOf(SatisfyAll(HaveField("Kind", estimate.Unplaced),
			HaveField("Message", MatchRegexp(`estimate. NodePool pool-\d+: the pod does not tolerate the taint a:NoSchedule. `+
				`Other NodePools \(59\) are not meant for them$`)))))
	})

	It("says first that a GPU moves the fleet to another zone", func() {
		path := fileOf(appsObject("Deployment", "model", "", "containers: [{name: app, resources: {limits: {nvidia.com/gpu: 1}}}]"))
		Expect(run("estimate", "-f", path).stdout).To(HavePrefix("The fleet is in fi-hel2, as some pods ask for a GPU."))
		Expect(run("estimate", "-f", path, "--zone", "fi-hel2").stdout).To(HavePrefix("NODEPOOL"))
	})

	It("draws a page on which names stay text", func() {
		const name = `<img src=x onerror=alert(1)>"`
		text := pageText("estimate", "-f", fileOf(strings.Replace(webPods(2), "{name: web}", "{name: web, namespace: '"+name+"'}", 1),
			appsObject("DaemonSet", "agent", "", "containers: [{name: app, resources: {requests: {cpu: 200m, memory: 256Mi}}}]")))
		Expect(text).To(SatisfyAll(HavePrefix("Estimate"), ContainSubstring("26.00 EUR a month"), ContainSubstring(name+" 2 pods"),
			ContainSubstring("(DaemonSets)")))
	})

	It("draws a replay over time", func() {
		Expect(pageText("estimate", "--trace", file("start,minutes,count\n0,90,2\n30,10,9\n"))).To(MatchRegexp(
			`EUR over 1.5 hours .* Plain Karpenter \d.* Node groups of a fixed size .* The fleet's price, .* Billed so far, .* 1.5 h`))
	})
})
