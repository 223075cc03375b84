package bootstrap_test

import (
	"encoding/json"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap"
)

var _ = Describe("The host's settings", func() {
	chain, key := lo.Must2(certutil.GenerateSelfSignedCertKey("example.com", nil, nil))
	withCertificates := func(text string) (string, error) {
		node := newNode()
		node.Host.CACertificates = text
		return bootstrap.Render(node, nil, joinFor("kubeadm"))
	}

	DescribeTable("take certificates as people save them", func(text string) {
		Expect(withCertificates(text)).To(And(Equal(lo.Must(withCertificates(string(chain)))), ContainSubstring(string(chain))))
	},
		Entry("with CRLF", strings.ReplaceAll(string(chain), "\n", "\r\n")),
		Entry("with byte order marks", strings.ReplaceAll(string(chain), "-----BEGIN", "\uFEFF-----BEGIN")),
		Entry("with notes and no last line end", "subject=CN=example\n"+strings.TrimSpace(string(chain))),
		Entry("with a key, which is left out", string(key)+string(chain)),
	)

	DescribeTable("refuse certificates", func(text string) {
		Expect(lo.T2(withCertificates(text)).B).To(MatchError(ContainSubstring("spec.host.caCertificates must be")))
	},
		Entry("that are a path", "/etc/ssl/ca.pem"),
		Entry("that are only a key", string(key)),
		Entry("of which one is cut short", string(chain[:len(chain)-100])),
	)

	DescribeTable("name a field that a node could not use", func(host, field string) {
		node := newNode()
		Expect(yaml.UnmarshalStrict([]byte(host), &node.Host)).To(Succeed())
		for _, mode := range []string{"uks", "kubeadm", "k3s", "talos"} {
			_, err := bootstrap.Render(node, nil, joinFor(mode))
			Expect(err).To(MatchError(And(HavePrefix("spec.host."+field+" must be"), Not(ContainSubstring("hunter2")))))
		}
	},
		Entry(nil, "proxy: {url: 'http://me:hunter2@proxy'}", "proxy.url"),
		Entry(nil, "proxy: {url: 'http://proxy:port'}", "proxy.url"),
		Entry(nil, "proxy: {url: 'http://proxy', noProxy: [a, 'b,c']}", "proxy.noProxy[1]"),
		Entry(nil, "sandboxImage: https://example.com/pause", "sandboxImage"),
		Entry(nil, `sandboxImage: 'a"b'`, "sandboxImage"),
		Entry(nil, "prePullImages: [app, 'https://example.com/app']", "prePullImages[1]"),
		Entry(nil, `prePullImages: ["a'; id; '"]`, "prePullImages[0]"),
		Entry(nil, "prePullImages: ['app:${TAG}']", "prePullImages[0]"),
		Entry(nil, "prePullImages: ['app:%H']", "prePullImages[0]"),
		Entry(nil, "prePullImages: ['']", "prePullImages[0]"),
		Entry(nil, "registryMirrors: [{registry: ../etc}]", "registryMirrors[0].registry"),
		Entry(nil, "registryMirrors: [{registry: docker.io, endpoints: [mirror]}]", "registryMirrors[0].endpoints[0]"),
	)
})

var _ = Describe("Images to pull", func() {
	with := func(mode string, images ...v1alpha1.ImageReference) (string, error) {
		node := newNode()
		node.Host.PrePullImages = images
		return bootstrap.Render(node, nil, joinFor(mode))
	}

	DescribeTable("go to the mode's runtime, once each and in order, before the kubelet starts", func(mode, socket, next string) {
		Expect(with(mode, "b:1", "a", "b:1")).To(ContainSubstring("\nstart_pulls '" + socket + "' 'b:1' 'a'\n" + next))
		Expect(with(mode)).NotTo(ContainSubstring("pull_image"))
	},
		Entry(nil, "uks", "/run/containerd/containerd.sock", "start_kubelet"),
		Entry(nil, "kubeadm", "/run/containerd/containerd.sock", "kubeadm_join"),
		Entry(nil, "k3s", "/run/k3s/containerd/containerd.sock", "start_agent"),
		Entry(nil, "rke2", "/run/k3s/containerd/containerd.sock", "start_agent"),
	)

	It("are refused on Talos, with the fix", func() {
		Expect(lo.T2(with("talos", "app")).B).To(MatchError(MatchRegexp("^spec.host.prePullImages .*remove the field")))
	})
})

var _ = Describe("Further kubelet settings", func() {
	with := func(mode, name, value string) (string, error) {
		node := newNode()
		node.Kubelet.Extra = map[string]json.RawMessage{name: []byte(value)}
		return bootstrap.Render(node, nil, joinFor(mode))
	}

	DescribeTable("reach the kubelet, over the join's own defaults", func(mode, want string) {
		Expect(with(mode, "resolvConf", `"/etc/mine"`)).To(And(ContainSubstring(want), Not(ContainSubstring("@RESOLV_CONF@"))))
		Expect(with(mode, "maxOpenFiles", "9007199254740993")).To(ContainSubstring(": 9007199254740993\n"))
	}, Entry(nil, "uks", "\nresolvConf: /etc/mine\n"), Entry(nil, "kubeadm", "path: /resolvConf\n  value: /etc/mine\n"), Entry(nil, "rke2", "\nresolvConf: /etc/mine\n"))

	It("leave swap on if the kubelet is to accept it", func() {
		Expect(with("kubeadm", "failSwapOn", "true")).To(ContainSubstring("\ndisable_swap\n"))
		Expect(with("kubeadm", "failSwapOn", "false")).NotTo(ContainSubstring("\ndisable_swap\n"))
	})

	It("are refused if the join would rewrite them", func() {
		Expect(lo.T2(with("uks", "podLogsDir", `"/@NODE_IP@"`)).B).To(MatchError(ContainSubstring("spec.kubelet.config.podLogsDir")))
	})
})

var _ = DescribeTable("User data that fitted beside the smallest join script still fits, whatever the join holds", func(mode string) {
	node := newNode()
	node.RequireUserDataSuccess = true
	node.Kubelet.Extra = map[string]json.RawMessage{"podLogsDir": []byte(`"` + strings.Repeat("ä", 8000) + `"`)}
	// No released join script was under 5,000 bytes.
	script := "#!" + strings.Repeat("x", bootstrap.MaxSize-5000)
	Expect(split(bootstrap.Render(node, inline(script), joinFor(mode)))[0].Body).To(Equal(script))
}, Entry(nil, "uks"), Entry(nil, "kubeadm"), Entry(nil, "k3s"), Entry(nil, "rke2"))
