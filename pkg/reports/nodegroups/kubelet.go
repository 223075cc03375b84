package nodegroups

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/sizelimit"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap/kubelet"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// argument is a kubelet argument as a setting of KubeletConfiguration.
type argument struct {
	given upcloud.KubeletArg
	path  []string
	value json.RawMessage
}

func (c *Conversion) keepKubeletArgs() {
	var arguments []argument
	for _, given := range c.group.KubeletArgs {
		next, isSetting := c.readKubeletArg(given)
		if !isSetting {
			continue
		}
		if i := slices.IndexFunc(arguments, func(a argument) bool { return slices.Equal(a.path, next.path) }); i >= 0 {
			c.omitKubeletArg(arguments[i].given, "the group has it again, and the last one is used", "check the value in spec.kubelet")
			arguments = slices.Delete(arguments, i, i+1)
		}
		arguments = append(arguments, next)
	}
	kept, refused := c.validTogether(arguments)
	for _, a := range refused {
		_, err := c.kubeletOf(append(slices.Clip(kept), a))
		c.omitKubeletArg(a.given, strings.ReplaceAll(fmt.Sprint(err), "\n", "; "), "see docs/tasks/kubelet.md")
	}
	c.Class.Spec.Kubelet, _ = c.kubeletOf(kept) // validTogether has tried them
	if len(c.Class.Spec.Kubelet.EvictionHard) > 0 {
		c.chose("The signals that eviction-hard leaves out get the kubelet's default thresholds. Set one to 0%% to turn it off.")
	}
}

// readKubeletArg converts an argument to a KubeletConfiguration setting. It returns false if it has instead kept the
// argument as labels or taints, or recorded it as omitted.
func (c *Conversion) readKubeletArg(given upcloud.KubeletArg) (argument, bool) {
	flag := strings.ReplaceAll(strings.TrimLeft(given.Key, "-"), "_", "-")
	path, kind := settingOf(flag)
	switch {
	case flag == "node-labels":
		c.keepLabels(lo.SliceToMap(entriesOf(given.Value), func(entry string) (string, string) {
			key, value, _ := strings.Cut(entry, "=")
			return key, value
		}))
	case flag == "register-with-taints":
		c.keepTaints(lo.Map(entriesOf(given.Value), func(entry string, _ int) upcloud.Taint {
			pair, effect, _ := strings.Cut(entry, ":")
			key, value, _ := strings.Cut(pair, "=")
			return upcloud.Taint{Key: key, Value: value, Effect: effect}
		}))
	case path == nil:
		c.omitKubeletArg(given, "the kubelet's configuration file has no such setting",
			"if nodes need it, look for its equivalent in docs/tasks/kubelet.md")
	case !printable(given.Value):
		c.omitKubeletArg(given, "its value has characters that cannot be printed", "set it in spec.kubelet.config")
	default:
		value, err := flagValue(flag, given.Value, kind)
		if err == nil {
			return argument{given: given, path: path, value: value}, true
		}
		c.omitKubeletArg(given, err.Error(), "set it in spec.kubelet.config")
	}
	return argument{}, false
}

// omitKubeletArg records an argument as omitted. It leaves out the value, as some flags take a credential.
func (c *Conversion) omitKubeletArg(given upcloud.KubeletArg, reason, fix string) {
	c.omit(fmt.Sprintf("kubelet argument %q", given.Key), reason, fix)
}

// validTogether keeps as many arguments as the controller accepts. Some are valid only as a pair, such as a soft
// threshold and its grace period. No setting is in the list twice, which bounds the work.
func (c *Conversion) validTogether(arguments []argument) (kept, refused []argument) {
	if _, err := c.kubeletOf(arguments); err == nil {
		return arguments, nil
	}
	refused = slices.Clone(arguments)
	// keepPair keeps the first valid pair of refused arguments that are this far apart in the list. With a distance of 0
	// it tries single arguments.
	keepPair := func(apart int) bool {
		for i := 0; i+apart < len(refused); i++ {
			pair := lo.Uniq([]int{i, i + apart})
			more := append(slices.Clip(kept), lo.Map(pair, func(at, _ int) argument { return refused[at] })...)
			if _, err := c.kubeletOf(more); err == nil {
				kept = more
				refused = lo.DropByIndex(refused, pair...)
				return true
			}
		}
		return false
	}
	// An argument that was kept may make others valid, so each success starts the search again.
	for apart := 0; apart < len(refused); apart++ {
		if keepPair(apart) {
			apart = -1
		}
	}
	return kept, refused
}

// kubeletOf puts each argument in its field of the class, or else in config, and validates them as the controller does.
func (c *Conversion) kubeletOf(arguments []argument) (v1alpha1.Kubelet, error) {
	config, err := json.Marshal(nest(arguments, 0))
	given := v1alpha1.Kubelet{Config: &runtime.RawExtension{Raw: config}}
	if err = errors.Join(err, kubelet.Validate(given)); err != nil {
		return v1alpha1.Kubelet{}, err
	}
	spec, rest, err := given.Fold()
	if err == nil && len(rest) > 0 {
		spec.Config = &runtime.RawExtension{}
		spec.Config.Raw, err = json.Marshal(rest)
	}
	class := &v1alpha1.UpCloudNodeClass{TypeMeta: c.Class.TypeMeta, ObjectMeta: c.Class.ObjectMeta, Spec: c.Class.Spec}
	class.Spec.Kubelet = spec
	if err = errors.Join(err, sizelimit.Class(class)); err == nil && c.admit != nil {
		err = c.admit(class)
	}
	return spec, err
}

// nest turns the arguments' paths, from a depth on, into mappings within mappings.
func nest(arguments []argument, depth int) map[string]any {
	groups := lo.GroupBy(arguments, func(a argument) string { return a.path[depth] })
	return lo.MapValues(groups, func(group []argument, _ string) any {
		if whole, found := lo.Find(group, func(a argument) bool { return len(a.path) == depth+1 }); found {
			return whole.value
		}
		return nest(group, depth+1)
	})
}
