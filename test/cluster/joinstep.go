package cluster

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"
)

// ownProviderID is what a join script replaces with its server's provider ID.
const ownProviderID = "@PROVIDER_ID@"

// kubeletSetup is the kubelet's file and command line, as the controller's join step leaves them.
type kubeletSetup struct {
	MaxPods            int64             `json:"maxPods"`
	KubeReserved       map[string]string `json:"kubeReserved"`
	SystemReserved     map[string]string `json:"systemReserved"`
	EvictionHard       map[string]string `json:"evictionHard"`
	ProviderID         string            `json:"providerID"`
	RegisterWithTaints []corev1.Taint    `json:"registerWithTaints"`

	name, labels string
}

var (
	heredoc       = regexp.MustCompile(`(?ms)^fill '([^']+)' <<'END'\n(.*?)\nEND$`)
	usersArgument = regexp.MustCompile(`kubelet-arg: \[([a-z-]+)=([^\]]*)\]`)
	unitFlag      = regexp.MustCompile(`(?m)^ +--([a-z-]+)=(\S*)`)
)

// readJoinStep reports false for user data that the controller only passed through.
func readJoinStep(userData string) (setup kubeletSetup, generated bool, err error) {
	usersPart, script, generated := strings.Cut(userData, `filename="zzz-karpenter-join"`)
	if !generated {
		return readMachineConfig(userData)
	}
	var errs []error
	// The join step appends to the user's own arguments for a k3s or RKE2 kubelet, and the last of each wins.
	for _, argument := range usersArgument.FindAllStringSubmatch(usersPart, -1) {
		errs = append(errs, setup.applyFlag(argument[1], argument[2]))
	}
	for _, file := range heredoc.FindAllStringSubmatch(script, -1) {
		switch path, content := file[1], []byte(file[2]); {
		case path == "/var/lib/kubelet/config.yaml":
			errs = append(errs, yaml.Unmarshal(content, &setup))
		case strings.HasSuffix(path, "/kubeletconfiguration+json.yaml"):
			errs = append(errs, setup.applyPatch(content))
		case strings.Contains(path, "/kubelet.service.d/"):
			for _, flag := range unitFlag.FindAllStringSubmatch(file[2], -1) {
				errs = append(errs, setup.applyFlag(flag[1], flag[2]))
			}
		case strings.Contains(path, "/config.yaml.d/"):
			errs = append(errs, setup.applyAgentConfig(content))
		}
	}
	return setup, true, errors.Join(errs...)
}

func readMachineConfig(userData string) (kubeletSetup, bool, error) {
	var config struct {
		Machine struct {
			Network struct{ Hostname string }
			Kubelet struct {
				ExtraArgs   map[string]string
				ExtraConfig kubeletSetup
			}
		}
	}
	isTalos := yaml.Unmarshal([]byte(userData), &config) == nil && config.Machine.Kubelet.ExtraConfig.MaxPods > 0
	setup := config.Machine.Kubelet.ExtraConfig
	setup.name, setup.labels = config.Machine.Network.Hostname, config.Machine.Kubelet.ExtraArgs["node-labels"]
	return setup, isTalos, nil
}

func (s *kubeletSetup) applyPatch(content []byte) error {
	var operations []struct {
		Path  string
		Value json.RawMessage
	}
	errs := []error{yaml.Unmarshal(content, &operations)}
	for _, operation := range operations {
		errs = append(errs, json.Unmarshal(fmt.Appendf(nil, "{%q: %s}", strings.TrimPrefix(operation.Path, "/"), operation.Value), s))
	}
	return errors.Join(errs...)
}

func (s *kubeletSetup) applyAgentConfig(content []byte) error {
	var config struct {
		Name      string   `json:"node-name"`
		Labels    []string `json:"node-label+"`
		Taints    []string `json:"node-taint+"`
		Arguments []string `json:"kubelet-arg+"`
	}
	errs := []error{yaml.Unmarshal(content, &config)}
	s.name, s.labels = config.Name, strings.Join(config.Labels, ",")
	for _, argument := range append(config.Arguments, "register-with-taints="+strings.Join(config.Taints, ",")) {
		name, value, _ := strings.Cut(argument, "=")
		errs = append(errs, s.applyFlag(name, value))
	}
	return errors.Join(errs...)
}

func (s *kubeletSetup) applyFlag(name, value string) (err error) {
	split := func(separator string) map[string]string {
		entries := map[string]string{}
		for entry := range strings.SplitSeq(value, ",") {
			key, amount, _ := strings.Cut(entry, separator)
			entries[key] = amount
		}
		return entries
	}
	switch name {
	case "hostname-override":
		s.name = value
	case "node-labels":
		s.labels = value
	case "provider-id":
		s.ProviderID = value
	case "register-with-taints":
		s.RegisterWithTaints, err = parseTaints(value)
	case "max-pods":
		s.MaxPods, err = strconv.ParseInt(value, 10, 32)
	case "kube-reserved":
		s.KubeReserved = split("=")
	case "system-reserved":
		s.SystemReserved = split("=")
	case "eviction-hard":
		s.EvictionHard = split("<")
	}
	return err
}

func (s *kubeletSetup) settings(capacity corev1.ResourceList) (kubeletSettings, error) {
	nodeLabels, err := labels.ConvertSelectorToLabelsMap(s.labels)
	if err != nil {
		return kubeletSettings{}, fmt.Errorf("reading the node's labels, %w", err)
	}
	reserved := corev1.ResourceList{}
	for name, signal := range map[corev1.ResourceName]string{
		corev1.ResourceCPU: "", corev1.ResourceMemory: "memory.available", corev1.ResourceEphemeralStorage: "nodefs.available",
	} {
		var total resource.Quantity
		for _, text := range []string{s.KubeReserved[string(name)], s.SystemReserved[string(name)], s.EvictionHard[signal]} {
			amount, err := amountOf(cmp.Or(text, "0"), capacity[name])
			if err != nil {
				return kubeletSettings{}, fmt.Errorf("reading the reservation of %s, %w", name, err)
			}
			total.Add(amount)
		}
		reserved[name] = total
	}
	return kubeletSettings{
		name: s.name, providerID: s.ProviderID, labels: nodeLabels, taints: s.RegisterWithTaints, reserved: reserved, maxPods: cmp.Or(s.MaxPods, 110),
	}, nil
}

// amountOf follows the kubelet, which holds a percentage as a float32 and takes 100% for "off".
func amountOf(text string, capacity resource.Quantity) (resource.Quantity, error) {
	number, isPercentage := strings.CutSuffix(text, "%")
	if !isPercentage {
		return resource.ParseQuantity(text)
	}
	percent, err := strconv.ParseFloat(number, 32)
	if err != nil || number == "100" {
		return resource.Quantity{}, err
	}
	return *resource.NewQuantity(int64(float64(capacity.Value())*float64(float32(percent)/100)), resource.BinarySI), nil
}
