package bootstrap

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// The releases that a node installs when its distribution has nothing suitable.
const (
	containerdURL    = "https://github.com/containerd/containerd/releases/download/v2.3.5/containerd-2.3.5-linux-amd64.tar.gz"
	containerdSHA256 = "2f0a095a71e3262d0d91ff0e50e2e4ae73c3866c4d1ff6a15f341097fba3dd44"
	pluginsURL       = "https://github.com/containernetworking/plugins/releases/download/v1.9.1/cni-plugins-linux-amd64-v1.9.1.tgz"
	pluginsSHA256    = "b98f74a0f8522f0a83867178729c1aa70f2158f90c45a2ca8fa791db1c76b303"
)

const mirrorsFolder = "/etc/containerd/certs.d"

// oldestContainerd is the oldest release line that works with a kubelet of the given version.
func oldestContainerd(kubelet *version.Version) string {
	switch {
	case kubelet.AtLeast(version.MajorMinor(1, 36)):
		return "2.0"
	case kubelet.AtLeast(version.MajorMinor(1, 35)):
		return "1.7"
	default:
		return "1.6"
	}
}

// prepareContainerd leaves containerd starting, fit for a kubelet of the given version.
func (s *script) prepareContainerd(node *Node, kubeletVersion string) {
	kubelet, err := version.ParseGeneric(kubeletVersion)
	if err != nil {
		s.err = fmt.Errorf("reading the kubelet's version: %w", err)
		return
	}
	s.run("ensure_containerd", oldestContainerd(kubelet), containerdURL, containerdSHA256)
	var configPath string
	for _, mirror := range node.Host.RegistryMirrors {
		configPath = mirrorsFolder
		s.write(mirrorsFolder+"/"+mirror.Registry+"/hosts.toml", hostsFile(mirror))
	}
	s.run("configure_containerd", node.Host.SandboxImage, configPath)
	if node.hasGPU() {
		s.run("use_nvidia_runtime")
	}
	s.run("share_plugin_folder")
	s.run("restart_containerd")
}

// hostsFile returns a registry's hosts.toml. It has no server line, so containerd falls back on the registry itself.
func hostsFile(mirror v1alpha1.RegistryMirror) string {
	var text strings.Builder
	for _, endpoint := range lo.Uniq(mirror.Endpoints) {
		fmt.Fprintf(&text, "[host.%q]\ncapabilities = [\"pull\", \"resolve\"]\n", endpoint)
		if parsed, err := url.Parse(string(endpoint)); err == nil && strings.Trim(parsed.Path, "/") != "" {
			text.WriteString("override_path = true\n")
		}
	}
	return text.String()
}
