//go:build join

// Package join runs the controller's user data with real cloud-init, systemd, containerd and kubelet. Run it with
// make test-join, which gives it network and mount namespaces of its own.
package join

import (
	"net"
	"os"
	"os/exec"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const (
	// gateway is where machines reach the test, and where the test's packets come from.
	gateway  = "192.0.2.1"
	gateway6 = "2001:db8:ffff::1"
	// metadataStandIn takes the place of metadataAddress in all user data, so that no packet goes to the real address.
	metadataAddress = "169.254.169.254"
	metadataStandIn = "192.0.2.254"
)

func TestJoin(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(500 * time.Millisecond)
	RunSpecs(t, "Join")
}

var _ = BeforeSuite(func() {
	Expect(net.InterfaceAddrs()).To(BeEmpty(), "this suite needs a new network namespace; run make test-join")
	Expect(images+"/stamp").To(BeARegularFile(), "this suite needs its templates; run make test-join")
	run("ip", "link", "set", "lo", "up")
	for _, address := range []string{gateway, gateway6, metadataStandIn} {
		run("ip", "address", "add", address, "dev", "lo")
	}
	// A machine that has rebooted picks its old ports again. Each try that meets a socket in TIME_WAIT here can stall for a
	// second, which would look like a connection that the filter lost.
	Expect(os.WriteFile("/proc/sys/net/ipv4/tcp_max_tw_buckets", []byte("0"), 0)).To(Succeed())
})

func run(program string, arguments ...string) string {
	GinkgoHelper()
	output, err := exec.Command(program, arguments...).CombinedOutput() //nolint:noctx // also runs during clean-up
	Expect(err).NotTo(HaveOccurred(), "%s %v: %s", program, arguments, output)
	return string(output)
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}
