//go:build e2e

package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/compat"
)

var _ = Describe("Objects captured from", func() {
	snapshot := lo.Must(compat.Open())
	latest := lo.Must(snapshot.Latest())

	for _, release := range lo.Must(snapshot.Releases()) {
		var labels Labels
		if release != latest {
			labels = long
		}
		Describe(release.Commit, Ordered, ContinueOnFailure, labels, func() {
			var r *releaseRig

			BeforeAll(func() {
				r = startReleaseRig(release, cluster.BedOptions{NoController: true})
				r.restore()
				var err error
				r.Controller, err = r.StartController(r.ctx, nil)
				Expect(err).NotTo(HaveOccurred())
			})

			It("keep their nodes, hold and learned capacity", func() {
				r.expectKept()
			})

			It("give a new node the capacity that the release learned", func() {
				r.expectLearnedLaunch()
			})

			// The latest release's facts include those of the earlier ones.
			if release == latest {
				It("give every metric and label that the release exported", func() {
					Eventually(func() ([]string, error) { return snapshot.Lost(compat.MetricsFile, r.metricFacts()) }).Should(BeEmpty())
				})

				It("give every JSON field that the release's subcommands printed", func() {
					Expect(snapshot.Lost(compat.OutputFile, r.outputFacts())).To(BeEmpty())
				})
			}

			It("leave only the volume after a scale-down", func() {
				r.expectScaleDown()
			})
		})
	}
})
