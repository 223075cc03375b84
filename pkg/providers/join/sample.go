package join

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/sizelimit"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap/kubelet"
)

// labelAccess matches a key after a dot, or in quotes as index takes it.
var labelAccess = regexp.MustCompile("\\.([\\pL_][\\pL\\pN_]*)|[\"`]([\\w./-]+)[\"`]")

// sampleNode is the node that Resolve renders user data for. It has more and longer labels and taints than most nodes,
// so that user data that fits for it also fits at launch.
func sampleNode(class *v1alpha1.UpCloudNodeClass, sources []bootstrap.Source) *bootstrap.Node {
	node := &bootstrap.Node{
		Hostname:     strings.Repeat("h", 63),
		InstanceType: "GPU-SPOT-192xCPU-1920GB-8xRTXPRO6000",
		Zone:         "fi-hel1",
		ClaimLabels:  map[string]string{},
		Labels:       map[string]string{},
		Kubelet:      kubelet.Resolve(class.Spec.Kubelet, 192, 1920<<10),
		Interfaces:   class.Interfaces(),
		Host:         class.Spec.Host,
		Filter:       lo.FromPtr(class.NodeFilter()),

		RequireUserDataSuccess: class.Spec.RequireUserDataSuccess,
	}
	for i := range 32 {
		key, value := fmt.Sprintf("trial.%s/label-%d", v1alpha1.Group, i), strings.Repeat("v", 32)
		node.Labels[key], node.ClaimLabels[key] = value, value
		if i < 8 {
			node.Taints = append(node.Taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffectNoSchedule})
		}
	}
	// The NodePool's labels are unknown here, so the sample gets every label that a template could refer to by name.
	for _, source := range sources {
		for _, action := range strings.Split(source.Text[:min(len(source.Text), sizelimit.SourceBytes)], "{{")[1:] {
			action, _, _ = strings.Cut(action, "}}")
			for _, match := range labelAccess.FindAllStringSubmatch(action, -1) {
				node.ClaimLabels[match[1]+match[2]] = strings.Repeat("1", 63)
			}
		}
	}
	return node
}
