package nodeclass

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/sizelimit"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap/kubelet"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/join"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/mistakes"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/network"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// Inspect returns every problem in a NodeClass's spec that can be found without a lookup, as conditions that have only
// a reason and a message. The status shows only the first.
func (c *Resolver) Inspect(class *v1alpha1.UpCloudNodeClass) []status.Condition {
	r := c.newResolution(class)
	r.validateSpec()
	r.checkTrial()
	return lo.Map(r.all, func(p problem, _ int) status.Condition {
		return status.Condition{Reason: p.reason, Message: sizelimit.Message(p.message)}
	})
}

// limitProblem reports a NodeClass that exceeds a size limit. Such a NodeClass is not resolved.
func limitProblem(class *v1alpha1.UpCloudNodeClass) problem {
	excess, ok := errors.AsType[*sizelimit.Error](sizelimit.Class(class))
	switch {
	case !ok:
		return problem{}
	case excess.Field == sizelimit.UserDataField:
		return problem{join.ReasonUserData, excess.Error()}
	default:
		return problem{"LimitValidationFailed", excess.Error()}
	}
}

// validateSpec checks what the CRD cannot, and repeats its rules for objects that were stored before it had them.
func (r *resolution) validateSpec() {
	spec := &r.class.Spec
	for _, mistake := range mistakes.InClass(r.class) {
		if mistake.Reason == mistakes.ZonesNotFound {
			r.zoneMistake = problem{reasonZonesNotFound, mistake.Message()}
			r.problems[v1alpha1.ConditionZonesReady] = r.zoneMistake
		} else {
			r.invalid(string(mistake.Reason), "%s", mistake.Message())
		}
	}
	r.validateLabels()
	if err := kubelet.Validate(spec.Kubelet); err != nil {
		r.invalid("KubeletValidationFailed", "%s", strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	if _, err := network.FirewallRules(spec.FirewallRules); err != nil {
		r.invalid("FirewallValidationFailed", "%s", err)
	}
	if _, err := spec.ParseOpenPorts(); err != nil {
		r.invalid("FirewallValidationFailed", "%s", err)
	}
	if _, err := minimumAge(spec.Storage.NewestTemplate); err != nil {
		r.invalid(reasonStorageInvalid, "spec.storage.newestTemplate.minimumAge must be a duration in h, m or s, such as 48h")
	}
	interfaces := r.class.Interfaces()
	switch {
	case !slices.ContainsFunc(interfaces, func(i v1alpha1.Interface) bool { return i.Type != v1alpha1.InterfacePublic }):
		r.invalid(reasonNetworkInvalid,
			"spec.network.interfaces: a node needs an internal address; add an interface of type utility or private")
	case spec.UKS() != nil && !r.class.HasPrivateInterface():
		r.invalid(reasonNetworkInvalid,
			"spec.network.interfaces: a UKS node must be on the cluster's network; add an interface of type private")
	}
}

func (r *resolution) validateLabels() {
	const reason = "LabelValidationFailed"
	seen := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(r.class.Spec.Labels)) {
		if err := upcloud.ValidateLabel(key, string(r.class.Spec.Labels[key])); err != nil {
			r.invalid(reason, "spec.labels[%q]: %s", key, err)
		}
		if v1alpha1.IsManagedServerLabel(key) {
			r.invalid(reason, "spec.labels[%q]: the controller sets this label itself; choose another key", key)
		}
		if other, ok := seen[strings.ToLower(key)]; ok {
			r.invalid(reason, "spec.labels: %q and %q are the same key to UpCloud, which ignores case; keep one", other, key)
		}
		seen[strings.ToLower(key)] = key
	}
}
