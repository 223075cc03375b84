package nodeclass_test

import (
	"context"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
)

func TestNodeClass(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "NodeClass")
}

var sharedAPIServer *cluster.APIServer

// apiServer returns the suite's one API server, and starts it if need be. It keeps what earlier specs have stored.
func apiServer() *cluster.APIServer {
	if sharedAPIServer == nil {
		sharedAPIServer = lo.Must(cluster.StartAPIServer(context.Background()))
	}
	return sharedAPIServer
}

var _ = AfterSuite(func() {
	if sharedAPIServer != nil {
		Expect(sharedAPIServer.Stop()).To(Succeed())
	}
})
