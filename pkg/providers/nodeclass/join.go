package nodeclass

import (
	"context"
	"errors"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/join"
)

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
		r.class.Status.KubernetesVersion, r.class.Status.UserDataHash = resolved.KubernetesVersion, resolved.UserDataHash
		r.kubeSpan = resolved.KubeSpan
	}
	return err
}
