package nodeclass

import (
	"context"
	"errors"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/join"
)

// resolveCluster finds what nodes need from the cluster. The join comes first, as it tells whether Talos has KubeSpan.
func (r *resolution) resolveCluster(ctx context.Context) *lookupFailure {
	if err := r.resolveJoin(ctx); err != nil {
		return &lookupFailure{condition: v1alpha1.ConditionValidationSucceeded, reason: "BootstrapResolutionFailed", err: err}
	}
	if err := r.resolvePodNetwork(ctx); err != nil {
		return &lookupFailure{condition: v1alpha1.ConditionValidationSucceeded, reason: "NetworkResolutionFailed", err: err}
	}
	return nil
}

// resolveJoin keeps the previous Kubernetes version and user data hash when it finds a problem, so that the problem
// causes no drift.
func (r *resolution) resolveJoin(ctx context.Context) error {
	if r.class.Spec.UKS() != nil && r.class.Status.UKS == nil {
		return nil
	}
	r.checkOwnCluster(ctx)
	resolved, err := r.Joins.Resolve(ctx, r.class)
	if invalid, ok := errors.AsType[*join.InvalidError](err); ok {
		r.invalid(invalid.Reason, "%s", invalid.Message)
		return nil
	}
	if err == nil {
		r.class.Status.KubernetesVersion = resolved.KubernetesVersion
		r.class.Status.UserDataHash = resolved.UserDataHash
		r.kubeSpan = resolved.KubeSpan
	}
	return err
}
