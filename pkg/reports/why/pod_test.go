package why_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/why"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

const (
	withVolume = "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]"
	byZone     = "topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: web}}"
	spread     = "topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, " + byZone + "}]"
	apart      = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{" + byZone + "}]}}"
)

var (
	oneCPU   = requesting("cpu: 1")
	oneGPU   = requesting("nvidia.com/gpu: 1")
	mostCPUs = requesting("cpu: 1500m")
)

func nodeAffinity(terms string) string {
	return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + terms + "]}}}"
}

// fullNode adds a node that has no room for a pod with one more CPU.
func fullNode(s *scene) {
	node, _ := s.node(small)
	s.running("old", node, mostCPUs)
}

func pvc(spec string) func(*scene) {
	return func(s *scene) {
		add(s, from[corev1.PersistentVolumeClaim](`{metadata: {name: data, namespace: shop, annotations: {pv.kubernetes.io/bind-completed: "yes"}}, spec: {`+spec+`}}`))
	}
}

func capped(amount string) func(*scene) {
	return func(s *scene) { s.pool.Annotations = map[string]string{v1alpha1.AnnotationMaxHourlyCost: amount} }
}

var _ = Describe("A pod that waits", func() {
	DescribeTable("is told the one thing that rules a NodePool out", func(spec string, arrange func(*scene), pattern string) {
		s := newScene()
		if arrange != nil {
			arrange(s)
		}
		answer := s.whyPod(s.pod("web", spec))
		Expect(answer.NodePools).NotTo(BeEmpty(), told(answer.Reason))
		own := lo.FindOrElse(answer.NodePools, answer.NodePools[0], func(pool why.PoolAnswer) bool { return pool.NodePool == s.pool.Name })
		Expect(told(own.Reason)).To(MatchRegexp(pattern))
		Expect(own.Verdict).To(Equal(why.No))
		Expect(answer.Code).To(Equal(why.RuledOut))
	},
		Entry("CPU", requesting("cpu: 6"), nil,
			`^TooLarge: needs 6 CPUs; the largest plan allowed, PREMIUM-2xCPU-4GB, offers 1\.9\d* => allow a plan such as \S+-[68]xCPU`),
		Entry("DaemonSets that fit no plan", oneCPU, func(s *scene) { s.daemon(requesting("cpu: 500")) }, `^TooLarge: no plan allowed has room for the DaemonSets`),
		Entry("CPU after DaemonSets", mostCPUs, func(s *scene) { s.daemon(requesting("cpu: 600m")) }, `needs 1.5 CPUs; .* offers 1\.3\d* after DaemonSets take 0.6 =>`),
		Entry("memory", requesting("cpu: 1, memory: 8Gi"), nil, `needs 8Gi of memory; .* offers [23]\.\d+Gi =>`),
		Entry("more than any plan has", requesting("cpu: 900"), nil, `=> lower the request, as no plan is large enough`),
		Entry("two resources that no plan has together", requesting("cpu: 3, memory: 10Gi"), func(s *scene) { s.allow("PREMIUM-4xCPU-8GB", "PREMIUM-2xCPU-16GB") },
			`needs 3 CPUs and 10Gi of memory; no plan allowed offers all of that at once`),
		Entry("a GPU", oneGPU, func(s *scene) { s.inZones("fi-hel2") }, `needs 1 GPU; no plan allowed has any => allow a plan such as GPU-`),
		Entry("an unknown resource", requesting("example.com/dongle: 1"), nil, `needs 1 of example.com/dongle; .*NodeOverlay`),
		Entry("disk", requesting("ephemeral-storage: 500Gi"), nil, `needs 500Gi of ephemeral storage; .* => raise spec.storage.size`),
		Entry("a taint, before the size", requesting("cpu: 6"), func(s *scene) {
			s.pool.Spec.Template.Spec.Taints = *from[[]corev1.Taint]("[{key: soft, effect: PreferNoSchedule}, {key: team, value: a, effect: NoSchedule}]")
		}, `^Taint: .* team=a:NoSchedule => .*\{key: team,`),
		Entry("requirements that leave no plan, though another NodePool has a taint", oneCPU, func(s *scene) {
			s.allow("m5.large")
			s.pool.Spec.Weight = new(int32(10))
			s.addPool("other", small).Spec.Template.Spec.Taints = *from[[]corev1.Taint]("[{key: team, effect: NoSchedule}]")
		}, `^NoPlans: `),
		Entry("a label's value", "nodeSelector: {team: b}", func(s *scene) { s.pool.Spec.Template.Labels = map[string]string{"team": "a"} },
			`^Selector: selects team=b; its nodes would have a =>`),
		Entry("a mistyped label", "nodeSelector: {taem-name: a}", func(s *scene) { s.pool.Spec.Template.Labels = map[string]string{"team-name": "a"} },
			`no such label => if team-name was meant`),
		Entry("a label of AWS's", "nodeSelector: {karpenter.k8s.aws/instance-cpu: '2'}", nil, `^Selector: .* => .*karpenter.k8s.upcloud/instance-cpu`),
		Entry("a zone", "nodeSelector: {topology.kubernetes.io/zone: de-fra1}", nil, `would have fi-hel1 => add the zone to spec.zones`),
		Entry("the second part of an affinity",
			nodeAffinity(`{matchExpressions: [{key: kubernetes.io/os, operator: In, values: [linux]}, {key: karpenter.k8s.upcloud/instance-cpu, operator: Gt, values: ["4"]}]}`), nil,
			`affinity for karpenter.k8s.upcloud/instance-cpu Gt 4; its nodes would have 2 => allow that in the NodePool`),
		Entry("the size, when the second term of an affinity fits", requesting("cpu: 6")+", "+
			nodeAffinity(`{matchExpressions: [{key: team, operator: Exists}]}, {matchExpressions: [{key: kubernetes.io/os, operator: Exists}]}`), nil, `^TooLarge`),
		Entry("a volume's zone", withVolume, func(s *scene) {
			pvc("volumeName: disk")(s)
			add(s, from[corev1.PersistentVolume](`{metadata: {name: disk}, spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: region, operator: In, values: [de-fra1]}]}]}}}}`))
		}, `^VolumeZone: the pod's volume data is in zone de-fra1; its nodes would have fi-hel1 => add the zone`),
		Entry("a host port", "containers: [{name: main, ports: [{hostPort: 81}, {hostPort: 80}]}]", func(s *scene) { s.daemon("containers: [{name: main, ports: [{hostPort: 80}]}]") },
			`^HostPort: needs host port 80,`),
		Entry("a spread over the zone of another NodePool", oneCPU+", "+spread, func(s *scene) {
			fullNode(s)
			s.inZones("fi-hel1", "de-fra1")
			s.pool.Spec.Template.Spec.Requirements = append(s.pool.Spec.Template.Spec.Requirements, rig.In(zone, "fi-hel1"))
			s.pool.Spec.Weight = new(int32(10))
			s.addPool("other", small).Spec.Limits = *from[karpv1.Limits]("{cpu: 0}")
		}, `^TopologySpread: must spread over topology.kubernetes.io/zone with a maxSkew of 1, which rules out fi-hel1`),
		Entry("its anti-affinity", oneCPU+", "+apart, fullNode, `^PodAntiAffinity: must not share its topology.kubernetes.io/zone with a pod that has app=web`),
		Entry("the anti-affinity of others", oneCPU, func(s *scene) {
			node, _ := s.node(small)
			s.running("old", node, apart)
		}, `^PodAntiAffinity: the anti-affinity of other pods`),
		Entry("its affinity", "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: db}}}]}}", nil,
			`^PodAffinity: .* app=db, which rules out a new node`),
		Entry("requirements that leave no plan", oneCPU, func(s *scene) { s.allow("m5.large") }, `^NoPlans: .*m5.large.* leaves no plan`),
		Entry("a limit", oneCPU, func(s *scene) { fullNode(s); s.limit("cpu", "3") },
			`^Limit: its limit is 3 CPUs and its nodes have 2; the smallest plan that fits, PREMIUM-2xCPU-4GB, would add 2 => raise spec.limits.cpu`),
		Entry("a limit on nodes", oneCPU, func(s *scene) { fullNode(s); s.limit("nodes", "1") }, `^Limit: its limit is 1 node and its nodes have 1;`),
		Entry("quota", oneCPU, func(s *scene) { s.Simulator.SetQuota(simulator.QuotaCores, 1) }, `^Quota: PREMIUM-2xCPU-4GB in fi-hel1 would fit, but .* cores => ask UpCloud`),
		Entry("the quota of GPUs", oneGPU, func(s *scene) { s.inZones("fi-hel2"); s.allow(gpu); s.Simulator.SetQuota(simulator.QuotaGPUs, 0) }, `^Quota: .* GPUs`),
		Entry("stock", oneGPU, func(s *scene) { s.inZones("fi-hel2"); s.allow(gpu); s.Simulator.SetGPUStock(gpu, "fi-hel2", 0) }, `^Stock: GPU-.* none in stock`),
		Entry("a plan that the zone lacks", oneGPU, func(s *scene) { s.allow(gpu) }, `^NotSold: GPU-\S+ in fi-hel1 would fit, but it is not sold there`),
		Entry("a discontinued plan", "nodeSelector: {node.kubernetes.io/instance-type: "+small+"}", func(s *scene) {
			s.pool.Spec.Template.Spec.Requirements = nil
			s.Simulator.DiscontinuePlan(small)
		}, `^Discontinued: PREMIUM-2xCPU-4GB .* => have the pod select a current plan, or list this one`),
		Entry("a discontinued plan that the pod does not name", oneCPU, func(s *scene) {
			s.pool.Spec.Template.Spec.Requirements = *from[[]karpv1.NodeSelectorRequirementWithMinValues](
				`[{key: karpenter.k8s.upcloud/instance-cpu, operator: In, values: ["2"]}, {key: karpenter.k8s.upcloud/instance-memory, operator: In, values: ["4096"]}]`)
			for _, plan := range s.Simulator.Plans() {
				s.Simulator.DiscontinuePlan(plan.Name)
			}
		}, `^Discontinued: .* => allow a current plan, or list this one`),
		Entry("a plan that the built-in list lacks", "nodeSelector: {node.kubernetes.io/instance-type: old}", func(s *scene) { s.noToken = true },
			`^Selector: .* => no current plan has that, .*UPCLOUD_TOKEN`),
		Entry("a pause", oneCPU, func(s *scene) {
			s.pool.StatusConditions().SetFalse(v1alpha1.ConditionLaunchesHealthy, "NodesNotJoining", "3 servers did not join")
		}, `^Paused: it is paused \(NodesNotJoining\): 3 servers did not join`),
		Entry("its cap", oneCPU, func(s *scene) { fullNode(s); capped("0.05")(s) }, `^SpendCap: NodePool default has a spend cap of 0.05 EUR .*PREMIUM-2xCPU-4GB, costs 0.0\d+ EUR an hour => raise its annotation`),
		Entry("the cluster's cap", oneCPU, func(s *scene) { capped("5")(s); s.clusterCap = "0.01" }, `^SpendCap: the cluster has .* => raise settings.maxHourlyCost`),
		Entry("a cap that cannot be read", oneCPU, capped("0,50"), `^SpendCap: .*"0,50", which cannot be read`),
		Entry("a class that is not ready", oneCPU, func(s *scene) {
			s.inZones("xx-nowhere1")
			s.pool.StatusConditions().SetFalse(karpv1.ConditionTypeNodeClassReady, "NotReady", "")
		}, `^NotReady: its UpCloudNodeClass \S+ is not ready: .*xx-nowhere1`),
		Entry("a missing class", oneCPU, func(s *scene) { s.pool.Spec.Template.Spec.NodeClassRef.Name += "x" }, `does not exist => create it, or correct nodeClassRef.name to class-`),
		Entry("a mistyped kind", oneCPU, func(s *scene) { s.pool.Spec.Template.Spec.NodeClassRef.Kind = "UpcloudNodeClass" }, `^OtherProvider: .* => .*UpCloudNodeClass`),
		Entry("a static NodePool", oneCPU, func(s *scene) { s.pool.Spec.Replicas = new(int64(2)) }, `^Static: it is static: it keeps 2 nodes`),
	)

	DescribeTable("is told where it stands", func(spec string, arrange func(*scene, *corev1.Pod), pattern string) {
		s := newScene()
		pod := s.pod("web", spec)
		if arrange != nil {
			arrange(s, pod)
		}
		Expect(told(s.whyPod(pod).Reason)).To(MatchRegexp(pattern))
	},
		Entry(nil, oneCPU, nil, `^WillLaunch: .*NodePool default would buy PREMIUM-2xCPU-4GB in fi-hel1 at 0.0\d+ EUR an hour, for 1 pod`),
		Entry(nil, oneCPU, func(s *scene, _ *corev1.Pod) {
			s.pool.StatusConditions().SetFalse(v1alpha1.ConditionLaunchesHealthy, "NodesNotJoining", "")
			s.pool.Generation++
		}, `^WillLaunch`),
		Entry(nil, oneCPU, func(s *scene, _ *corev1.Pod) {
			s.pool.StatusConditions().SetFalse(v1alpha1.ConditionLaunchesHealthy, "NodesNotJoining", "")
			s.addPool("fallback", large)
		}, `^WillLaunch: .*NodePool fallback`),
		Entry(nil, oneCPU, func(s *scene, _ *corev1.Pod) { s.node(small) }, `^FitsNode: it fits on node claim-`),
		Entry(nil, oneCPU, func(s *scene, _ *corev1.Pod) { s.launch(small) }, `^NodeOnItsWay: NodeClaim claim-\S+ \(PREMIUM-2xCPU-4GB\) .* has not joined`),
		Entry(nil, oneCPU, func(s *scene, _ *corev1.Pod) {
			add(s, s.Claim(s.class)).StatusConditions().SetUnknownWithReason(karpv1.ConditionTypeLaunched, "Throttled", "too many calls")
		}, `^WaitsForLaunch: .*too many calls`),
		Entry(nil, oneCPU, func(s *scene, _ *corev1.Pod) { s.limit("cpu", "2"); s.pod("larger", mostCPUs) }, `^CrowdedOut`),
		Entry(nil, oneCPU, func(s *scene, _ *corev1.Pod) { s.objects = s.objects[1:] }, `^NoNodePools`),
		Entry(nil, "schedulingGates: [{name: example.com/quota}]", func(_ *scene, pod *corev1.Pod) { pod.Status.Conditions = nil }, `^Gated: .*example.com/quota`),
		Entry(nil, "schedulerName: mine", func(_ *scene, pod *corev1.Pod) { pod.Status.Conditions = nil }, `^NotTried: its scheduler, mine,`),
		Entry(nil, "nodeName: old", func(_ *scene, pod *corev1.Pod) { pod.Status.Phase = corev1.PodRunning }, `^Scheduled: it is running on node old`),
		Entry(nil, "nodeName: old", nil, `^Scheduled: .* has not started`),
		Entry(nil, oneCPU, func(_ *scene, pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed }, `^Finished`),
		Entry(nil, oneCPU, func(_ *scene, pod *corev1.Pod) { pod.Status.NominatedNodeName = "old" }, `^Preempting`),
		Entry(nil, oneCPU, func(_ *scene, pod *corev1.Pod) {
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Controller: new(true)}}
		}, `^DaemonSetPod`),
		Entry(nil, nodeAffinity("{matchExpressions: [{key: karpenter.sh/nodepool, operator: DoesNotExist}]}"), nil, `^Ignored: it requires a node without`),
		Entry(nil, "nodeSelector: {kubernetes.io/hostname: old}", nil, `^Ignored: it selects nodes by kubernetes.io/hostname`),
		Entry(nil, withVolume, nil, `^VolumeNotReady: .* data does not exist`),
		Entry(nil, withVolume, func(s *scene, _ *corev1.Pod) { pvc("")(s) }, `^VolumeNotReady: .* names no StorageClass`),
		Entry(nil, withVolume, func(s *scene, _ *corev1.Pod) { pvc("storageClassName: fast")(s) }, `^VolumeNotReady: .* fast, which does not exist`),
		Entry(nil, withVolume, func(s *scene, _ *corev1.Pod) {
			pvc("storageClassName: fast")(s)
			add(s, from[storagev1.StorageClass]("{metadata: {name: fast}, volumeBindingMode: Immediate}"))
		}, `^VolumeNotReady: .* binds before a node is chosen => .*WaitForFirstConsumer`),
	)

	It("gets an answer from each NodePool, in the order of their weights", func() {
		s := newScene()
		s.addPool("roomy", large).Spec.Weight = new(int32(5))
		Expect(s.whyPod(s.pod("web", requesting("cpu: 6"))).NodePools).To(HaveExactElements(
			SatisfyAll(HaveField("NodePool", "roomy"), HaveField("Verdict", why.Yes), HaveField("Plan", large), HaveField("HourlyPrice", BeNumerically(">", 0))),
			SatisfyAll(HaveField("NodePool", "default"), HaveField("Code", why.TooLarge))))
	})

	DescribeTable("is told exactly what the controller holds back", func(source v1alpha1.BlockSource, kind string, code why.Code) {
		s := newScene()
		block := v1alpha1.Block{
			BlockScope: v1alpha1.BlockScope{Source: source, Plan: small}, Kind: kind, Message: "it failed",
			Until: metav1.NewTime(s.Clock.Now().Add(time.Minute)),
		}
		if source == availability.SourceFailedNodes {
			block.Pool = v1alpha1.RevisionOf(s.pool)
			s.pool.StatusConditions().SetFalse(v1alpha1.ConditionLaunchesHealthy, kind, "one server at a time")
		} else {
			s.class.StatusConditions().SetFalse(v1alpha1.ConditionLaunchesHealthy, kind, "it failed")
		}
		s.class.Status.Blocks = []v1alpha1.Block{block}
		s.addPool("roomy", large)
		answer := s.whyPod(s.pod("web", oneCPU))
		Expect(answer.Code).To(Equal(why.WillLaunch))
		Expect(answer.NodePools).To(ConsistOf(
			And(HaveField("Verdict", why.No), HaveField("Code", code), HaveField("Message", ContainSubstring("it failed; not launching"))),
			And(HaveField("Verdict", why.Yes), HaveField("Plan", large)),
		))
	},
		Entry("a sold-out plan", availability.SourceRefusal, "SoldOut", why.Stock),
		Entry("a refused plan", availability.SourcePlanRefusal, "PermissionDenied", why.LaunchesRefused),
		Entry("a plan whose nodes do not join", availability.SourceFailedNodes, "NodesNotJoining", why.Paused),
	)

	It("is not promised a plan while every call fails, though an earlier block has the same kind", func() {
		s := newScene()
		s.class.StatusConditions().SetFalse(v1alpha1.ConditionLaunchesHealthy, "APIUnavailable", "every call to UpCloud is failing")
		s.class.Status.Blocks = []v1alpha1.Block{{
			BlockScope: v1alpha1.BlockScope{Source: availability.SourceUnclearCreation, Zone: "fi-hel1"},
			Kind:       "APIUnavailable", Message: "a creation got no answer",
			LastStrike: metav1.NewTime(s.Clock.Now().Add(-5 * time.Minute)), Until: metav1.NewTime(s.Clock.Now().Add(-4 * time.Minute)),
		}}
		Expect(s.whyPod(s.pod("web", oneCPU)).Code).To(Equal(why.LaunchesRefused))
	})

	It("is told when a launch would try the plan last", func() {
		s := newScene()
		roomy := s.addPool("roomy", large)
		failed := func(pool *karpv1.NodePool) v1alpha1.Block {
			ended := metav1.NewTime(s.Clock.Now().Add(-time.Hour))
			return v1alpha1.Block{
				BlockScope: v1alpha1.BlockScope{Source: availability.SourceFailedNodes, Pool: v1alpha1.RevisionOf(pool), Plan: small},
				Kind:       "NodesNotJoining", Message: "it failed", Strikes: 1, LastStrike: ended, Until: ended,
			}
		}
		s.class.Status.Blocks = []v1alpha1.Block{failed(s.pool), failed(roomy)}
		note := HaveSuffix(", but a launch tries plan " + small + " for NodePool default last (NodesNotJoining): it failed")
		Expect(s.whyPod(s.pod("web", oneCPU)).NodePools).To(ConsistOf(
			And(HaveField("Verdict", why.Yes), HaveField("Plan", small), HaveField("Message", note)),
			And(HaveField("Plan", large), HaveField("Message", Not(ContainSubstring("last")))),
		))
	})

	It("is not promised a plan while the controller holds some back, and does not say which", func() {
		s := newScene()
		s.class.StatusConditions().SetFalse(v1alpha1.ConditionLaunchesHealthy, "SoldOut", "UpCloud has none left")
		answer := s.whyPod(s.pod("web", oneCPU))
		Expect(answer.Code).To(Equal(why.LaunchesRefused))
		Expect(answer.NodePools).To(HaveExactElements(SatisfyAll(HaveField("Verdict", why.Maybe), HaveField("Code", why.Stock), HaveField("Message", ContainSubstring("none left")))))
	})
})
