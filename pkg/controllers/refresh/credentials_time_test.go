package refresh_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/refresh"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var suiteT *testing.T

func TestRefresh(t *testing.T) {
	suiteT = t
	RegisterFailHandler(Fail)
	RunSpecs(t, "Refresh")
}

var _ = It("A new token ends within seconds the pause that a revoked one began", func() {
	dir := GinkgoT().TempDir()
	store := func(token string) {
		Expect(os.WriteFile(filepath.Join(dir, "UPCLOUD_TOKEN"), []byte(token), 0o600)).To(Succeed())
	}
	rig.Bubble(suiteT, simulator.Config{}, func(ctx context.Context, r *rig.Rig) {
		class := r.Class(v1alpha1.UpCloudNodeClassSpec{})
		store(r.Simulator.Token())
		controller := refresh.NewCredentials(dir, r.Client, r.InstanceTypes.Availability)
		go func() {
			for ctx.Err() == nil {
				result, _ := controller.Reconcile(ctx)
				select {
				case <-ctx.Done():
				case <-time.After(result.RequeueAfter):
				}
			}
		}()

		token := r.Simulator.RotateToken()
		Expect(r.Cloud.Create(ctx, r.Claim(class))).Error().To(HaveOccurred())
		time.Sleep(10 * time.Second)
		r.Resolve(class)
		Expect(class.StatusConditions().Root().IsFalse()).To(BeTrue())

		store(token)
		time.Sleep(3 * time.Second)
		r.Resolve(class)
		Expect(r.Cloud.Create(ctx, r.Claim(class))).Error().NotTo(HaveOccurred())
	})
})
