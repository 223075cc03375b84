package firewall_test

import (
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

func packet(direction, protocol, from string, fromPort uint16, to string, toPort uint16) simulator.Packet {
	return simulator.Packet{
		Direction: direction, Protocol: protocol,
		Source: netip.AddrPortFrom(netip.MustParseAddr(from), fromPort), Destination: netip.AddrPortFrom(netip.MustParseAddr(to), toPort),
	}
}

// hostPackets are those of DHCP, NTP, path MTU discovery, and IPv6's router and neighbour discovery.
func hostPackets() []simulator.Packet {
	packets := []simulator.Packet{
		packet("out", "udp", "0.0.0.0", 68, "255.255.255.255", 67), packet("in", "udp", "192.0.2.1", 67, "255.255.255.255", 68),
		packet("in", "udp", "fe80::1", 547, "fe80::2", 546),
	}
	for remote, node := range map[string]string{"203.0.113.7": "192.0.2.10", "2001:db8:1::7": "2001:db8:2::10"} {
		packets = append(packets, packet("in", "udp", remote, 123, node, 123))
		for _, kind := range []int{2, 3, 134, 135, 136} {
			icmp := packet("in", "icmp", remote, 0, node, 0)
			icmp.ICMPType = kind
			packets = append(packets, icmp)
		}
	}
	return packets
}

func classesIn(documents []string) (classes []*v1alpha1.UpCloudNodeClass) {
	for _, document := range documents {
		if class := (&v1alpha1.UpCloudNodeClass{}); strings.Contains(document, "\nkind: "+v1alpha1.Kind+"\n") {
			Expect(yaml.UnmarshalStrict([]byte(document), class)).To(Succeed())
			classes = append(classes, class)
		}
	}
	return classes
}

var _ = Describe("The manual", func() {
	It("has no example whose public address is left open or to stateless rules", func() {
		var classes []*v1alpha1.UpCloudNodeClass
		Expect(filepath.WalkDir("../../../../examples", func(path string, _ fs.DirEntry, err error) error {
			if err == nil && filepath.Ext(path) == ".yaml" {
				classes = append(classes, classesIn(strings.Split(string(lo.Must(os.ReadFile(path))), "\n---\n"))...)
			}
			return err
		})).To(Succeed())
		Expect(classes).To(HaveEach(Or(HaveField("HasPublicInterface()", false), HaveField("NodeFilter().Closed", true))))
	})

	It("has rules that close the node's ports and pass what it needs", func(ctx SpecContext) {
		page := string(lo.Must(os.ReadFile("../../../../docs/tasks/firewall.md")))
		example := lo.LastOrEmpty(classesIn(strings.Split(strings.ReplaceAll(page, "```yaml", "```"), "```")))
		r := rig.New(simulator.Config{})
		claim := r.Claim(r.Class(v1alpha1.UpCloudNodeClassSpec{Firewall: example.Spec.Firewall, FirewallRules: example.Spec.FirewallRules}))
		server := r.Launch(claim)
		Expect(newController(r).Reconcile(ctx, claim)).To(BeZero())
		expect := func(passes bool, p simulator.Packet) {
			GinkgoHelper()
			Expect(r.Simulator.Admits(server.UUID, p)).To(Equal(passes), "%v", p)
		}

		closed := map[string][]uint16{"tcp": {22, 111, 179, 4240, 8080, 9100, 10250, 10255, 10256, 30000, 32767}, "udp": {53, 111, 4789, 6081, 8472, 30000, 32767}}
		// The last pair is an outside sender that spoofs a source address from the utility network.
		for _, pair := range [][2]string{{"203.0.113.7", "192.0.2.10"}, {"2001:db8:1::7", "2001:db8:2::10"}, {"10.1.0.7", "192.0.2.10"}} {
			remote, node := pair[0], pair[1]
			for protocol, ports := range closed {
				// A sender chooses its source port, so none may open a closed port.
				for _, remotePort := range []uint16{53, 67, 80, 123, 443, 547, 5432, 40000} {
					for _, port := range ports {
						expect(false, packet("in", protocol, remote, remotePort, node, port))
					}
					for _, port := range []uint16{32768, 60999, 65535} {
						expect(true, packet("out", protocol, node, port, remote, remotePort))
						expect(true, packet("in", protocol, remote, remotePort, node, port))
					}
				}
			}
		}
		for _, needed := range hostPackets() {
			expect(true, needed)
		}
		expect(true, packet("in", "tcp", "10.1.0.7", 40000, "10.2.0.10", 10250))
		expect(true, packet("in", "udp", "10.1.0.7", 40000, "10.2.0.10", 8472))
	})
})
