package nodeclass_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestNodeClass(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "NodeClass")
}
