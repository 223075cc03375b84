//go:build e2e && soak

package e2e

import (
	. "github.com/onsi/ginkgo/v2"
)

var _ = Describe("Soak", func() {
	It("touches nothing foreign, and leaves nothing behind", func() {
		runStorm(stormSize{launches: 1000, faults: 200, kills: 20, poolSize: 70})
	})
})
