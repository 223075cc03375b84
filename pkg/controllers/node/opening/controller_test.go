package opening_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/lifecycle"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/node/opening"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/reservation"
)

func TestOpening(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Opening")
}

// world is a cluster in memory, whose nodes have four CPUs. Its text arguments are fields in YAML's flow style.
type world struct {
	ctx   context.Context
	kube  client.Client
	clock *clocktesting.FakeClock
	// podPatchError, if set, is the answer to each patch of a pod.
	podPatchError error
}

func newWorld() *world {
	w := &world{ctx: context.Background(), clock: clocktesting.NewFakeClock(time.Now().Truncate(time.Second))}
	w.kube = fake.NewClientBuilder().
		WithIndex(&corev1.Pod{}, "spec.nodeName", func(o client.Object) []string { return []string{o.(*corev1.Pod).Spec.NodeName} }).
		WithIndex(&corev1.Node{}, "spec.providerID", func(o client.Object) []string { return []string{o.(*corev1.Node).Spec.ProviderID} }).
		WithInterceptorFuncs(interceptor.Funcs{Patch: w.patch}).Build()
	return w
}

func (w *world) patch(ctx context.Context, kube client.WithWatch, object client.Object, patch client.Patch, o ...client.PatchOption) error {
	if _, isPod := object.(*corev1.Pod); isPod && w.podPatchError != nil {
		return w.podPatchError
	}
	return kube.Patch(ctx, object, patch, o...)
}

func create[T any, P interface {
	*T
	client.Object
}](w *world, format string, args ...any) P {
	GinkgoHelper()
	object := P(new(T))
	Expect(yaml.UnmarshalStrict(fmt.Appendf(nil, "{"+format+"}", args...), object)).To(Succeed())
	object.SetUID(types.UID(object.GetName()))
	Expect(w.kube.Create(w.ctx, object)).To(Succeed())
	return object
}

// controller is made anew for each call, as if the leader changed every time.
func (w *world) controller() *opening.Controller {
	return &opening.Controller{Kube: w.kube, Clock: w.clock}
}

// launch adds a NodeClaim that is reserved for the pods.
func (w *world) launch(name string, pods ...*corev1.Pod) *karpv1.NodeClaim {
	claim := create[karpv1.NodeClaim](w, "metadata: {name: %[1]s}, status: {providerID: %[1]s}", name)
	claim.Annotations = reservation.Count(pods).Annotations()
	Expect(w.kube.Update(w.ctx, claim)).To(Succeed())
	return claim
}

// join adds a NodeClaim's Node, and registers it as Karpenter core does.
func (w *world) join(claim *karpv1.NodeClaim, spec string) {
	create[corev1.Node](w, "metadata: {name: %[1]s}, spec: {providerID: %[1]s, taints: [{key: %[2]s, effect: NoExecute}], %[3]s}, "+
		"status: {allocatable: {cpu: 4, pods: 110}, conditions: [{type: Ready, status: 'True'}]}",
		claim.Name, karpv1.UnregisteredTaintKey, spec)
	Expect(w.controller().Registered(w.ctx, claim)).To(BeZero())
	w.edit(claim.Name, func(node *corev1.Node) { node.Spec.Taints = node.Spec.Taints[1:] })
	claim.StatusConditions(status.WithClock(w.clock)).SetTrue(karpv1.ConditionTypeRegistered)
	Expect(w.kube.Update(w.ctx, claim)).To(Succeed())
}

func (w *world) node(name string) *corev1.Node {
	node := &corev1.Node{}
	Expect(w.kube.Get(w.ctx, client.ObjectKey{Name: name}, node)).To(Succeed())
	return node
}

func (w *world) edit(name string, change func(*corev1.Node)) {
	node := w.node(name)
	change(node)
	newStatus := node.Status
	Expect(w.kube.Update(w.ctx, node)).To(Succeed())
	node.Status = newStatus
	Expect(w.kube.Status().Update(w.ctx, node)).To(Succeed())
}

