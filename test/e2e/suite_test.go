//go:build e2e

// Package e2e runs the built controller, installed from its charts, against a real control plane and the simulator.
package e2e

import (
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

func TestE2E(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(500 * time.Millisecond)
	SetDefaultConsistentlyPollingInterval(time.Second)
	RunSpecs(t, "End to end")
}
