package quota_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/quota"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

func TestQuota(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Quota")
}

const usagePath = "/account/resource-usage"

// cluster lists NodeClaims whose servers take one address each.
type cluster struct {
	client.Reader
	claims []karpv1.NodeClaim
}

func (c *cluster) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	list.(*karpv1.NodeClaimList).Items = c.claims
	return nil
}

func pending(name string) karpv1.NodeClaim {
	return karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{UID: types.UID(name)}}
}

func running(name string) karpv1.NodeClaim {
	claim := pending(name)
	claim.Status.ProviderID = name
	return claim
}

func deleting(name string) karpv1.NodeClaim {
	claim := running(name)
	claim.DeletionTimestamp = &metav1.Time{Time: time.Unix(1, 0)}
	return claim
}

func claims(all ...karpv1.NodeClaim) []karpv1.NodeClaim { return all }

func oneAddress(*karpv1.NodeClaim) quota.Amounts { return quota.Amounts{quota.PublicIPv4: 1} }

var _ = Describe("An account with 4 of 16 addresses in use", func() {
	var (
		sim    *simulator.Simulator
		kube   *cluster
		clock  *clocktesting.FakeClock
		quotas *quota.Provider
	)
	BeforeEach(func() {
		sim = simulator.New(simulator.Config{Quotas: simulator.Quotas{simulator.QuotaPublicIPv4: 16}})
		Expect(sim.Start()).To(Succeed())
		DeferCleanup(sim.Close)
		for range 4 {
			sim.SeedServer(simulator.Server{})
		}
		api, err := upcloud.NewClient(upcloud.Config{Credentials: upcloud.Credentials{Token: sim.Token()}, BaseURL: sim.URL()})
		Expect(err).NotTo(HaveOccurred())
		kube = &cluster{}
		clock = clocktesting.NewFakeClock(time.Now())
		quotas = quota.NewProvider(quota.Config{Client: api, Kube: kube, Clock: clock})
	})
	freeAddresses := func(ctx context.Context) float64 {
		return quotas.ForPlanning(ctx).Room(quota.Cluster{NodeClaims: kube.claims, UsageOf: oneAddress}).All[quota.PublicIPv4]
	}

	It("is read for the first plan, and for no later one", func(ctx SpecContext) {
		Expect(freeAddresses(ctx)).To(Equal(12.0))
		clock.Step(time.Hour)
		Expect(freeAddresses(ctx)).To(Equal(12.0))
		Expect(sim.CallsTo(http.MethodGet, usagePath)).To(HaveLen(1))
	})

	DescribeTable("corrects a reading for later changes", func(ctx SpecContext, before, after []karpv1.NodeClaim, free float64) {
		kube.claims = before
		Expect(quotas.Refresh(ctx)).To(Succeed())
		kube.claims = after
		Expect(freeAddresses(ctx)).To(Equal(free))
	},
		Entry("nothing", claims(running("a")), claims(running("a"), pending("b")), 12.0),
		Entry("launches", claims(pending("a")), claims(running("a"), running("b")), 10.0),
		Entry("a deletion", claims(running("a")), nil, 13.0),
		Entry("a deletion that the reading may have seen", claims(deleting("a")), nil, 12.0),
	)

	DescribeTable("is due another reading after 30 s", func(ctx SpecContext, before, after []karpv1.NodeClaim, stale bool) {
		kube.claims = before
		Expect(quotas.Refresh(ctx)).To(Succeed())
		kube.claims = after
		clock.Step(29 * time.Second)
		Expect(quotas.Stale(ctx)).To(BeFalse())
		clock.Step(time.Second)
		Expect(quotas.Stale(ctx)).To(Equal(stale))
	},
		Entry("if a launch that was under way has ended", claims(pending("a")), claims(running("a")), true),
		Entry("if a deletion that was under way has ended", claims(deleting("a")), nil, true),
		Entry("not while both go on", claims(pending("a"), deleting("b")), claims(pending("a"), deleting("b")), false),
		Entry("not for changes that began later", claims(running("a")), claims(running("b")), false),
	)

	DescribeTable("rules out no launch in an outage, and is planned for as before", func(ctx SpecContext, path string) {
		large := pricing.Node{Plan: &upcloud.Plan{}, PublicIPv4: 13}
		Expect(quotas.Refresh(ctx)).To(Succeed())
		resource, _ := quotas.Account().Exceeded(large)
		Expect(resource).To(Equal(quota.PublicIPv4))

		sim.Inject(simulator.Fault{Path: path, Drop: true})
		Expect(quotas.Refresh(ctx)).NotTo(Succeed())
		_, exceeded := quotas.Account().Exceeded(large)
		Expect(exceeded).To(BeFalse())
		Expect(freeAddresses(ctx)).To(Equal(12.0))
	}, Entry(nil, "/account"), Entry(nil, usagePath))

	It("is taken for a small one during an outage at start-up, and is soon read again", func(ctx SpecContext) {
		sim.Inject(simulator.Fault{Path: "/account", Drop: true})
		Expect(freeAddresses(ctx)).To(Equal(20.0))
		clock.Step(30 * time.Second)
		Expect(quotas.Stale(ctx)).To(BeTrue())
	})

	It("counts the cluster's own servers against its limits if the usage is forbidden", func(ctx SpecContext) {
		sim.Forbid(http.MethodGet, usagePath)
		kube.claims = claims(running("a"))
		Expect(freeAddresses(ctx)).To(Equal(15.0))
		clock.Step(time.Minute)
		Expect(quotas.Stale(ctx)).To(BeFalse())
	})

	It("can be planned for as if servers were gone, and counts each once", func(ctx SpecContext) {
		kube.claims = claims(running("a"))
		Expect(quotas.Refresh(ctx)).To(Succeed())
		kube.claims = nil
		quotas.Set(quotas.Account().Without(quota.Amounts{quota.PublicIPv4: 3}, nil))
		Expect(freeAddresses(ctx)).To(Equal(15.0))
	})
})

var _ = It("counts each Node, and each NodeClaim without one, against the limit on nodes", func() {
	room := quota.Account{}.Room(quota.Cluster{
		NodeClaims: claims(running("joined"), running("booting"), pending("new")),
		Nodes:      []corev1.Node{{Spec: corev1.NodeSpec{ProviderID: "joined"}}, {}},
		NodeLimit:  8,
		UsageOf:    oneAddress,
	})
	Expect(room.All[quota.Nodes]).To(Equal(4.0))
	Expect(room.BeyondReserve[quota.Nodes]).To(Equal(2.0))
})
