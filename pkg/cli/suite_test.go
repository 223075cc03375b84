package cli_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/cli"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/options"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

func TestCommands(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Commands")
}

// laptop has a token for a fresh account, no settings and no cluster. After the spec it checks that the account was
// only read.
func laptop() *simulator.Simulator {
	GinkgoHelper()
	sim := simulator.New(simulator.Config{})
	Expect(sim.Start()).To(Succeed())
	DeferCleanup(func() {
		sim.Close()
		for _, call := range sim.Calls() {
			Expect(call.Method).To(Equal("GET"))
		}
	})
	for _, name := range []string{"cluster-name", "cluster-zone", "cluster-identity", "karpenter-service", "kubernetes-service-host", "upcloud-username", "upcloud-password", "upcloud-credentials-dir"} {
		GinkgoT().Setenv(options.Variable(name), "")
	}
	GinkgoT().Setenv("KUBECONFIG", filepath.Join(GinkgoT().TempDir(), "none"))
	GinkgoT().Setenv("UPCLOUD_TOKEN", sim.Token())
	GinkgoT().Setenv("UPCLOUD_DEBUG_API_BASE_URL", sim.URL())
	return sim
}

type result struct {
	code           int
	stdout, stderr string
}

func run(args ...string) result {
	GinkgoHelper()
	var stdout, stderr strings.Builder
	code := cli.Program{Path: "controller"}.Run(context.Background(), args, &stdout, &stderr)
	if token := os.Getenv("UPCLOUD_TOKEN"); token != "" {
		Expect(stdout.String() + stderr.String()).NotTo(ContainSubstring(token))
	}
	return result{code: code, stdout: stdout.String(), stderr: stderr.String()}
}

func runJSON[T any](code int, args ...string) T {
	GinkgoHelper()
	r := run(append(args, "-o", "json")...)
	Expect(r.code).To(Equal(code), r.stdout+r.stderr)
	var value T
	Expect(json.Unmarshal([]byte(r.stdout), &value)).To(Succeed())
	return value
}

func expectFailure(code int, message string, args ...string) {
	GinkgoHelper()
	r := run(args...)
	Expect(r.stderr).To(ContainSubstring(message))
	Expect(r.code).To(Equal(code))
}

func file(content string) string {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), "manifests.yaml")
	Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
	return path
}
