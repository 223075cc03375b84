package nodeclass

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/join"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	reasonOtherCluster = "UKSClusterMismatch"
	useOwnCluster      = "use the UUID of the cluster that the controller runs in"
)

func (r *resolution) resolveUKS(ctx context.Context) error {
	r.class.Status.UKS = nil
	uks := r.class.Spec.UKS()
	if uks == nil {
		return nil
	}
	cluster, err := r.Networks.ManagedCluster(ctx, uks.ClusterID, r.maxAge)
	if r.isMissing(err) {
		r.invalid(join.ReasonBootstrap, "spec.bootstrap.uks.clusterID: this account has no UKS cluster %q; %s",
			uks.ClusterID, r.uuidsOnOffer(ctx, r.listings.clusters, uks.ClusterID, "upctl kubernetes list"))
		return nil
	}
	if err != nil {
		return err
	}
	if cluster.Ending() {
		r.invalid(join.ReasonBootstrap, "spec.bootstrap.uks.clusterID: UKS cluster %q is %s, so no node can join it; %s",
			cluster.Name, cluster.State, useOwnCluster)
	}
	if cluster.Version, err = r.nodeVersion(ctx, &cluster); err != nil {
		return err
	}
	r.ipFilter = cluster.IPFilter
	r.class.Status.UKS = &v1alpha1.UKSStatus{
		Name: cluster.Name, Zone: cluster.Zone, Network: cluster.Network, Version: cluster.Version, PrivateNodes: cluster.PrivateNodes,
		EncryptedStorage: cluster.EncryptsStorage(), NodeLimit: r.Networks.NodeLimit(ctx, cluster.Plan),
	}
	return nil
}

// sameAsBefore reports whether the class's previous status describes the cluster.
func (r *resolution) sameAsBefore(cluster *upcloud.ManagedCluster) bool {
	previous := r.previous.UKS
	return previous != nil && previous.Name == cluster.Name && previous.Network == cluster.Network
}

// nodeVersion returns the minor version for new nodes. During an upgrade, the version that UpCloud gives for the cluster
// may be ahead of its control plane, and a node must never be newer than the control plane.
func (r *resolution) nodeVersion(ctx context.Context, cluster *upcloud.ManagedCluster) (string, error) {
	switch {
	case cluster.Running():
		return cluster.Version, nil
	case r.sameAsBefore(cluster):
		return r.previous.UKS.Version, nil
	case !cluster.InUpgrade():
		return "", fmt.Errorf("the UKS cluster is in state %q, not running", cluster.State)
	}
	safe, err := r.Joins.SafeVersion(ctx, !cluster.AwaitsUpgrade())
	if err != nil {
		return "", fmt.Errorf("the UKS cluster is in state %q: %w", cluster.State, err)
	}
	safe = version.MajorMinor(safe.Major(), safe.Minor())
	if stated, err := version.ParseMajorMinor(cluster.Version); err == nil && stated.LessThan(safe) {
		return cluster.Version, nil
	}
	return safe.String(), nil
}

// checkOwnCluster refuses a class whose servers would be bought for another cluster, and never join this one.
func (r *resolution) checkOwnCluster(ctx context.Context) {
	cluster := r.class.Status.UKS
	if cluster == nil {
		return
	}
	comparison := r.Joins.CompareCluster(ctx, r.class.Spec.UKS().ClusterID)
	last := Condition(r.class, v1alpha1.ConditionValidationSucceeded)
	proven := last != nil && last.Reason == reasonOtherCluster && last.ObservedGeneration == r.class.Generation
	switch {
	case comparison.Relation == join.RelationSame:
	case comparison.Relation == join.RelationOther:
		r.invalid(reasonOtherCluster, "spec.bootstrap.uks.clusterID: UKS cluster %q is not the one that the controller runs against, "+
			"as %s; %s", cluster.Name, comparison.Grounds, useOwnCluster)
	case comparison.Relation == join.RelationUnanswered && proven:
		// A mismatch that was proven earlier still holds while the lookup fails.
		r.invalid(reasonOtherCluster, "%s", last.Message)
	default:
		r.warnings[v1alpha1.ConditionValidationSucceeded] = problem{"UKSClusterUnverified", fmt.Sprintf(
			"cannot tell whether UKS cluster %q is the one that the controller runs against, as %s; if nodes do not join, %s",
			cluster.Name, comparison.Grounds, useOwnCluster)}
	}
}
