package bootstrap

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

var imageTag = regexp.MustCompile(`(:[^:/@]+?(-slim|-fat)?)?(@.*)?$`)

// Talos joins with a worker's machine config, patched for the node. Talos cannot put the server's UUID into its
// kubelet's settings, so the node registers with no provider ID and is given one afterwards.
type Talos struct {
	MachineConfig          string
	KubeletVersion         string
	CloudControllerManager bool
	// Masked hides the machine config's own values.
	Masked bool
}

func (t *Talos) step(node *Node) (string, error) {
	if err := checkTalosKubelet(node); err != nil {
		return "", err
	}
	text, err := t.patch(node)
	if err != nil {
		return "", fmt.Errorf("spec.bootstrap.talos.machineConfigSecretRef: %w", discreet(err))
	}
	return text, nil
}

func (t *Talos) patch(node *Node) (string, error) {
	documents, err := readDocuments(t.MachineConfig)
	if err != nil {
		return "", err
	}
	main, found := lo.Find(documents, func(d document) bool { return d["machine"] != nil })
	if !found {
		return "", errors.New("the Secret holds no machine config; store the worker.yaml from talosctl gen config")
	}
	if main.text("machine", "type") != "worker" || main.text("machine", "ca", "key") != "" || main.text("cluster", "ca", "key") != "" {
		return "", errors.New("this is not a worker's machine config, and a control plane's keys must not reach user data; store worker.yaml")
	}
	config := &talosConfig{main: main, documents: documents}
	ofKind := func(kind string) document { return lo.FirstOrEmpty(config.ofKind(kind)) }
	if t.Masked {
		for _, d := range documents {
			d.mask()
		}
	}
	// Newer releases move these settings into documents of their own, and refuse a config that has both forms.
	if hostname := ofKind("HostnameConfig"); hostname != nil {
		hostname["auto"], hostname["hostname"] = "off", node.Hostname
	} else {
		main.at("machine", "network")["hostname"] = node.Hostname
	}
	kubelet, configKey := ofKind("KubeletConfig"), "config"
	if kubelet == nil {
		kubelet, configKey = main.at("machine", "kubelet"), "extraConfig"
	}
	if err := t.patchKubelet(kubelet, configKey, node); err != nil {
		return "", err
	}
	identity := ofKind("KubeNodeConfig")
	if identity == nil && ofKind("KubeletConfig") != nil {
		return "", errors.New("a machine config with a KubeletConfig document needs a KubeNodeConfig too, for the node's address; add one")
	} else if identity == nil {
		identity = main.at("machine", "kubelet")
	}
	if strings.Contains(node.Hostname, ".") {
		identity["registerWithFQDN"] = true
	}
	if err := chooseAddress(identity.at("nodeIP"), node); err != nil {
		return "", err
	}
	if err := config.applyHost(node); err != nil {
		return "", err
	}
	if node.Filter.Closed {
		config.closeIngress(&node.Filter)
	}
	return writeDocuments(config.documents)
}

func (t *Talos) patchKubelet(kubelet document, configKey string, node *Node) error {
	image := cmp.Or(kubelet.text("image"), "ghcr.io/siderolabs/kubelet")
	tag := imageTag.FindStringSubmatch(image)
	kubelet["image"] = strings.TrimSuffix(image, tag[0]) + ":" + t.KubeletVersion + tag[2]

	arguments := kubelet.at("extraArgs")
	// Flags would win over the settings below. A fixed provider ID or address cannot suit more than one node.
	for _, name := range []string{
		"provider-id", "node-ip", "hostname-override", "register-with-taints", "max-pods", "pods-per-core", "reserved-cpus",
		"kube-reserved", "system-reserved", "eviction-hard", "eviction-soft", "eviction-soft-grace-period",
	} {
		delete(arguments, name)
	}
	arguments["node-labels"] = strings.Join(lo.Compact(append([]string{arguments.text("node-labels")}, node.labels()...)), ",")
	arguments["cloud-provider"] = cloudProvider(t.CloudControllerManager)

	settings := kubeletSettings{Config: node.Kubelet, RegisterWithTaints: node.taints()}
	settings.Extra = nil
	// Left empty, this gets Talos's own reservation, which the scheduler knows nothing of.
	settings.SystemReserved = lo.Assign(v1alpha1.Reservation{"cpu": "0", "memory": "0"}, settings.SystemReserved)
	if len(settings.ClusterDNS) > 0 {
		kubelet["clusterDNS"], settings.ClusterDNS = settings.ClusterDNS, nil
	}
	ours, err := documentOf(settings)
	if err != nil {
		return err
	}
	config := kubelet.at(configKey)
	if err := applyKubeletExtra(config, arguments, node); err != nil {
		return err
	}
	for _, name := range []string{"providerID", "podsPerCore", "reservedSystemCPUs", "evictionSoft", "evictionSoftGracePeriod"} {
		delete(config, name)
	}
	maps.Copy(config, ours)
	return nil
}

// chooseAddress keeps the kubelet off the public address.
func chooseAddress(nodeIP document, node *Node) error {
	if subnets, _ := nodeIP["validSubnets"].([]any); len(subnets) > 0 {
		return nil
	}
	if node.hasInterface(v1alpha1.InterfacePrivate) && node.hasInterface(v1alpha1.InterfaceUtility) {
		return errors.New("a private address cannot be told from a utility one; set the kubelet's nodeIP.validSubnets to the private network's range")
	}
	nodeIP["validSubnets"] = privateSubnets
	return nil
}
