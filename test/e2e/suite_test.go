//go:build e2e

// Package e2e runs the built controller, installed from its charts, against a real control plane and the simulator.
package e2e

import (
	"cmp"
	"os"
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var (
	// long moves specs from make test to make test-long. The specs of an Ordered container depend on each other, so label
	// the whole container.
	long = Label("long")
	// startFirst is for the slowest containers of make test, so that no process begins one when the others have finished.
	startFirst = SpecPriority(1)
)

// envSeed is the variable SEED, or 1. Ginkgo's own seed would differ in each run of a plain go test.
func envSeed() int64 {
	GinkgoHelper()
	seed, err := strconv.ParseInt(cmp.Or(os.Getenv("SEED"), "1"), 10, 64)
	Expect(err).NotTo(HaveOccurred(), "SEED must be a whole number")
	return seed
}

func TestE2E(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(500 * time.Millisecond)
	SetDefaultConsistentlyPollingInterval(time.Second)
	RunSpecs(t, "End to end")
}
