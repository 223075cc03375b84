package compat_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/compat"
)

const checkout = "../.."

var snapshot compat.Snapshot

func TestCompat(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Compatibility")
}

var _ = BeforeSuite(func() {
	var err error
	snapshot, err = compat.Open()
	Expect(err).NotTo(HaveOccurred())
})