// pod adds a pending pod of a ReplicaSet.
func (w *world) pod(workload string, index int, cpu, spec string) *corev1.Pod {
	return create[corev1.Pod](w, "metadata: {namespace: default, name: %[1]s-%[2]d, generateName: %[1]s-, "+
		"ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: %[1]s, uid: %[1]s, controller: true}]}, "+
		"spec: {containers: [{name: main, resources: {requests: {cpu: %[3]s}}}], %[4]s}", workload, index, cpu, spec)
}

func (w *world) change(pod *corev1.Pod, change func(*corev1.Pod)) {
	Expect(w.kube.Get(w.ctx, client.ObjectKeyFromObject(pod), pod)).To(Succeed())
	change(pod)
	newStatus := pod.Status
	Expect(w.kube.Update(w.ctx, pod)).To(Succeed())
	pod.Status = newStatus
	Expect(w.kube.Status().Update(w.ctx, pod)).To(Succeed())
}

func (w *world) bind(pod *corev1.Pod, node string) {
	w.change(pod, func(pod *corev1.Pod) { pod.Spec.NodeName = node })
}

// after runs a pass once the time has gone by, and returns the stage of node "a".
func (w *world) after(seconds int) reservation.Stage {
	GinkgoHelper()
	w.clock.Step(time.Duration(seconds) * time.Second)
	Expect(w.controller().Reconcile(w.ctx, reconcile.Request{})).Error().NotTo(HaveOccurred())
	return reservation.StageOf(w.node("a"))
}

func (w *world) waitingFor() string { return w.node("a").Annotations[v1alpha1.AnnotationWaitingFor] }

// admitted returns the node whose taint each pod tolerates.
func (w *world) admitted() map[string]string {
	pods := &corev1.PodList{}
	Expect(w.kube.List(w.ctx, pods)).To(Succeed())
	nodes := map[string]string{}
	for _, pod := range pods.Items {
		for _, toleration := range pod.Spec.Tolerations {
			if toleration.Key == v1alpha1.TaintReserved {
				nodes[pod.Name] += toleration.Value
			}
		}
	}
	return nodes
}

const (
	volume       = "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"
	besideCache  = "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname}]}}"
	softSpread   = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway}]"
	ratherApart  = "affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: {}}]}}"
	forDaemonSet = reservation.ForDaemonSets
	forOwnPods   = reservation.ForOwnPods
	open         = reservation.Open
)

func apartBy(key string) string {
	return "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: " + key + "}]}}"
}

