package lifecycle_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = DescribeTable("Among 3,000 foreign servers, with the label filter ignored, a stopped server's claim goes in 45 s and 300 calls",
	func(withoutLabels bool) {
		rig.Bubble(suiteT, simulator.Config{Facts: simulator.Facts{IgnoreLabelFilter: true}}, func(ctx context.Context, r *rig.Rig) {
			claim := r.Claim(r.Class(v1alpha1.UpCloudNodeClassSpec{}))
			server := r.Launch(claim)
			claim.Status.NodeName = claim.Name
			Expect(r.Kube.Update(ctx, claim)).To(Succeed())
			Expect(r.Kube.Create(ctx, &corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Name: claim.Name}, Spec: corev1.NodeSpec{ProviderID: claim.Status.ProviderID},
			})).To(Succeed())
			controller := newController(r)
			controller.Clock = clock.RealClock{}
			pass := func() time.Duration {
				result, err := controller.Reconcile(ctx)
				Expect(err).NotTo(HaveOccurred())
				return result.RequeueAfter
			}
			time.Sleep(pass())

			for i := range 3000 {
				foreign := simulator.Server{Interfaces: []simulator.Interface{}, Disks: []simulator.Disk{}, Plan: "small", Cores: 1}
				if i%2 == 0 {
					foreign.Labels = map[string]string{"team": "other"}
				}
				r.Simulator.SeedServer(foreign)
			}
			r.Simulator.Configure(func(c *simulator.Config) { c.Facts.ListWithoutLabels = withoutLabels })
			// The worst moment for a server to stop is just after a pass.
			wait := pass()
			Expect(r.Kube.Create(ctx, &coordinationv1.Lease{
				ObjectMeta: metav1.ObjectMeta{Name: claim.Name, Namespace: corev1.NamespaceNodeLease},
				Spec:       coordinationv1.LeaseSpec{LeaseDurationSeconds: new(int32(40)), RenewTime: new(metav1.NowMicro())},
			})).To(Succeed())
			Expect(r.Simulator.StopServer(server.UUID)).To(Succeed())
			r.Simulator.ResetCalls()
			stopped := time.Now()
			for !apierrors.IsNotFound(r.Kube.Get(ctx, client.ObjectKeyFromObject(claim), claim)) {
				time.Sleep(wait)
				wait = pass()
				Expect(time.Since(stopped)).To(BeNumerically("<=", 45*time.Second))
			}
			calls := len(r.Simulator.Calls())
			Expect(calls).To(BeNumerically("<=", 300))
			GinkgoWriter.Printf("deleted after %s and %d calls\n", time.Since(stopped), calls)
		})
	},
	Entry("when lists have labels", false),
	Entry("when they have none", true),
)
