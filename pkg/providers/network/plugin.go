package network

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// WireGuardPort is the UDP port of flannel's and Calico's WireGuard, and of Talos's KubeSpan.
const WireGuardPort = 51820

// sharedAddresses are allowed on private networks, though netip does not count them as private.
var sharedAddresses = netip.MustParsePrefix("100.64.0.0/10")

// Plugins is what a cluster's DaemonSets say about its network.
type Plugins struct {
	Cilium, Calico, KubeProxy bool
}

// PluginsOf goes by the names of the containers, which charts and operators leave alone.
func PluginsOf(daemonSets []appsv1.DaemonSet) Plugins {
	var found Plugins
	for i := range daemonSets {
		runs := func(name string) bool {
			return slices.ContainsFunc(daemonSets[i].Spec.Template.Spec.Containers, func(c corev1.Container) bool { return c.Name == name })
		}
		found.Cilium = found.Cilium || runs("cilium-agent")
		// In Canal, Calico only enforces policy.
		found.Calico = found.Calico || (runs("calico-node") && !runs("kube-flannel"))
		found.KubeProxy = found.KubeProxy || (runs("kube-proxy") && daemonSets[i].Status.DesiredNumberScheduled > 0)
	}
	return found
}

// Overlay is how other nodes send pods' traffic to a Node.
type Overlay struct {
	Plugin string
	// PublicAddress is empty if the traffic stays on private addresses.
	PublicAddress string
	// Port is a UDP port, or 0 if the traffic is routed or is IP in IP.
	Port   int
	IPInIP bool
}

// OverlayOf reads what the network plugin has published on a Node.
func OverlayOf(node *corev1.Node, plugins Plugins) Overlay {
	flannel := func(key string) string { return node.Annotations["flannel.alpha.coreos.com/"+key] }
	calico := func(key string) string { return node.Annotations["projectcalico.org/"+key] }
	switch {
	case flannel("backend-type") != "" || flannel("public-ip") != "":
		backend := cmp.Or(flannel("backend-type"), "vxlan")
		return Overlay{
			Plugin: "flannel", PublicAddress: firstPublic(flannel("public-ip"), flannel("public-ipv6")),
			Port: map[string]int{"vxlan": 8472, "wireguard": WireGuardPort}[backend], IPInIP: backend == "ipip",
		}
	case calico("IPv4Address") != "":
		overlay := Overlay{Plugin: "Calico", PublicAddress: firstPublic(calico("IPv4Address"), calico("IPv6Address"))}
		overlay.IPInIP = calico("IPv4IPIPTunnelAddr") != ""
		if calico("WireguardPublicKey") != "" {
			overlay.Port = WireGuardPort
		} else if calico("IPv4VXLANTunnelAddr") != "" {
			overlay.Port = 4789
		}
		return overlay
	case plugins.Cilium:
		// Cilium tunnels to the first internal address.
		internal, _ := lo.Find(node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeInternalIP })
		return Overlay{Plugin: "Cilium", PublicAddress: firstPublic(internal.Address), Port: 8472}
	default:
		return Overlay{}
	}
}

// firstPublic takes addresses with or without a prefix length.
func firstPublic(texts ...string) string {
	for _, text := range texts {
		text, _, _ = strings.Cut(text, "/")
		if address, _ := netip.ParseAddr(text); address.IsGlobalUnicast() && !address.IsPrivate() && !sharedAddresses.Contains(address) {
			return text
		}
	}
	return ""
}
