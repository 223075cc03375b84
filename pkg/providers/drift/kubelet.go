package drift

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap/kubelet"
)

// kubeletFields has a field for each reservation, so that writing one out does not bring in changed defaults of the others.
func (n *Node) kubeletFields() []field {
	spec := n.Class.Spec.Kubelet
	plan := lo.FromPtr(n.Shape.Plan)
	mode := n.Class.Spec.Bootstrap.Mode()
	written, rest, invalid := spec.Fold()
	resolve := sync.OnceValue(func() kubelet.Config { return kubelet.Resolve(spec, plan.Cores, plan.MemoryMiB) })
	known := n.Shape.Plan != nil && invalid == nil
	setting := func(name string, written any, of func(kubelet.Config) any) field {
		return field{path: "kubelet." + name, written: written, result: func() (any, bool) { return of(resolve()), known }}
	}
	maxPods := func(c kubelet.Config) any { return c.MaxPods }
	capacity := []field{
		setting("maxPods", written.MaxPods, maxPods),
		setting("podsPerCore", written.PodsPerCore, maxPods),
		setting("systemReserved", lo.Assign(written.SystemReserved), func(c kubelet.Config) any { return amounts(c.SystemReserved) }),
		setting("evictionHard", lo.Assign(written.EvictionHard), func(c kubelet.Config) any { return amounts(c.EvictionHard) }),
		setting("evictionSoft", lo.Assign(written.EvictionSoft), func(c kubelet.Config) any { return amounts(c.EvictionSoft) }),
	}
	for _, name := range []string{"cpu", "memory", "ephemeral-storage", "pid"} {
		capacity = append(capacity, setting("kubeReserved."+name, written.KubeReserved[name], func(c kubelet.Config) any {
			return amounts(c.KubeReserved)[name]
		}))
	}
	behaviour := []field{
		setting("evictionSoftGracePeriod", lo.Assign(written.EvictionSoftGracePeriod), func(c kubelet.Config) any {
			return lo.MapValues(c.EvictionSoftGracePeriod, func(period v1alpha1.GracePeriod, _ string) string {
				return duration(string(period))
			})
		}),
		setting("evictionMaxPodGracePeriod", written.EvictionMaxPodGracePeriod, func(c kubelet.Config) any {
			return lo.FromPtr(c.EvictionMaxPodGracePeriod)
		}),
		setting("cpuCFSQuota", written.CPUCFSQuota, func(c kubelet.Config) any { return lo.FromPtrOr(c.CPUCFSQuota, true) }),
		fixed("kubelet."+imageGCHigh, written.ImageGCHighThresholdPercent,
			lo.FromPtrOr(written.ImageGCHighThresholdPercent, v1alpha1.DefaultImageGCHighThresholdPercent)),
		fixed("kubelet."+imageGCLow, written.ImageGCLowThresholdPercent,
			lo.FromPtrOr(written.ImageGCLowThresholdPercent, v1alpha1.DefaultImageGCLowThresholdPercent)),
		setting("config", lo.Assign(rest), func(c kubelet.Config) any { return n.otherSettings(c.Extra) }),
		{path: "kubelet.clusterDNS", written: nilIfEmpty(written.ClusterDNS), result: func() (any, bool) {
			if len(written.ClusterDNS) == 0 && mode == v1alpha1.ModeUKS {
				return n.ClusterDNS, n.ClusterDNS != nil
			}
			return nilIfEmpty(written.ClusterDNS), true
		}},
	}
	if mode == "" {
		// Without bootstrap no setting reaches the server, and only those that give a NodeClaim its capacity have any effect.
		for i := range behaviour {
			behaviour[i].result = func() (any, bool) { return nil, true }
		}
	}
	return append(capacity, behaviour...)
}

const (
	imageGCHigh = "imageGCHighThresholdPercent"
	imageGCLow  = "imageGCLowThresholdPercent"
)

// otherSettings leaves out those that have a field of their own, or the value that the kubelet would have anyway.
func (n *Node) otherSettings(extra map[string]json.RawMessage) map[string]string {
	defaults := kubelet.Defaults(n.Class.Spec.Bootstrap.Mode())
	if uks := n.Class.Spec.UKS(); uks != nil {
		defaults["clusterDomain"] = strconv.Quote(cmp.Or(uks.ClusterDomain, "cluster.local"))
	}
	// Images are pulled one at a time, unless the class or the distribution says otherwise.
	if defaults["serializeImagePulls"] == "true" && string(extra["serializeImagePulls"]) != "false" {
		defaults["maxParallelImagePulls"] = "1"
	}
	settings := map[string]string{}
	for name, raw := range lo.OmitByKeys(extra, []string{imageGCHigh, imageGCLow}) {
		if value := canonical(name, string(raw)); value != canonical(name, defaults[name]) {
			settings[name] = value
		}
	}
	return settings
}

// canonical makes the JSON of equal durations and sizes equal, and makes an empty list or map equal no value.
func canonical(name, encoded string) string {
	text, err := strconv.Unquote(encoded)
	switch {
	case encoded == "{}" || encoded == "[]":
		return ""
	case err != nil:
		return encoded
	case name == "containerLogMaxSize":
		return amount(text)
	default:
		return strconv.Quote(duration(text))
	}
}

// duration makes 90s equal 1m30s, and leaves other text as it is.
func duration(text string) string {
	if period, err := time.ParseDuration(text); err == nil {
		return period.String()
	}
	return text
}

// amounts leaves out what is zero, which reserves nothing and evicts nothing.
func amounts[V ~string](values map[string]V) map[string]string {
	all := lo.MapValues(values, func(value V, _ string) string { return amount(string(value)) })
	return lo.OmitByValues(all, []string{"0", "0%"})
}

// amount makes 1024Mi equal 1Gi, and 10.0% equal 10%.
func amount(text string) string {
	number, isPercentage := strings.CutSuffix(text, "%")
	if percent, err := strconv.ParseFloat(number, 64); isPercentage && err == nil {
		return strconv.FormatFloat(percent, 'f', -1, 64) + "%"
	}
	if quantity, err := v1alpha1.ParseQuantity(text); err == nil {
		return strconv.FormatInt(quantity.MilliValue(), 10)
	}
	return text
}
