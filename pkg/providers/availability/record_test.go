package availability_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/quota"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

func TestAvailability(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Availability")
}

type (
	block = availability.Block
	scope = availability.Scope
	size  = v1alpha1.ServerSize
)

var _ = Describe("The record", func() {
	const plan, zone, refusal = "PREMIUM-2xCPU-4GB", "fi-hel1", availability.SourceRefusal
	var (
		clock  *clocktesting.FakeClock
		record *availability.Record
		class  *v1alpha1.UpCloudNodeClass
		pool   *karpv1.NodePool
	)
	ourClass := v1alpha1.Revision{Name: "class", UID: "class-uid", Generation: 1}
	ourPool := v1alpha1.Revision{Name: "pool", UID: "pool-uid", Generation: 1}
	obstacle := func() *availability.Obstacle {
		return record.Obstacle(&availability.Server{
			Class: v1alpha1.RevisionOf(class), Pool: v1alpha1.RevisionOf(pool), NodeClaim: "claim",
			Node: pricing.Node{
				Plan: &upcloud.Plan{Name: plan, Cores: 2, MemoryMiB: 4096}, Zone: zone, DiskGB: 50, DiskTier: "maxiops", PublicIPv4: 1,
			},
		})
	}
	// store writes the status as the API server would keep it.
	store := func() {
		class.Status.Blocks = nil
		Expect(json.Unmarshal(lo.Must(json.Marshal(record.Stored(class))), &class.Status.Blocks)).To(Succeed())
	}
	restart := func() {
		store()
		record = availability.NewRecord(clock)
		record.Restore(class)
	}
	BeforeEach(func() {
		clock = clocktesting.NewFakeClock(time.Date(2026, 1, 1, 0, 0, 0, 5e8, time.UTC))
		record = availability.NewRecord(clock)
		class = &v1alpha1.UpCloudNodeClass{ObjectMeta: metav1.ObjectMeta{Name: ourClass.Name, UID: ourClass.UID, Generation: 1}}
		pool = &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: ourPool.Name, UID: ourPool.UID, Generation: 1}}
	})

	DescribeTable("applies a block to its scope alone, before and after a restart", func(s scope, covered bool, words string) {
		s.Source = lo.CoalesceOrEmpty(s.Source, refusal)
		record.Strike(block{Scope: s})
		Expect(s.Describe()).To(Equal(words))
		Expect(obstacle() != nil).To(Equal(covered))
		restart()
		Expect(obstacle() != nil).To(Equal(covered))
	},
		EntryDescription("%[3]s: %[2]t"),
		Entry(nil, scope{}, true, "any server"),
		Entry(nil, scope{Class: ourClass, Zone: zone}, true, "servers of this class in fi-hel1"),
		Entry(nil, scope{Class: v1alpha1.Revision{UID: "other"}}, false, "servers of this class"),
		Entry(nil, scope{Pool: ourPool, Plan: plan}, true, "plan PREMIUM-2xCPU-4GB for NodePool pool"),
		Entry(nil, scope{Pool: v1alpha1.Revision{Name: "other"}}, false, "servers of NodePool other"),
		Entry(nil, scope{Plan: plan, Zone: zone}, true, "plan PREMIUM-2xCPU-4GB in fi-hel1"),
		Entry(nil, scope{Plan: plan, Zone: "fi-hel2"}, false, "plan PREMIUM-2xCPU-4GB in fi-hel2"),
		Entry(nil, scope{Family: "premium", DiskTier: "maxiops"}, true, "premium plans with a maxiops disk"),
		Entry(nil, scope{Family: "starter", DiskTier: "maxiops"}, false, "starter plans with a maxiops disk"),
		Entry(nil, scope{DiskTier: "hdd", Zone: zone}, false, "hdd disks in fi-hel1"),
		Entry(nil, scope{AtLeast: size{Cores: 2}}, true, "plans of 2 cores or more"),
		Entry(nil, scope{AtLeast: size{Cores: 3}}, false, "plans of 3 cores or more"),
		Entry(nil, scope{AtLeast: size{MemoryMiB: 8192}}, false, "plans of 8192 MiB or more"),
		Entry(nil, scope{AtLeast: size{GPUs: 1}}, false, "plans of 1 GPUs or more"),
		Entry(nil, scope{AtLeast: size{PublicIPv4: 2}}, false, "servers with public IPv4"),
		Entry(nil, scope{DiskTier: "maxiops", AtLeast: size{DiskGB: 50}}, true, "maxiops disks of 50 GB or more"),
		Entry(nil, scope{DiskTier: "maxiops", AtLeast: size{DiskGB: 51}}, false, "maxiops disks of 51 GB or more"),
		Entry("a split", scope{Source: availability.SourceSplit, Pool: ourPool}, false, "servers of NodePool pool"),
	)

	DescribeTable("ends each pause on time, though the controller restarts in it", func(source v1alpha1.BlockSource, minutes ...int) {
		s := availability.ClassScope(source, class)
		for _, length := range minutes {
			record.Strike(block{Scope: s})
			clock.Step(time.Duration(length)*time.Minute - time.Second)
			restart()
			Expect(record.InForce(s)).To(BeTrue())
			clock.Step(time.Second)
			Expect(record.InForce(s)).To(BeFalse())
			Expect(obstacle()).To(BeNil())
			restart()
		}
	},
		Entry("a refusal", refusal, 3, 3),
		Entry("a plan", availability.SourcePlanRefusal, 30, 30),
		Entry("unclear creations", availability.SourceUnclearCreation, 1, 2, 4, 8, 8),
		Entry("splits", availability.SourceSplit, 10, 20, 40, 80, 160, 240, 240),
	)

	It("forgets old strikes", func() {
		s := availability.ClassScope(availability.SourceUnclearCreation, class)
		record.Strike(block{Scope: s})
		clock.Step(time.Hour)
		Expect(record.Stored(class)).To(BeEmpty())
		Expect(record.Strike(block{Scope: s}).Strikes).To(Equal(1))
	})

	DescribeTable("lifts a restored block for good", func(kind upcloud.Kind, lift func()) {
		record.Strike(block{Scope: availability.PoolScope(refusal, class, pool), Kind: kind})
		restart()
		Expect(obstacle()).NotTo(BeNil())
		lift()
		record.Restore(class)
		Expect(obstacle()).To(BeNil())
		restart()
		Expect(obstacle()).To(BeNil())
	},
		Entry("at an edit of the class", upcloud.KindInvalid, func() { class.Generation++ }),
		Entry("at an edit of the pool", upcloud.KindInvalid, func() { pool.Generation++ }),
		Entry("when quota is freed", upcloud.KindQuota, func() { record.Freed() }),
		Entry("when a trial ends", upcloud.KindTrial, func() {
			record.SetAccount(quota.Account{Trial: true})
			record.SetAccount(quota.Account{})
		}),
	)

	It("shows commands a refusal of the credentials, but lets a new process try its own", func() {
		record.Strike(block{Scope: scope{Source: availability.SourceAccountRefusal}, Kind: upcloud.KindUnauthorized})
		restart()
		Expect(obstacle()).To(BeNil())
		record.Load(class)
		Expect(obstacle()).To(HaveField("Block.Kind", upcloud.KindUnauthorized))
	})

	It("ignores a stored block from a source that it does not know", func() {
		class.Status.Blocks = []v1alpha1.Block{{BlockScope: v1alpha1.BlockScope{Source: "Later"}, EndsWhen: "never"}}
		record.Restore(class)
		Expect(obstacle()).To(BeNil())
		Expect(record.Stored(class)).To(BeEmpty())
	})

	DescribeTable("restores a block with no fixed end only if it can end", func(source v1alpha1.BlockSource, kept bool) {
		record.Set(block{Scope: availability.ClassScope(source, class), EndsWhen: "some event"})
		restart()
		Expect(obstacle() != nil).To(Equal(kept))
	},
		Entry(nil, availability.SourceFirewall, true),
		Entry(nil, availability.SourceServerList, true),
		Entry(nil, availability.SourceFailedNodes, false),
		Entry(nil, refusal, false),
	)

	It("ends a block that was stored under a clock that ran a year ahead", func() {
		clock.Step(365 * 24 * time.Hour)
		record.Strike(block{Scope: scope{Source: availability.SourceAccountRefusal}, Kind: upcloud.KindNoCredits})
		clock.Step(-365 * 24 * time.Hour)
		restart()
		Expect(obstacle()).NotTo(BeNil())
		clock.Step(2 * time.Minute)
		Expect(obstacle()).To(BeNil())
		Expect(record.Stored(class)).To(BeEmpty())
	})

	It("lets only the trial through", func() {
		trial := block{Scope: availability.PoolScope(availability.SourceFailedNodes, class, pool), EndsWhen: availability.UntilOneWorks}
		trial.Trial = "claim"
		record.Set(trial)
		Expect(obstacle()).To(BeNil())
		trial.Trial = "another"
		record.Set(trial)
		Expect(obstacle().Message).To(ContainSubstring("not launching more than one server of NodePool pool at a time until one works"))
	})

	It("bounds the status, and keeps the most important blocks in it", func() {
		record.Strike(block{Scope: scope{Source: availability.SourceAccountRefusal}, Kind: upcloud.KindNoCredits})
		for i := range 200 {
			record.Strike(block{Scope: scope{Source: refusal, Plan: fmt.Sprint(i)}, Cause: strings.Repeat("x", 5000)})
		}
		store()
		Expect(class.Status.Blocks).To(HaveLen(v1alpha1.MaxBlocks))
		Expect(class.Status.Blocks[0].Kind).To(BeEquivalentTo(upcloud.KindNoCredits))
		Expect(len(lo.Must(json.Marshal(class.Status)))).To(BeNumerically("<", 80<<10))
	})

	It("asks for no write and no rebuild when nothing that they show has changed", func() {
		paused := record.Strike(block{Scope: scope{Source: refusal, Plan: plan}})
		Expect(record.Changed()).To(Receive())
		version := record.Version()

		record.Set(paused)
		record.Strike(block{Scope: scope{Source: availability.SourceNodeClaim, NodeClaim: "claim"}})
		longAgo := clock.Now().Add(-2 * time.Hour)
		record.Set(block{Scope: availability.PoolScope(availability.SourceFailedNodes, class, pool), LastStrike: longAgo, Until: longAgo})
		clock.Step(2 * time.Minute)
		Expect(record.Stored(class)).To(HaveLen(1))
		Expect(record.Version()).To(Equal(version))
		Expect(record.Changed()).NotTo(Receive())

		clock.Step(time.Minute)
		Expect(record.Version()).NotTo(Equal(version))
	})
})
