package cloudprovider_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	lop "github.com/samber/lo/parallel"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corecloudprovider "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("The launch queue", func() {
	DescribeTable("buys, for 1,000 claims at once, no server that could not register in time", func(untilStarted bool, atLeast int) {
		const joining, registrationTimeout = time.Minute, 15 * time.Minute
		delays := simulator.RealDelays()
		config := simulator.Config{Delays: delays, CreationLimit: simulator.CreationLimit{Max: 10, UntilStarted: untilStarted}}
		rig.Bubble(suiteT, config, func(ctx context.Context, r *rig.Rig) {
			class, began := r.Class(v1alpha1.UpCloudNodeClassSpec{}), time.Now()
			claims := lo.Times(1000, func(int) *karpv1.NodeClaim {
				return r.Claim(class, rig.In(corev1.LabelInstanceTypeStable, "STARTER-2xCPU-4GB"))
			})

			errs := lop.Map(claims, func(claim *karpv1.NodeClaim, _ int) error {
				_, err := r.Cloud.Create(ctx, claim)
				return err
			})

			bought := r.Simulator.LaunchedByLabel(v1alpha1.ServerLabelNodeClaimUID)
			for i, err := range errs {
				Expect(bought[string(claims[i].UID)]).To(Equal(lo.Ternary(err == nil, 1, 0)))
				if err != nil {
					Expect(err).To(Satisfy(corecloudprovider.IsInsufficientCapacityError))
					Expect(err).To(MatchError(ContainSubstring("could not register in time")))
				}
			}
			Expect(len(bought)).To(And(BeNumerically(">=", atLeast), BeNumerically("<", len(claims))))
			for _, server := range r.Simulator.Launched() {
				Expect(server.Created.Sub(began) + delays.Create + delays.Boot + joining).To(BeNumerically("<", registrationTimeout))
			}
			GinkgoWriter.Println("servers bought:", len(bought))
		})
	}, Entry("with the limit counted for each POST", false, 100), Entry("with the limit counted until the server has started", true, 20))

	It("buys nothing for a claim that is deleted while it waits", func(ctx context.Context) {
		r := rig.New(simulator.Config{})
		claim := r.Claim(r.Class(v1alpha1.UpCloudNodeClassSpec{}))
		r.Simulator.Inject(simulator.Fault{Method: "POST", Path: "/server", Status: 409, Code: "SERVER_CREATING_LIMIT_REACHED"})
		result := make(chan error, 1)
		go func() {
			_, err := r.Cloud.Create(ctx, claim.DeepCopy())
			result <- err
		}()
		Eventually(r.Simulator.FaultsInjected, time.Minute).Should(BeNumerically(">", 0))
		Expect(r.Kube.Delete(ctx, claim)).To(Succeed())
		Eventually(result, time.Minute).Should(Receive(MatchError(ContainSubstring("was deleted while it waited"))))
		Expect(r.Simulator.Launched()).To(BeEmpty())
	})
})
