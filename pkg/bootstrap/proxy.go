package bootstrap

import (
	"cmp"
	"net"
	"net/url"
	"slices"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// defaultNoProxy lists what every node reaches without its proxy: itself, the metadata service, and the networks that
// nodes, pods and Services are on.
func defaultNoProxy(hostname string) []string {
	return []string{
		"localhost", "127.0.0.0/8", "::1", hostname, metadataAddress,
		"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7", ".svc", ".cluster.local",
	}
}

// noProxy adds the control plane at the endpoint, and the user's own entries, to defaultNoProxy.
func noProxy(node *Node, endpoint string) []string {
	direct := defaultNoProxy(node.Hostname)
	if parsed, err := url.Parse(endpoint); err == nil {
		direct = append(direct, parsed.Hostname())
	}
	return lo.Uniq(lo.Compact(slices.Concat(direct, node.Host.Proxy.NoProxy)))
}

// withPort spells out the default port of a checked URL, as curl would take a proxy's to be 1080.
func withPort(proxy v1alpha1.HTTPURL) string {
	parsed, _ := url.Parse(string(proxy))
	port := "80"
	if parsed.Scheme == "https" {
		port = "443"
	}
	return parsed.Scheme + "://" + net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), port))
}
