package spend_test

import (
	"context"
	"net/http"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/spendcap"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// The plans cost 0.0089, 0.0179 and 0.0298 an hour.
const (
	small  = "STARTER-1xCPU-2GB"
	medium = "STARTER-2xCPU-4GB"
	large  = "STARTER-4xCPU-8GB"
)

var beOverCap = And(MatchError(core.IsInsufficientCapacityError, "IsInsufficientCapacityError"), MatchError(ContainSubstring("spend cap")))

// withPods answers the lists of pods by node, for which the rig has no index.
type withPods struct {
	client.Client
	pods []corev1.Pod
}

func (c withPods) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if pods, ok := list.(*corev1.PodList); ok {
		selector := new(client.ListOptions).ApplyOptions(options).FieldSelector
		pods.Items = lo.Filter(c.pods, func(pod corev1.Pod, _ int) bool {
			return selector == nil || selector.Matches(fields.Set{"spec.nodeName": pod.Spec.NodeName})
		})
		return nil
	}
	return c.Client.List(ctx, list, options...)
}

func pendingSince(created time.Time) corev1.Pod {
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "pending", UID: "pending", CreationTimestamp: metav1.NewTime(created)},
		Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable}}},
	}
}

var _ = Describe("Launches under a cap", func() {
	var r *rig.Rig
	var class *v1alpha1.UpCloudNodeClass
	var pool *karpv1.NodePool
	ctx := context.Background()

	edit := func(change func()) {
		Expect(r.Kube.Get(ctx, client.ObjectKeyFromObject(pool), pool)).To(Succeed())
		change()
		Expect(r.Kube.Update(ctx, pool)).To(Succeed())
	}
	setCap := func(text string) {
		edit(func() { metav1.SetMetaDataAnnotation(&pool.ObjectMeta, v1alpha1.AnnotationMaxHourlyCost, text) })
	}
	capCluster := func(text string) {
		r.MaxHourlyCost = text
		r.Restart()
		r.Refresh()
	}
	claimIn := func(p *karpv1.NodePool, plans ...string) *karpv1.NodeClaim {
		claim := r.Claim(class, rig.In(corev1.LabelInstanceTypeStable, plans...))
		claim.Labels, claim.Finalizers = map[string]string{karpv1.NodePoolLabelKey: p.Name}, []string{karpv1.TerminationFinalizer}
		Expect(r.Kube.Update(ctx, claim)).To(Succeed())
		return claim
	}
	replacing := func(claim *karpv1.NodeClaim, old ...*karpv1.NodeClaim) *karpv1.NodeClaim {
		claim.Annotations = spend.Replacing(lo.Map(old, func(each *karpv1.NodeClaim, _ int) string { return each.Name }))
		return claim
	}
	create := func(claim *karpv1.NodeClaim) error {
		_, err := r.Cloud.Create(ctx, claim)
		return err
	}
	// run gives the pool a node that has been ready for an hour.
	run := func(plan string) *karpv1.NodeClaim {
		claim := claimIn(pool, plan)
		r.Launch(claim)
		claim.Status.NodeName = claim.Name
		claim.StatusConditions().SetTrue(karpv1.ConditionTypeInitialized)
		Expect(r.Kube.Update(ctx, claim)).To(Succeed())
		Expect(r.Kube.Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: claim.Name}, Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{
			{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(time.Now().Add(-time.Hour))},
		}}})).To(Succeed())
		return claim
	}
	disrupt := func(claim *karpv1.NodeClaim, reason karpv1.DisruptionReason) {
		claim.StatusConditions().SetTrueWithReason(karpv1.ConditionTypeDisruptionReason, string(reason), "")
		Expect(r.Kube.Update(ctx, claim)).To(Succeed())
	}
	remove := func(claim *karpv1.NodeClaim) {
		Expect(r.Kube.Delete(ctx, claim)).To(Succeed())
		Expect(r.Kube.Get(ctx, client.ObjectKeyFromObject(claim), claim)).To(Succeed())
		Eventually(func() error {
			r.Clock.Step(5 * time.Second)
			return r.Cloud.Delete(ctx, claim)
		}).WithTimeout(time.Minute).Should(MatchError(core.IsNodeClaimNotFoundError, "IsNodeClaimNotFoundError"))
		claim.Finalizers = nil
		Expect(r.Kube.Update(ctx, claim)).To(Succeed())
	}
	restart := func() {
		claims := &karpv1.NodeClaimList{}
		Expect(r.Kube.List(ctx, claims)).To(Succeed())
		for _, claim := range lo.ToSlicePtr(claims.Items) {
			// Core would have deleted those that were refused.
			if claim.Status.ProviderID == "" && r.Simulator.LaunchedByLabel(v1alpha1.ServerLabelNodeClaim)[claim.Name] == 0 {
				Expect(r.Kube.Delete(ctx, claim)).To(Succeed())
			}
		}
		r.Restart()
		r.Refresh()
	}
	review := func(pods ...corev1.Pod) []string {
		recorder := record.NewFakeRecorder(10)
		Expect(spendcap.NewController(r.Ledger, withPods{r.Kube, pods}, events.NewRecorder(recorder)).Reconcile(ctx)).
			Error().NotTo(HaveOccurred())
		close(recorder.Events)
		return lo.ChannelToSlice(recorder.Events)
	}

	BeforeEach(func() {
		r = rig.New(simulator.Config{})
		class = r.Class(v1alpha1.UpCloudNodeClassSpec{Storage: v1alpha1.Storage{MaxSize: 500}})
		pool = r.Pool(class)
	})

	Describe("for growth", func() {
		burst := func(claims []*karpv1.NodeClaim) {
			var launches sync.WaitGroup
			for _, claim := range claims {
				launches.Go(func() {
					defer GinkgoRecover()
					Expect(create(claim)).To(Or(Succeed(), beOverCap))
				})
			}
			launches.Wait()
		}

		It("stop at a pool's cap in a burst that no NodeClaim shows yet, and hold up no other pool", func() {
			setCap("0.06")
			burst(lo.Times(20, func(int) *karpv1.NodeClaim { return claimIn(pool, medium) }))
			Expect(r.Simulator.CallsTo(http.MethodPost, "/server")).To(HaveLen(3))
			Expect(create(claimIn(r.Pool(class), medium))).To(Succeed())
		})

		It("stop at the cluster's cap, with or without a pool", func() {
			capCluster("0.06")
			other := r.Pool(class)
			burst(lo.Flatten(lo.Times(5, func(int) []*karpv1.NodeClaim {
				return []*karpv1.NodeClaim{claimIn(pool, medium), claimIn(other, medium), r.Claim(class, rig.In(corev1.LabelInstanceTypeStable, medium))}
			})))
			Expect(r.Simulator.Servers()).To(HaveLen(3))
		})

		It("count a grown disk, and do not fall back on a plan that is too dear", func() {
			setCap("0.02")
			grown := claimIn(pool, medium)
			grown.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceEphemeralStorage: resource.MustParse("200Gi")}
			Expect(create(grown)).To(beOverCap)
			r.Simulator.SetSoldOut(medium, "", true)
			Expect(create(claimIn(pool, medium, large))).To(beOverCap)
			Expect(r.Simulator.Servers()).To(BeEmpty())
			Expect(create(claimIn(pool, small))).To(Succeed(), "a launch that bought nothing counts for nothing")
		})

		It("count for a while a server that may exist", func() {
			setCap("0.02")
			r.Simulator.Inject(simulator.Fault{Method: http.MethodPost, Path: "/server", Status: http.StatusBadGateway, Times: 1})
			Expect(create(claimIn(pool, medium))).To(MatchError(ContainSubstring("unclear")))
			Expect(create(claimIn(pool, medium))).To(beOverCap)
			r.Clock.Step(3 * time.Minute)
			Expect(create(claimIn(pool, medium))).To(Succeed())
		})

		It("wait after a restart for a server that was never recorded, which is adopted over any cap", func() {
			setCap("0.02")
			unrecorded := claimIn(pool, medium)
			Expect(create(unrecorded)).To(Succeed())
			restart()
			next := claimIn(pool, medium)
			Expect(create(next)).To(MatchError(spend.ErrUnsettled))
			setCap("0")
			Expect(create(unrecorded)).To(Succeed())
			setCap("0.02")
			Expect(create(next)).To(beOverCap)
			Expect(r.Simulator.Servers()).To(HaveLen(1))
		})

		It("count a listed server that has lost its NodeClaim", func() {
			setCap("0.02")
			lost := run(medium)
			lost.Finalizers = nil
			Expect(r.Kube.Update(ctx, lost)).To(Succeed())
			Expect(r.Kube.Delete(ctx, lost)).To(Succeed())
			restart()
			Expect(r.Servers.List(ctx, time.Second)).Error().NotTo(HaveOccurred())
			Expect(create(claimIn(pool, medium))).To(beOverCap)
		})

		It("stop and say why if the cap cannot be read, while replacements go on", func() {
			old := run(medium)
			setCap("0,50")
			Expect(create(claimIn(pool, small))).To(And(beOverCap, MatchError(ContainSubstring(`is "0,50", which cannot be read`))))
			Expect(review()).To(ConsistOf(HavePrefix("Warning SpendCapUnreadable")))
			disrupt(old, karpv1.DisruptionReasonDrifted)
			Expect(create(replacing(claimIn(pool, large), old))).To(beOverCap)
			Expect(create(replacing(claimIn(pool, medium), old))).To(Succeed())
		})
	})

	Describe("for a node that is replaced before it goes", func() {
		It("may cost what their predecessors do, once, and also after a restart", func() {
			a, b := run(medium), run(medium)
			setCap("0")
			Expect(create(replacing(claimIn(pool, small), a))).To(beOverCap, "the predecessor is not leaving")
			disrupt(a, karpv1.DisruptionReasonUnderutilized)
			disrupt(b, karpv1.DisruptionReasonUnderutilized)
			Expect(create(claimIn(pool, small))).To(beOverCap, "growth")
			r.Launch(replacing(claimIn(pool, large), a, b))
			restart()
			Expect(create(replacing(claimIn(pool, small), a, b))).To(beOverCap)
		})

		It("share one predecessor, and hand the share back if they fail", func() {
			old := run(medium)
			setCap("0")
			disrupt(old, karpv1.DisruptionReasonDrifted)
			failed := replacing(claimIn(pool, small), old)
			r.Launch(failed)
			r.Launch(replacing(claimIn(pool, small), old))
			Expect(create(replacing(claimIn(pool, small), old))).To(beOverCap)
			remove(failed)
			Expect(create(claimIn(pool, small))).To(beOverCap, "growth")
			Expect(create(replacing(claimIn(pool, small), old))).To(Succeed())
		})

		It("may be dearer only if that fits once the predecessor is gone", func() {
			old := run(medium)
			disrupt(old, karpv1.DisruptionReasonDrifted)
			setCap("0.029")
			Expect(create(replacing(claimIn(pool, large), old))).To(beOverCap)
			setCap("0.03")
			Expect(create(replacing(claimIn(pool, large), old))).To(Succeed())
		})

		DescribeTable("take the place of all three drifted nodes under a cap of 3.5, after prices rose by 20%", func(recorded bool) {
			nodes := []*karpv1.NodeClaim{run(medium), run(medium), run(medium)}
			setCap("0.0625")
			r.Simulator.SetPrice(medium, "", 1.2*1.7857)
			r.Refresh()
			r.Edit(class, func(spec *v1alpha1.UpCloudNodeClassSpec) { spec.TimeZone = "Europe/Helsinki" })
			rate := func() float64 { return lo.Must(r.Ledger.Budgets(ctx)).Pools[pool.Name].Rate }
			for _, old := range nodes {
				if !recorded {
					delete(old.Annotations, v1alpha1.AnnotationBilling)
				}
				disrupt(old, karpv1.DisruptionReasonDrifted)
			}
			for _, old := range nodes {
				Expect(rate()).To(BeNumerically("~", 3*1.2*0.017857, 1e-9))
				r.Launch(replacing(claimIn(pool, medium), old))
				remove(old)
			}
			Expect(create(claimIn(pool, small))).To(beOverCap)
		},
			Entry("of this release", true),
			Entry("of an earlier release", false),
		)

		It("count a node as it was launched, whatever its class would launch now", func() {
			r.Edit(class, func(spec *v1alpha1.UpCloudNodeClassSpec) { spec.Storage.Size, spec.Storage.Tier = 80, "maxiops" })
			run(medium)
			setCap("1")
			r.Edit(class, func(spec *v1alpha1.UpCloudNodeClassSpec) { spec.Storage.Size, spec.Storage.Tier = 0, "" })
			Expect(lo.Must(r.Ledger.Budgets(ctx)).Pools[pool.Name].Rate).To(BeNumerically("~", 0.017857+80*0.000306, 1e-9))
		})

		It("keep to their own pool's cap if the predecessor is in another", func() {
			old := run(medium)
			disrupt(old, karpv1.DisruptionReasonDrifted)
			capCluster("0")
			pool = r.Pool(class)
			setCap("0.01")
			Expect(create(replacing(claimIn(pool, medium), old))).To(beOverCap)
			setCap("0.02")
			Expect(create(replacing(claimIn(pool, medium), old))).To(Succeed())
		})
	})

	Describe("for a node that is slow to drain", func() {
		var old *karpv1.NodeClaim
		podOf := func(deployment, hash, node string) corev1.Pod {
			pod := pendingSince(r.Clock.Now())
			pod.UID, pod.Spec.NodeName, pod.Labels = types.UID(deployment+hash+node), node, map[string]string{"pod-template-hash": hash}
			pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Name: deployment + "-" + hash, Controller: new(true)}}
			return pod
		}
		predecessorsFor := func(pod corev1.Pod) []string {
			budgets, err := r.Ledger.Budgets(ctx)
			Expect(err).NotTo(HaveOccurred())
			return budgets.PredecessorsFor([]*corev1.Pod{&pod}, nil)
		}
		BeforeEach(func() {
			old = run(medium)
			setCap("0.02")
			Expect(r.Kube.Delete(ctx, old)).To(Succeed())
		})

		It("are for the workloads that have lost a pod there", func() {
			held := podOf("db", "a", old.Name)
			review(held)
			Expect(predecessorsFor(podOf("web", "a", ""))).To(ConsistOf(old.Name), "it may have left before the first look")
			r.Clock.Step(10 * time.Minute)
			scaledUp := podOf("db", "a", "")
			Expect(predecessorsFor(podOf("web", "a", ""))).To(BeEmpty())
			Expect(predecessorsFor(scaledUp)).To(BeEmpty())
			Expect(predecessorsFor(held)).To(ConsistOf(old.Name))

			By("evicting the pod, after which its Deployment rolls out")
			r.Clock.Step(10 * time.Minute)
			review(held)
			review()
			Expect(predecessorsFor(podOf("db", "b", ""))).To(ConsistOf(old.Name))
			Expect(predecessorsFor(podOf("web", "a", ""))).To(BeEmpty())
			Expect(predecessorsFor(scaledUp)).To(BeEmpty())
		})

		It("end once its price is spent, although the cap would have room without it", func() {
			r.Launch(replacing(claimIn(pool, medium), old))
			setCap("0.04")
			Expect(predecessorsFor(podOf("web", "a", ""))).To(BeEmpty())
			Expect(create(claimIn(pool, medium))).To(beOverCap)
		})
	})

	Describe("for a node that has gone first", func() {
		var old *karpv1.NodeClaim
		BeforeEach(func() {
			old = run(medium)
			setCap("0")
		})

		It("may cost what it did, once, across restarts", func() {
			remove(old)
			restart()
			Expect(create(replacing(claimIn(pool, large), old))).To(beOverCap)
			r.Launch(replacing(claimIn(pool, medium), old))
			restart()
			Expect(create(replacing(claimIn(pool, small), old))).To(beOverCap)
			review()
			edit(func() { Expect(pool.Annotations).NotTo(HaveKey(spend.AnnotationPredecessors)) })
		})

		It("go on after a replacement that never joined", func() {
			remove(old)
			failed := replacing(claimIn(pool, medium), old)
			r.Launch(failed)
			remove(failed)
			r.Launch(claimIn(pool, medium))
			Expect(create(claimIn(pool, small))).To(beOverCap)
		})

		DescribeTable("depend on why it went", func(reason karpv1.DisruptionReason, ready corev1.ConditionStatus, outcome OmegaMatcher) {
			node := &corev1.Node{}
			Expect(r.Kube.Get(ctx, client.ObjectKey{Name: old.Name}, node)).To(Succeed())
			node.Status.Conditions[0].Status = ready
			Expect(r.Kube.Status().Update(ctx, node)).To(Succeed())
			disrupt(old, reason)
			remove(old)
			Expect(create(replacing(claimIn(pool, medium), old))).To(outcome)
		},
			Entry("empty", karpv1.DisruptionReasonEmpty, corev1.ConditionTrue, beOverCap),
			Entry("consolidated", karpv1.DisruptionReasonUnderutilized, corev1.ConditionTrue, beOverCap),
			Entry("drifted, with its pods placed elsewhere", karpv1.DisruptionReasonDrifted, corev1.ConditionTrue, beOverCap),
			Entry("repaired", karpv1.DisruptionReasonUnhealthy, corev1.ConditionTrue, Succeed()),
			Entry("empty because it broke", karpv1.DisruptionReasonEmpty, corev1.ConditionUnknown, Succeed()),
		)

		DescribeTable("in a static pool", func(replicas int64, outcome OmegaMatcher) {
			edit(func() { pool.Spec.Replicas = &replicas })
			remove(old)
			r.Clock.Step(2 * time.Hour)
			review()
			edit(func() { pool.Spec.Replicas = new(int64(1)) })
			Expect(create(claimIn(pool, medium))).To(outcome)
		}, Entry("refill it", int64(1), Succeed()), Entry("do not undo a scale-down", int64(0), beOverCap))

		DescribeTable("are allowed only while one of its pods may be waiting", func(podAge, wait time.Duration, outcome OmegaMatcher) {
			remove(old)
			pod := pendingSince(time.Now().Add(-podAge))
			review(pod)
			r.Clock.Step(wait)
			review(pod)
			Expect(create(replacing(claimIn(pool, medium), old))).To(outcome)
		},
			Entry("a new pod", time.Duration(0), 30*time.Minute, Succeed()),
			Entry("a pod that was waiting before", time.Hour, 2*time.Minute, beOverCap),
			Entry("for an hour at most", time.Duration(0), 2*time.Hour, beOverCap),
		)

		DescribeTable("have money kept only for a pod that could have run in its pool", func(change func(*corev1.PodSpec), kept bool) {
			edit(func() {
				pool.Spec.Template.Spec.Taints = []corev1.Taint{{Key: "ci", Effect: corev1.TaintEffectNoSchedule}}
			})
			remove(old)
			pod := pendingSince(time.Now())
			pod.Spec.Tolerations = []corev1.Toleration{{Key: "ci", Operator: corev1.TolerationOpExists}}
			change(&pod.Spec)
			review(pod)
			r.Clock.Step(2 * time.Minute)
			review(pod)
			Expect(lo.Must(spend.Read(ctx, r.Kube, r.InstanceTypes, spend.Cap{})).Pools[pool.Name].Reserved > 0).To(Equal(kept))
		},
			Entry("one that selects the pool", func(pod *corev1.PodSpec) {
				pod.NodeSelector = map[string]string{karpv1.NodePoolLabelKey: pool.Name}
			}, true),
			Entry("not one that selects another", func(pod *corev1.PodSpec) {
				pod.NodeSelector = map[string]string{karpv1.NodePoolLabelKey: "db"}
			}, false),
			Entry("not one without the toleration", func(pod *corev1.PodSpec) { pod.Tolerations = nil }, false),
		)

		It("keep its room under the cluster's cap from other pools' growth", func() {
			capCluster("0.02")
			remove(old)
			other := r.Pool(class)
			Expect(create(claimIn(other, medium))).To(And(beOverCap, MatchError(ContainSubstring("0.0179 EUR more kept for replacements"))))
			Expect(create(replacing(claimIn(other, medium), old))).To(Succeed())
			Expect(create(claimIn(pool, small))).To(beOverCap)
		})

		It("leave its allowance alone from a pool that has no need of it", func() {
			remove(old)
			r.Launch(replacing(claimIn(r.Pool(class), medium), old))
			Expect(create(replacing(claimIn(pool, medium), old))).To(Succeed())
		})
	})

	It("tell a pool that its pods wait", func() {
		setCap("0")
		budgets, err := spend.Read(ctx, r.Kube, r.InstanceTypes, spend.Cap{})
		Expect(err).NotTo(HaveOccurred())
		waiting := pendingSince(time.Now())
		r.Ledger.PodsWait(map[*corev1.Pod]error{&waiting: &spend.CapError{Budget: budgets.Tightest(pool.Name), Pool: pool.Name}})
		Expect(review(waiting)).To(ConsistOf(MatchRegexp("^Warning SpendCapReached NodePool .* has a spend cap of 0.00 EUR an hour")))
		Expect(review()).To(BeEmpty())
	})
})