var _ = Describe("A new node", func() {
	var w *world
	BeforeEach(func() {
		w = newWorld()
		create[corev1.PersistentVolumeClaim](w, "metadata: {namespace: default, name: data}, spec: {volumeName: data}")
		create[corev1.PersistentVolume](w, "metadata: {name: data}, spec: {csi: {driver: %s}}", v1alpha1.CSIDriver)
	})
	daemonSet := func(spec string) {
		create[appsv1.DaemonSet](w, "metadata: {namespace: default, name: agent}, spec: {template: {spec: {%s}}}", spec)
	}
	publishLimit := func() {
		create[storagev1.CSINode](w, "metadata: {name: a}, spec: {drivers: [{name: %s}]}", v1alpha1.CSIDriver)
	}

	It("opens to DaemonSet pods, then to its own, and then to all", func() {
		daemonSet("")
		own, other := w.pod("own", 0, "2", ""), w.pod("other", 0, "3", "")
		w.launch("b", other)
		w.join(w.launch("a", own), "")
		initializable := func() bool { return lo.T2(lifecycle.KnownEphemeralTaintsRemoved(w.node("a"))).B }

		Expect(w.after(2)).To(Equal(forDaemonSet))
		Expect(w.node("a").Spec.Unschedulable).To(BeTrue())
		Expect(w.waitingFor()).To(ContainSubstring("DaemonSet default/agent"))
		Expect(initializable()).To(BeFalse())
		w.edit("a", func(node *corev1.Node) {
			cordon := corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
			node.Spec.Taints = append(node.Spec.Taints, cordon)
		})
		w.bind(w.pod("agent", 0, "100m", ""), "a")

		Expect(w.after(1)).To(Equal(forOwnPods))
		Expect(w.node("a").Spec.Unschedulable).To(BeFalse())
		Expect(w.node("a").Spec.Taints).To(ConsistOf(HaveField("Value", "a")))
		Expect(w.admitted()).To(Equal(map[string]string{"own-0": "a"}))
		Expect(w.after(1)).To(Equal(forOwnPods))
		Expect(w.admitted()).To(Equal(map[string]string{"own-0": "a"}))
		Expect(initializable()).To(BeFalse())
		w.bind(own, "a")

		Expect(w.after(1)).To(Equal(open))
		Expect(w.node("a").Spec.Taints).To(BeEmpty())
		Expect(w.node("a").Annotations).To(BeEmpty())
		Expect(w.controller().Reconcile(w.ctx, reconcile.Request{})).To(BeZero())
	})

	It("stays closed for a moment after its NoExecute taint has gone", func() {
		w.join(w.launch("a"), "")
		Expect(w.after(1)).To(Equal(forDaemonSet))
		Expect(w.after(1)).To(Equal(open))
		Expect(w.node("a").Spec.Unschedulable).To(BeFalse())
	})

	DescribeTable("lifts its cordon after a patch has removed every taint", func(forgotten bool) {
		claim := w.launch("a")
		w.join(claim, "")
		w.edit("a", func(node *corev1.Node) { node.Spec.Taints = nil })
		if forgotten {
			Expect(w.kube.Delete(w.ctx, claim)).To(Succeed())
		}
		Expect(w.after(2)).To(Equal(open))
		Expect(w.node("a").Spec.Unschedulable).To(BeFalse())
	},
		Entry("while it boots", false),
		Entry("once no NodeClaim is booting for it", true),
	)

	It("does not wait for a startup taint that its pods tolerate", func() {
		claim := w.launch("a", w.pod("installer", 0, "1", "tolerations: [{key: driver, operator: Exists}]"))
		claim.Spec.StartupTaints = []corev1.Taint{{Key: "driver", Effect: corev1.TaintEffectNoSchedule}}
		w.join(claim, "")
		w.edit("a", func(node *corev1.Node) { node.Spec.Taints = append(node.Spec.Taints, claim.Spec.StartupTaints...) })
		Expect(w.after(2)).To(Equal(open))
	})

	It("keeps a cordon that is someone else's", func() {
		w.join(w.launch("a"), "unschedulable: true")
		Expect(w.after(2)).To(Equal(open))
		Expect(w.node("a").Spec.Unschedulable).To(BeTrue())
	})

	It("is not cordoned again when its NodeClaim is restored", func() {
		claim := w.launch("a")
		create[corev1.Node](w, "metadata: {name: a}, spec: {providerID: a}")
		Expect(w.controller().Registered(w.ctx, claim)).To(BeZero())
		Expect(w.node("a").Spec).To(Equal(corev1.NodeSpec{ProviderID: "a"}))
	})

	It("opens if its NodeClaim has gone", func() {
		claim := w.launch("a")
		w.join(claim, "")
		Expect(w.kube.Delete(w.ctx, claim)).To(Succeed())
		Expect(w.after(0)).To(Equal(open))
	})

	It("shares a workload's pods with the other nodes, and gives a lost pod's place to its successor", func() {
		web := lo.Times(5, func(i int) *corev1.Pod { return w.pod("web", i, "1", "") })
		w.pod("other", 0, "1", "")
		w.join(w.launch("b", web[:2]...), "")
		w.clock.Step(time.Second)
		w.join(w.launch("a", web[:2]...), "")
		w.after(2)
		Expect(w.admitted()).To(Equal(map[string]string{"web-0": "b", "web-1": "b", "web-2": "a", "web-3": "a"}))
		w.bind(web[0], "b")
		Expect(w.kube.Delete(w.ctx, web[1])).To(Succeed())
		w.after(1)
		Expect(w.admitted()).To(Equal(map[string]string{"web-0": "b", "web-4": "b", "web-2": "a", "web-3": "a"}))
	})

	DescribeTable("waits until a deadline, and says for what", func(prepare func(), stage reservation.Stage, words string, deadline int) {
		prepare()
		Expect(w.after(2)).To(Equal(stage))
		Expect(w.waitingFor()).To(ContainSubstring(words))
		Expect(w.after(deadline - 1)).To(Equal(stage))
		Expect(w.after(1)).To(Equal(open))
	},
		Entry("for the Node to be Ready", func() {
			w.join(w.launch("a"), "")
			w.edit("a", func(node *corev1.Node) { node.Status.Conditions = nil })
		}, forDaemonSet, "Ready", 178),
		Entry("for a startup taint", func() {
			claim := w.launch("a")
			claim.Spec.StartupTaints = []corev1.Taint{{Key: "cni", Effect: corev1.TaintEffectNoSchedule}}
			w.join(claim, "")
			w.edit("a", func(node *corev1.Node) { node.Spec.Taints = append(node.Spec.Taints, claim.Spec.StartupTaints...) })
		}, forDaemonSet, "startup taint cni", 178),
		Entry("for a DaemonSet", func() { daemonSet(""); w.join(w.launch("a"), "") }, forDaemonSet, "default/agent", 15),
		Entry("for the limit on volumes", func() {
			w.join(w.launch("a", w.pod("db", 0, "1", volume)), "")
		}, forDaemonSet, "CSI driver", 60),
		Entry("for that limit, if it replaces a node with volumes", func() {
			create[corev1.Node](w, "metadata: {name: old}, spec: {taints: [{key: %s, effect: NoSchedule}]}", karpv1.DisruptedTaintKey)
			w.join(w.launch("a", w.pod("db", 0, "1", "nodeName: old, "+volume)), "")
		}, forDaemonSet, "CSI driver", 60),
		Entry("for its own pods", func() {
			w.pod("other", 0, "1", "")
			w.join(w.launch("a", w.pod("own", 0, "1", "")), "")
		}, forOwnPods, "kube-scheduler", 90),
		Entry("for a pod with affinity, although no other pod is pending", func() {
			w.join(w.launch("a", w.pod("cache", 0, "1", ""), w.pod("reader", 0, "1", besideCache)), "")
		}, forOwnPods, "kube-scheduler", 90),
	)

	DescribeTable("opens at once, and changes no pod", func(prepare func() []*corev1.Pod) {
		w.join(w.launch("a", prepare()...), "")
		Expect(w.after(2)).To(Equal(open))
		Expect(w.admitted()).To(BeEmpty())
	},
		Entry("if a DaemonSet selects other nodes", func() []*corev1.Pod { daemonSet("nodeSelector: {pool: other}"); return nil }),
		Entry("if the limit on volumes is known", func() []*corev1.Pod {
			publishLimit()
			return []*corev1.Pod{w.pod("db", 0, "1", volume)}
		}),
		Entry("if only its own pods are pending", func() []*corev1.Pod {
			return []*corev1.Pod{w.pod("web", 0, "1", ""), w.pod("api", 0, "1", "")}
		}),
		Entry("if all pending pods are alike", func() []*corev1.Pod {
			w.pod("web", 0, "3", "")
			return []*corev1.Pod{w.pod("web", 1, "3", "")}
		}),
		Entry("if the other pods cannot run there", func() []*corev1.Pod {
			w.pod("huge", 0, "5", "")
			w.pod("elsewhere", 0, "1", "nodeSelector: {pool: other}")
			w.pod("gated", 0, "1", "schedulingGates: [{name: wait}]")
			return []*corev1.Pod{w.pod("web", 0, "1", "")}
		}),
	)

	DescribeTable("opens rather than change", func(change func(*corev1.Pod)) {
		own := w.pod("own", 0, "1", "")
		w.change(own, change)
		w.launch("b", w.pod("other", 0, "1", softSpread))
		w.join(w.launch("a", own), "")
		Expect(w.after(2)).To(Equal(open))
		Expect(w.admitted()).To(BeEmpty())
	},
		Entry("a pod of another scheduler", func(pod *corev1.Pod) { pod.Spec.SchedulerName = "volcano" }),
		Entry("a pod that is preempting", func(pod *corev1.Pod) { pod.Status.NominatedNodeName = "elsewhere" }),
		Entry("a pod that was applied with tolerations", func(pod *corev1.Pod) {
			pod.OwnerReferences = nil
			pod.Spec.Tolerations = []corev1.Toleration{{Key: "dedicated", Operator: corev1.TolerationOpExists}}
		}),
	)

	DescribeTable("when pods cannot be patched", func(err error, stage reservation.Stage) {
		w.podPatchError = err
		w.pod("other", 0, "1", "")
		w.join(w.launch("a", w.pod("own", 0, "1", "")), "")
		Expect(w.after(2)).To(Equal(stage))
	},
		Entry("opens if a policy forbids it", apierrors.NewForbidden(corev1.Resource("pods"), "own-0", errors.New("no")), open),
		Entry("tries again after a conflict", apierrors.NewConflict(corev1.Resource("pods"), "own-0", errors.New("late")), forOwnPods),
		Entry("tries again after a failure", apierrors.NewInternalError(errors.New("broken")), forOwnPods),
	)

	DescribeTable("with one CPU to spare, while another node boots", func(cpu, spec string, stage reservation.Stage) {
		own, planned := w.pod("own", 0, "3", ""), w.pod("planned", 0, cpu, spec)
		w.launch("b", planned)
		w.join(w.launch("a", own), "")
		w.after(2)
		w.bind(own, "a")
		Expect(w.after(1)).To(Equal(stage))
		w.bind(planned, "b")
		Expect(w.after(1)).To(Equal(open))
	},
		Entry("opens if that is for an ordinary pod", "1", "", open),
		Entry("stays closed to a pod with affinity", "1", besideCache, forOwnPods),
		Entry("stays closed to a pod with a soft spread", "1", softSpread, forOwnPods),
		Entry("stays closed to a pod with preferred anti-affinity", "1", ratherApart, forOwnPods),
		Entry("stays closed to a pod with a hard spread", "1", strings.Replace(softSpread, "ScheduleAnyway", "DoNotSchedule", 1),
			forOwnPods),
		Entry("stays closed to a pod with anti-affinity by zone", "1", apartBy(corev1.LabelTopologyZone), forOwnPods),
		Entry("opens to a pod with anti-affinity by node", "1", apartBy(corev1.LabelHostname), open),
		Entry("opens if a spread pod does not fit", "2", softSpread, open),
		Entry("stays closed to volumes until its limit is known", "1", volume, forOwnPods),
		Entry("stays closed to a pod that would preempt", "2", "priority: 10", forOwnPods),
	)

	It("stays closed to the pod that another must run beside", func() {
		w.launch("b", w.pod("cache", 0, "1", ""), w.pod("reader", 0, "5", besideCache))
		w.join(w.launch("a"), "")
		Expect(w.after(2)).To(Equal(forOwnPods))
		Expect(w.waitingFor()).To(ContainSubstring("NodeClaim b"))
	})
})

var _ = Describe("A running node that is cordoned to make room", func() {
	var w *world
	var daemon *corev1.Pod
	BeforeEach(func() {
		w = newWorld()
		create[corev1.Node](w, "metadata: {name: a}")
		w.edit("a", func(node *corev1.Node) { reservation.Hold(node, &karpv1.NodeClaim{}, forDaemonSet) })
		daemon = w.pod("agent", 0, "1", "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "+
			"{nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [a]}]}]}}}")
		w.change(daemon, func(pod *corev1.Pod) {
			pod.OwnerReferences[0].Kind = "DaemonSet"
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable}}
		})
		Expect(w.after(0)).To(Equal(forDaemonSet))
	})

	It("opens once the DaemonSet's pod is bound", func() {
		Expect(w.waitingFor()).To(ContainSubstring("default/agent-0"))
		w.bind(daemon, "a")
		Expect(w.after(1)).To(Equal(open))
		Expect(w.node("a").Spec.Unschedulable).To(BeFalse())
	})

	It("opens after two minutes in any case", func() {
		Expect(w.after(119)).To(Equal(forDaemonSet))
		Expect(w.after(1)).To(Equal(open))
	})
})
