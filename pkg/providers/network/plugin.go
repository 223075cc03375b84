package network

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// WireGuardPort is the UDP port of flannel's and Calico's WireGuard.
const WireGuardPort = 51820

// sharedAddresses are allowed on private networks, though netip does not count them as private.
var sharedAddresses = netip.MustParsePrefix("100.64.0.0/10")

// Plugins is what a cluster's DaemonSets say about its network.
type Plugins struct {
	Cilium, Calico, KubeProxy bool
	// IPsec is true if Cilium encrypts with it.
	IPsec bool
}

// PluginsOf recognises plugins by the names of their containers, which charts and operators do not change.
func PluginsOf(daemonSets []appsv1.DaemonSet) Plugins {
	var found Plugins
	for i := range daemonSets {
		pod := &daemonSets[i].Spec.Template.Spec
		runs := func(name string) bool {
			return slices.ContainsFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == name })
		}
		found.Cilium = found.Cilium || runs("cilium-agent")
		found.IPsec = found.IPsec ||
			slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == "cilium-ipsec-secrets" })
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
	// WireGuard is true if all of the traffic goes to WireGuardPort.
	WireGuard bool
	// Protocol names what carries the traffic, if that is neither TCP nor UDP.
	Protocol string
	// ToInternalIP is true if the plugin uses the address that the kubelet reports, and does not choose one itself.
	ToInternalIP bool
}

// OverlayOf reads what the network plugin has published on a Node.
func OverlayOf(node *corev1.Node, plugins Plugins) Overlay {
	flannel := func(key string) string { return node.Annotations["flannel.alpha.coreos.com/"+key] }
	calico := func(key string) string { return node.Annotations["projectcalico.org/"+key] }
	var overlay Overlay
	switch {
	case flannel("public-ip") != "" || flannel("public-ipv6") != "":
		overlay = Overlay{Plugin: "flannel", PublicAddress: firstPublic(flannel("public-ip"), flannel("public-ipv6"))}
		overlay.WireGuard = flannel("backend-type") == "wireguard"
		overlay.Protocol = map[string]string{"ipip": "IP in IP", "ipsec": "IPsec"}[flannel("backend-type")]
	case calico("IPv4Address") != "":
		overlay = Overlay{Plugin: "Calico", PublicAddress: firstPublic(calico("IPv4Address"), calico("IPv6Address"))}
		// Without VXLAN, its routes come over BGP.
		overlay.WireGuard = calico("WireguardPublicKey") != "" && calico("IPv4VXLANTunnelAddr") != ""
		if calico("IPv4IPIPTunnelAddr") != "" {
			overlay.Protocol = "IP in IP"
		}
	case plugins.Cilium:
		internal, _ := lo.Find(node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeInternalIP })
		overlay = Overlay{Plugin: "Cilium", PublicAddress: firstPublic(internal.Address), ToInternalIP: true}
		if plugins.IPsec {
			overlay.Protocol = "IPsec"
		}
	}
	return overlay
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
