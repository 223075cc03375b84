package bootstrap

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/samber/lo"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

var imageTag = regexp.MustCompile(`(:[^:/@]+?(-slim|-fat)?)?(@.*)?$`)

// talosProtected are the kubelet's settings with which Talos refuses a whole machine config.
var talosProtected = []string{
	"apiVersion", "authentication", "authorization", "cgroupRoot", "kind", "kubeletCgroups", "port", "protectKernelDefaults",
	"resolvConf", "rotateCertificates", "seccompDefault", "staticPodPath", "systemCgroups",
}

// irregularFlags are the kubelet's flags whose names do not follow from those of their settings.
var irregularFlags = map[string]string{
	"imageGCHighThresholdPercent": "image-gc-high-threshold",
	"imageGCLowThresholdPercent":  "image-gc-low-threshold",
	"imageMinimumGCAge":           "minimum-image-ttl-duration",
	"registryPullQPS":             "registry-qps",
	"eventRecordQPS":              "event-qps",
	"kubeAPIQPS":                  "kube-api-qps",
	"podPidsLimit":                "pod-max-pids",
	"serverTLSBootstrap":          "rotate-server-certificates",
}

func checkTalosKubelet(node *Node) error {
	refused := lo.Filter(talosProtected, func(name string, _ int) bool { return lo.HasKey(node.Kubelet.Extra, name) })
	if len(refused) > 0 {
		return fmt.Errorf("spec.kubelet.config: Talos does not let a machine config set %s; remove that from the class",
			strings.Join(refused, ", "))
	}
	return nil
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
		kubelet["clusterDNS"] = settings.ClusterDNS
		settings.ClusterDNS = nil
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
		return errors.New("a private address cannot be told from a utility one; " +
			"set the kubelet's nodeIP.validSubnets to the private network's range")
	}
	nodeIP["validSubnets"] = privateSubnets
	return nil
}

// applyKubeletExtra lays the settings of spec.kubelet.config over the machine config's, and removes the flags that would win
// over them.
func applyKubeletExtra(config, arguments document, node *Node) error {
	if len(node.Kubelet.Extra) == 0 {
		return nil
	}
	extra, err := documentOf(node.Kubelet.Extra)
	if err != nil {
		return err
	}
	config.overlay(extra)
	for name := range node.Kubelet.Extra {
		// The kubelet merges the gates of its flag with those of its file.
		if name != "featureGates" {
			delete(arguments, cmp.Or(irregularFlags[name], lo.KebabCase(name)))
		}
	}
	return nil
}

// documentOf converts kubelet settings to a document, by their JSON field names.
func documentOf(settings any) (document, error) {
	encoded, err := yaml.Marshal(settings)
	if err != nil {
		return nil, err
	}
	documents, err := readDocuments(string(encoded))
	return lo.FirstOrEmpty(documents), err
}
