//go:build e2e && upgrade

package e2e

import (
	"context"
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster/programs"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/compat"
)

// The helm commands are those of docs/tasks/upgrade.md.
var _ = Describe("Upgrade and rollback", Ordered, func() {
	var r *releaseRig
	var released releaseBuild
	helm := func(args ...string) {
		GinkgoHelper()
		Expect(r.Helm(r.ctx, append(args, "--namespace", r.Namespace)...)).Error().NotTo(HaveOccurred())
	}

	BeforeAll(func(ctx context.Context) {
		from, err := lo.Must(compat.Open()).Release(os.Getenv("UPGRADE_FROM"))
		Expect(err).NotTo(HaveOccurred())
		released = buildRelease(ctx, from)
		r = released.launch()
	})

	It("keeps the release's nodes, hold and learned capacity through the upgrade", func() {
		current, err := programs.Controller(r.ctx)
		Expect(err).NotTo(HaveOccurred())
		helm("upgrade", "karpenter-crd", "charts/karpenter-crd")
		helm("upgrade", cluster.Release, "charts/karpenter", "--reset-then-reuse-values")
		r.SetBinary(current)
		r.restart()
		r.expectKept()
	})

	It("launches with the capacity that the release learned", func() {
		r.expectLearnedLaunch()
	})

	It("keeps the nodes of both versions through a rollback that leaves the CRDs", func() {
		Expect(r.Controller.Terminate(r.ctx)).To(Succeed())
		helm("rollback", cluster.Release)
		r.SetBinary(released.binary)
		r.restart()
		r.expectKept()
	})

	It("leaves only the volume when the release scales down", func() {
		r.expectScaleDown()
	})
})
