package bootstrap

import (
	"fmt"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap/kubelet"
)

// agentSocket is that of the containerd in k3s, and in RKE2 too.
const agentSocket = "/run/k3s/containerd/containerd.sock"

// Agent joins k3s or RKE2, which share their agent's options.
type Agent struct {
	// Distribution is k3s or rke2.
	Distribution string
	ServerURL    string
	// Version is a release such as v1.34.3+k3s1.
	Version                string
	InstallerURL           string
	Token                  string
	CloudControllerManager bool
}

// agentConfig is a file in config.yaml.d. A key that ends in "+" appends to the lists in the user's own config.yaml.
type agentConfig struct {
	Server      string   `json:"server"`
	TokenFile   string   `json:"token-file"`
	NodeName    string   `json:"node-name"`
	NodeIP      string   `json:"node-ip"`
	NodeLabels  []string `json:"node-label+"`
	NodeTaints  []string `json:"node-taint+"`
	KubeletArgs []string `json:"kubelet-arg+"`
	PauseImage  string   `json:"pause-image,omitempty"`
}

// agentMirror is an entry under mirrors in registries.yaml.
type agentMirror struct {
	Endpoints []v1alpha1.HTTPURL `json:"endpoint"`
}

func (a *Agent) step(node *Node) (string, error) {
	directory := "/etc/rancher/" + a.Distribution
	config := agentConfig{
		Server:     a.ServerURL,
		TokenFile:  directory + "/karpenter-token",
		NodeName:   node.Hostname,
		PauseImage: node.Host.SandboxImage,
		NodeIP:     atNodeIPs,
		NodeLabels: node.labels(),
		NodeTaints: lo.Map(node.taints(), func(taint corev1.Taint, _ int) string { return taint.ToString() }),
		KubeletArgs: append([]string{
			"provider-id=" + atProviderID,
			"node-ip=" + kubeletNodeIP(a.CloudControllerManager),
			"cloud-provider=" + cloudProvider(a.CloudControllerManager),
		}, kubeletFlags(&node.Kubelet)...),
	}
	s := newScript(node, "agent")
	s.prepareHost(node)
	s.prepareNetwork(node, a.ServerURL, a.Distribution+"-agent")
	s.installFilter(node, a.Distribution+"-agent")
	s.write(config.TokenFile, a.Token)
	if len(node.Kubelet.Extra) > 0 {
		path := directory + "/karpenter-kubelet.yaml"
		s.write(path, s.yaml(s.kubeletFields(kubeletConfigType, node)))
		config.KubeletArgs = append(config.KubeletArgs, "config="+path)
	}
	if mirrors := node.Host.RegistryMirrors; len(mirrors) > 0 {
		byRegistry := lo.SliceToMap(mirrors, func(mirror v1alpha1.RegistryMirror) (string, agentMirror) {
			return mirror.Registry, agentMirror{Endpoints: mirror.Endpoints}
		})
		s.feed(s.yaml(byRegistry), "add_mirrors", directory+"/registries.yaml")
	}
	if node.hasGPU() {
		s.run("use_nvidia_runtime", a.Distribution)
	}
	s.fill(directory+"/config.yaml.d/zz-karpenter.yaml", s.yaml(config))
	if a.Distribution == "k3s" {
		s.run("keep_flannel_private")
	}
	s.run("ensure_agent", a.Distribution, a.Version, a.InstallerURL)
	// A list in agent/images would keep the agent from starting until every image is there.
	s.startPulls(node, agentSocket)
	s.run("start_agent", a.Distribution)
	return s.finish()
}

// kubeletFlags are used instead of a file, because flags win over the defaults of every k3s and RKE2 release.
func kubeletFlags(config *kubelet.Config) []string {
	flags := []string{fmt.Sprintf("max-pods=%d", config.MaxPods)}
	list := func(name string, values []string) {
		if len(values) > 0 {
			flags = append(flags, name+"="+strings.Join(values, ","))
		}
	}
	list("kube-reserved", pairs(config.KubeReserved, "="))
	list("system-reserved", pairs(config.SystemReserved, "="))
	list("eviction-hard", pairs(config.EvictionHard, "<"))
	list("eviction-soft", pairs(config.EvictionSoft, "<"))
	list("eviction-soft-grace-period", pairs(config.EvictionSoftGracePeriod, "="))
	list("cluster-dns", config.ClusterDNS)
	if config.EvictionMaxPodGracePeriod != nil {
		flags = append(flags, fmt.Sprintf("eviction-max-pod-grace-period=%d", *config.EvictionMaxPodGracePeriod))
	}
	if config.CPUCFSQuota != nil {
		flags = append(flags, fmt.Sprintf("cpu-cfs-quota=%t", *config.CPUCFSQuota))
	}
	return flags
}
