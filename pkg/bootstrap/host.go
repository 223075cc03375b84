package bootstrap

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	certutil "k8s.io/client-go/util/cert"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// plainWord has no meaning of its own in TOML, a systemd environment file or a comma-separated list.
var plainWord = regexp.MustCompile(`^[][A-Za-z0-9._~:/@-]+$`)

// checkedHost refuses settings that a node could not use, and keeps only the certificates of a PEM file, in case a key
// was pasted along. It does not rely on the CRD's rules, which a caller of Render may not have applied.
func checkedHost(host v1alpha1.Host) (v1alpha1.Host, error) {
	var err error
	check := func(field, value string, valid bool, example string) {
		if err == nil && (!valid || !plainWord.MatchString(value)) {
			err = fmt.Errorf("spec.host.%s must be like %s", field, example)
		}
	}
	checkURL := func(field string, value v1alpha1.HTTPURL) {
		parsed, parseErr := url.Parse(string(value))
		valid := parseErr == nil && strings.HasPrefix(parsed.Scheme, "http") && parsed.Hostname() != "" && parsed.User == nil
		check(field, string(value), valid, "https://10.0.0.3:5000, with no user name or password")
	}
	for i, mirror := range host.RegistryMirrors {
		isHost := !strings.Contains(mirror.Registry, "/") && !strings.HasPrefix(mirror.Registry, ".")
		check(fmt.Sprintf("registryMirrors[%d].registry", i), mirror.Registry, isHost, "docker.io")
		for j, endpoint := range mirror.Endpoints {
			checkURL(fmt.Sprintf("registryMirrors[%d].endpoints[%d]", i, j), endpoint)
		}
	}
	if host.SandboxImage != "" {
		check("sandboxImage", host.SandboxImage, !strings.Contains(host.SandboxImage, "://"), "registry.k8s.io/pause:3.10")
	}
	for i, image := range host.PrePullImages {
		check(fmt.Sprintf("prePullImages[%d]", i), string(image), !strings.Contains(string(image), "://"), "registry.example.com/app:v2")
	}
	if host.Proxy != nil {
		checkURL("proxy.url", host.Proxy.URL)
		for i, direct := range host.Proxy.NoProxy {
			check(fmt.Sprintf("proxy.noProxy[%d]", i), direct, !strings.Contains(direct, "://"), ".example.com or 203.0.113.0/24")
		}
	}
	if err == nil && host.CACertificates != "" {
		host.CACertificates, err = certificatesIn(host.CACertificates)
	}
	return host, err
}

func certificatesIn(text string) (string, error) {
	const advice = "spec.host.caCertificates must be whole certificates in PEM, not indented or encoded further"
	// Files that were joined together can each have a byte order mark.
	text = strings.ReplaceAll(text, "\uFEFF", "")
	certificates, err := certutil.ParseCertsPEM([]byte(text))
	if err != nil {
		return "", fmt.Errorf("%s: %w", advice, err)
	}
	// The parser passes over a block that it cannot read.
	if begun := strings.Count(text, "BEGIN CERTIFICATE-"); begun != len(certificates) {
		return "", fmt.Errorf("%s: only %d of %d can be read", advice, len(certificates), begun)
	}
	encoded, err := certutil.EncodeCertificates(certificates...)
	return string(encoded), err
}

// prepareNetwork sets up what downloads need. The services get the proxy too, and reach the endpoint without it.
func (s *script) prepareNetwork(node *Node, endpoint string, services ...string) {
	if proxy := node.Host.Proxy; proxy != nil {
		s.run("use_proxy", append([]string{withPort(proxy.URL), strings.Join(noProxy(node, endpoint), ",")}, services...)...)
	}
	if node.Host.CACertificates != "" {
		s.feed(node.Host.CACertificates, "trust")
	}
	s.run("resume_packages")
}

// startPulls comes just before the kubelet starts. Any earlier, the join's downloads and disk flushes would wait for the images.
func (s *script) startPulls(node *Node, socket string) {
	if len(node.Host.PrePullImages) == 0 {
		return
	}
	arguments := []string{socket}
	for _, image := range lo.Uniq(node.Host.PrePullImages) {
		arguments = append(arguments, string(image))
	}
	s.run("start_pulls", arguments...)
}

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
