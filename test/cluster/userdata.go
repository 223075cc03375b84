package cluster

import (
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// kubeletSettings is what a server's user data tells its kubelet.
type kubeletSettings struct {
	// name replaces the hostname. In providerID, ownProviderID stands for what the server finds out at boot.
	name, providerID string
	labels           map[string]string
	taints           []corev1.Taint
	// reserved is taken off capacity to give allocatable: kube-reserved, system-reserved and the hard eviction
	// thresholds together.
	reserved corev1.ResourceList
	maxPods  int64
}

var (
	nodeLabelsFlag = regexp.MustCompile(`--node-labels=["']?([\w./=,-]*)`)
	taintsFlag     = regexp.MustCompile(`--register-with-taints=["']?([\w./=,:-]*)`)
	serverLine     = regexp.MustCompile(`(?m)^ *server: (https://\S+)$`)
)

// apiServerIn returns the URL that a join step connects to, or "" if the user data does not show one.
func apiServerIn(userData string) string {
	if match := serverLine.FindStringSubmatch(userData); match != nil {
		return match[1]
	}
	return ""
}

// readUserData works out the kubelet's settings on a machine of the given capacity, which percentages refer to.
// After an error the server never joins, as with a kubelet that refuses its flags.
func readUserData(userData string, capacity corev1.ResourceList) (kubeletSettings, error) {
	if setup, generated, err := readJoinStep(userData); err != nil {
		return kubeletSettings{}, fmt.Errorf("reading the join step, %w", err)
	} else if generated {
		return setup.settings(capacity)
	}
	settings := kubeletSettings{
		providerID: ownProviderID,
		taints:     []corev1.Taint{{Key: "karpenter.sh/unregistered", Effect: corev1.TaintEffectNoExecute}},
		maxPods:    110,
	}
	var err error
	if match := nodeLabelsFlag.FindStringSubmatch(userData); match != nil {
		if settings.labels, err = labels.ConvertSelectorToLabelsMap(match[1]); err != nil {
			return kubeletSettings{}, fmt.Errorf("reading --node-labels, %w", err)
		}
	}
	if match := taintsFlag.FindStringSubmatch(userData); match != nil {
		if settings.taints, err = parseTaints(match[1]); err != nil {
			return kubeletSettings{}, fmt.Errorf("reading --register-with-taints, %w", err)
		}
	}
	return settings, nil
}

// parseTaints reads a comma-separated list of key=value:Effect, where =value is optional.
func parseTaints(list string) ([]corev1.Taint, error) {
	var taints []corev1.Taint
	for item := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		pair, effect, ok := strings.Cut(item, ":")
		if !ok {
			return nil, fmt.Errorf("the taint %q has no effect", item)
		}
		key, value, _ := strings.Cut(pair, "=")
		taints = append(taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
	}
	return taints, nil
}
