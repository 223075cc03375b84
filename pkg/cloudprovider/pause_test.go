package cloudprovider_test

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// slowCreations makes each creation take some time on the rig's clock. A launch reads its NodeClaim once before each.
type slowCreations struct {
	client.Client
	clock rig.Clock
	each  time.Duration
}

func (s slowCreations) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	if _, isClaim := object.(*karpv1.NodeClaim); isClaim {
		s.clock.Step(s.each)
	}
	return s.Client.Get(ctx, key, object, options...)
}

var _ = Describe("Pauses in launching", func() {
	var r *rig.Rig
	var class *v1alpha1.UpCloudNodeClass
	ctx := context.Background()
	posts := func() []simulator.Call { return r.Simulator.CallsTo("POST", "/server") }
	claimOf := func(pool *karpv1.NodePool) *karpv1.NodeClaim {
		claim := r.Claim(class, pool.Spec.Template.Spec.Requirements...)
		claim.Labels = lo.Assign(pool.Spec.Template.Labels, map[string]string{karpv1.NodePoolLabelKey: pool.Name})
		return claim
	}
	offers := func(pool *karpv1.NodePool) bool {
		GinkgoHelper()
		types, err := r.Cloud.GetInstanceTypes(ctx, pool)
		Expect(err).NotTo(HaveOccurred())
		Expect(types).To(ContainElement(HaveField("Offerings", Not(BeEmpty()))), "without offerings, the pool's nodes would drift")
		return lo.SomeBy(types, func(t *core.InstanceType) bool { return len(t.Offerings.Available()) > 0 })
	}
	// provision does for one pod what core does: it makes claims in the first pool that offers anything, until one launches.
	provision := func(limit time.Duration, pools ...*karpv1.NodePool) *karpv1.NodeClaim {
		for deadline := r.Clock.Now().Add(limit); r.Clock.Now().Before(deadline); r.Clock.Step(3 * time.Second) {
			r.Launcher.AwaitList(ctx)
			if pool, found := lo.Find(pools, offers); found {
				launched, err := r.Cloud.Create(ctx, claimOf(pool))
				if err == nil {
					return launched
				}
				Expect(err).To(beReleased)
			}
		}
		return nil
	}
	labelled := func(key, value string) OmegaMatcher { return HaveField("Labels", HaveKeyWithValue(key, value)) }
	expectClassReady := func() {
		GinkgoHelper()
		r.Resolve(class)
		Expect(class.StatusConditions().Root().IsTrue()).To(BeTrue())
	}
	BeforeEach(func() {
		r = rig.New(simulator.Config{})
		class = r.Class(spec{Zones: []string{"fi-hel1", "fi-hel2"}})
	})

	Describe("when creations take effect but answer 504", func() {
		BeforeEach(func() { r.Simulator.Inject(simulator.Fault{Method: "POST", Path: "/server", Status: 504, After: true}) })

		It("buy one server while the list fails too, and end when it answers", func() {
			pool := r.Pool(class)
			// This is a gateway's failure too, but after a 5xx the client would back off in real time.
			mend := r.Simulator.Inject(simulator.Fault{Method: "GET", Path: "/server", Status: 404, Format: simulator.NotJSON})
			Expect(provision(5*time.Minute, pool, r.Pool(class))).To(BeNil())
			Expect(r.Simulator.Launched()).To(HaveLen(1))
			expectClassReady()
			Expect(class.StatusConditions().Get(v1alpha1.ConditionLaunchesHealthy)).To(HaveField("Reason", "APIUnavailable"))
			mend()
			Expect(provision(10*time.Second, pool)).NotTo(BeNil())
		})

		It("buy ever more slowly while the list leaves the servers out", func() {
			r.Simulator.Configure(func(c *simulator.Config) { c.Delays.Listing = simulator.Forever })
			class = r.Class(spec{})
			Expect(provision(15*time.Minute, r.Pool(class))).To(BeNil())
			Expect(len(r.Simulator.Launched())).To(BeNumerically("<=", 5))
		})
	})

	It("move on from a zone whose creations keep failing, and come back when it has recovered", func() {
		pool := r.Pool(class, rig.In(corev1.LabelInstanceTypeStable, "PREMIUM-2xCPU-4GB"))
		mend := r.Simulator.Inject(simulator.Fault{Method: "POST", Path: "/server", Zone: "fi-hel1", Status: 500})
		for range 2 {
			Expect(provision(90*time.Second, pool)).To(labelled(corev1.LabelTopologyZone, "fi-hel2"))
		}
		Expect(posts()).To(HaveLen(4))
		Expect(r.InstanceTypes.Availability.ClassBlocks(class)).To(HaveExactElements(HaveField("Zone", "fi-hel1")))
		expectClassReady()
		mend()
		r.Clock.Step(time.Hour)
		Expect(provision(time.Second, pool)).To(labelled(corev1.LabelTopologyZone, "fi-hel1"))
	})

	It("move on from a plan whose creations keep failing", func() {
		class = r.Class(spec{})
		r.Simulator.Inject(simulator.Fault{Method: "POST", Path: "/server", Body: "STARTER-1xCPU-1GB", Status: 500})
		Expect(provision(3*time.Minute, r.Pool(class))).To(labelled(corev1.LabelInstanceTypeStable, "PREMIUM-1xCPU-1GB"))
	})

	It("do not count the time that a launch has queued as a slow refusal", func() {
		pool := r.Pool(class)
		r.Kube = slowCreations{Client: r.Kube, clock: r.Clock, each: 8 * time.Second}
		r.Restart()
		r.Refresh()
		r.Simulator.Inject(simulator.Fault{Method: "POST", Path: "/server", Status: 409, Code: "SERVER_CREATING_LIMIT_REACHED", Times: 4})
		r.Simulator.Inject(simulator.Fault{Method: "POST", Path: "/server", Status: 409, Code: "SERVER_RESOURCES_UNAVAILABLE", Times: 1})
		Expect(r.Cloud.Create(ctx, claimOf(pool))).NotTo(BeNil())
		Expect(offers(pool)).To(BeTrue())
	})

	Describe("when 30 plans are sold out and each refusal is slow", func() {
		var plans []string
		preferring := func(names ...string) *karpv1.NodePool {
			return r.Pool(class, rig.In(corev1.LabelInstanceTypeStable, names...))
		}
		BeforeEach(func() {
			class = r.Class(spec{})
			plans = lo.FilterMap(lo.Must(r.Cloud.GetInstanceTypes(ctx, r.Pool(class))), func(t *core.InstanceType, _ int) (string, bool) {
				return t.Name, len(t.Offerings.Available()) > 0 && t.Offerings.Cheapest().Price < 0.5 && t.Name != "PREMIUM-1xCPU-1GB"
			})[:30]
			for _, plan := range plans {
				r.Simulator.SetSoldOut(plan, "", true)
			}
			r.Kube = slowCreations{Client: r.Kube, clock: r.Clock, each: 8 * time.Second}
			r.Restart()
			r.Refresh()
		})

		DescribeTable("give the fallback pool a turn within two minutes", func(preferred int) {
			pools := lo.Map(lo.Chunk(plans, (len(plans)+preferred-1)/preferred), func(names []string, _ int) *karpv1.NodePool { return preferring(names...) })
			fallback, began := preferring("PREMIUM-1xCPU-1GB"), r.Clock.Now()
			Expect(provision(time.Hour, append(pools, fallback)...)).To(labelled(karpv1.NodePoolLabelKey, fallback.Name))
			Expect(r.Clock.Since(began)).To(BeNumerically("<", 2*time.Minute))
		}, Entry("after one pool", 1), Entry("after two", 2), Entry("after four", 4))

		DescribeTable("let a lone pool reach its dearest plan", func(slower, limit time.Duration) {
			r.Kube = slowCreations{Client: r.Kube, clock: r.Clock, each: slower}
			r.Restart()
			r.Refresh()
			dearest := lo.MaxBy(plans, func(a, b string) bool { return r.Simulator.Price(a, "fi-hel1") > r.Simulator.Price(b, "fi-hel1") })
			r.Simulator.SetSoldOut(dearest, "", false)
			Expect(provision(limit, preferring(plans...))).To(labelled(corev1.LabelInstanceTypeStable, dearest))
		},
			Entry("within minutes", time.Duration(0), 10*time.Minute),
			Entry("however long one pass over its plans takes", 30*time.Second, time.Hour),
		)
	})

	Describe("when a NodePool lacks a label that the class's template uses", func() {
		var lacking, complete *karpv1.NodePool
		BeforeEach(func() {
			class = r.Class(spec{UserData: "#!/bin/sh\necho {{ .NodeLabels.team }}\n"})
			lacking, complete = r.Pool(class), r.Pool(class)
			complete.Spec.Template.Labels = map[string]string{"team": "a"}
			Expect(r.Cloud.Create(ctx, claimOf(lacking))).Error().To(And(beReleased, MatchError(MatchRegexp("team.*NodePool "+lacking.Name))))
		})

		It("stop only that pool, until it is edited", func() {
			expectClassReady()
			Expect(offers(lacking)).To(BeFalse())
			Expect(provision(time.Second, lacking, complete)).To(labelled(karpv1.NodePoolLabelKey, complete.Name))
			lacking.Spec.Template.Labels, lacking.Generation = complete.Spec.Template.Labels, 2
			Expect(r.Kube.Update(ctx, lacking)).To(Succeed())
			Expect(provision(time.Second, lacking)).NotTo(BeNil())
		})
	})

	It("stop only the pool whose labels make the user data too long for UpCloud", func() {
		r.Simulator.Configure(func(c *simulator.Config) { c.Facts.UserDataLimit = 100 })
		class = r.Class(spec{UserData: "#!/bin/sh\necho {{ .NodeLabelsCSV }}\n"})
		long, short := r.Pool(class), r.Pool(class)
		long.Spec.Template.Labels = map[string]string{"team": strings.Repeat("a", 63)}
		Expect(provision(time.Minute, long, short)).To(labelled(karpv1.NodePoolLabelKey, short.Name))
		Expect(r.InstanceTypes.Availability.PoolBlocks(class, long)).To(HaveExactElements(HaveField("Kind", availability.KindPoolInvalid)))
		expectClassReady()
	})
})
