package bootstrap

import (
	"errors"
	"fmt"
	"strings"

	"github.com/samber/lo"
)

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
	if len(node.Host.PrePullImages) > 0 {
		return "", errors.New("spec.host.prePullImages cannot be set in a Talos machine config; " +
			"remove the field, and put the images in the template's image cache")
	}
	text, err := t.patch(node)
	if err != nil {
		return "", fmt.Errorf("spec.bootstrap.talos.machineConfigSecretRef: %w", withoutQuotes(err))
	}
	return text, nil
}

func (t *Talos) patch(node *Node) (string, error) {
	config, err := readTalosConfig(t.MachineConfig)
	if err != nil {
		return "", err
	}
	main := config.main
	if main == nil {
		return "", errors.New("the Secret holds no machine config; store the worker.yaml from talosctl gen config")
	}
	if main.text("machine", "type") != "worker" || main.text("machine", "ca", "key") != "" || main.text("cluster", "ca", "key") != "" {
		return "", errors.New("this is not a worker's machine config, and a control plane's keys must not reach user data; " +
			"store worker.yaml")
	}
	if t.Masked {
		for _, d := range config.documents {
			d.mask()
		}
	}
	// Newer releases move these settings into documents of their own, and refuse a config that has both forms.
	if hostname := config.first("HostnameConfig"); hostname != nil {
		hostname["auto"] = "off"
		hostname["hostname"] = node.Hostname
	} else {
		main.at("machine", "network")["hostname"] = node.Hostname
	}
	kubelet, configKey := config.first("KubeletConfig"), "config"
	if kubelet == nil {
		kubelet, configKey = main.at("machine", "kubelet"), "extraConfig"
	}
	if err := t.patchKubelet(kubelet, configKey, node); err != nil {
		return "", err
	}
	identity := config.first("KubeNodeConfig")
	if identity == nil {
		if config.first("KubeletConfig") != nil {
			return "", errors.New("a machine config with a KubeletConfig document needs a KubeNodeConfig too, " +
				"for the node's address; add one")
		}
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

// talosConfig is a machine config. A setting goes into a document of its own if the config has one of that kind, which
// shows that its release knows the kind. Otherwise it goes into the main document, which every release reads.
type talosConfig struct {
	main      document
	documents []document
}

// readTalosConfig leaves main nil if no document has a machine section.
func readTalosConfig(text string) (*talosConfig, error) {
	documents, err := readDocuments(text)
	main, _ := lo.Find(documents, func(d document) bool { return d["machine"] != nil })
	return &talosConfig{main: main, documents: documents}, err
}

// first returns the first document of a kind, or nil.
func (c *talosConfig) first(kind string) document { return lo.FirstOrEmpty(c.ofKind(kind)) }

func (c *talosConfig) ofKind(kind string) []document {
	return lo.Filter(c.documents, func(d document, _ int) bool { return d["kind"] == kind })
}

// named returns nil if there is no such document.
func (c *talosConfig) named(kind, name string) document {
	match, _ := lo.Find(c.ofKind(kind), func(d document) bool { return d["name"] == name })
	return match
}

// ensure returns a named document, adding it if need be.
func (c *talosConfig) ensure(kind, name string) document {
	match := c.named(kind, name)
	if match == nil {
		match = document{"apiVersion": "v1alpha1", "kind": kind, "name": name}
		c.documents = append(c.documents, match)
	}
	return match
}
