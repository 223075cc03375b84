// Package cloudprovider implements Karpenter's CloudProvider for UpCloud. It alone creates core's error types.
package cloudprovider

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeoverlay"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/drift"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/join"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const parallelLookups = 10

// Config sets up a CloudProvider. For instance types alone, it needs only Kube, InstanceTypes and ClusterZone.
type Config struct {
	// Kube reads from the manager's cache.
	Kube          client.Client
	Clock         clock.PassiveClock
	Servers       *instance.Servers
	Launcher      *instance.Launcher
	Adopter       *instance.Adopter
	Deleter       *instance.Deleter
	Ledger        *spend.Ledger
	Joins         *join.Provider
	InstanceTypes *instancetype.Provider
	// Guard may be nil.
	Guard instance.PoolGuard
	// Overlays is nil unless the NodeOverlay feature gate is on.
	Overlays    *nodeoverlay.InstanceTypeStore
	ClusterZone string
	// RepairToleration is how long a node may be unhealthy before it is repaired.
	RepairToleration time.Duration
}

// CloudProvider is Karpenter's view of UpCloud.
type CloudProvider struct {
	config Config
}

var _ cloudprovider.CloudProvider = (*CloudProvider)(nil)

func New(config Config) *CloudProvider { return &CloudProvider{config: config} }

// Name labels core's metrics.
func (*CloudProvider) Name() string { return "upcloud" }

// GetSupportedNodeClasses returns a fresh object each time, as core decodes into it.
func (*CloudProvider) GetSupportedNodeClasses() []status.Object {
	return []status.Object{&v1alpha1.UpCloudNodeClass{}}
}

// GetInstanceTypes answers from memory. A pool of another provider, or one whose class is missing, has none.
func (c *CloudProvider) GetInstanceTypes(ctx context.Context, pool *karpv1.NodePool) ([]*cloudprovider.InstanceType, error) {
	if pool == nil || !v1alpha1.IsNodeClassRef(pool.Spec.Template.Spec.NodeClassRef) {
		return nil, nil
	}
	class, err := c.nodeClass(ctx, pool.Spec.Template.Spec.NodeClassRef)
	// An answer with no offerings would make the pool's nodes drift.
	hasNodes := lo.FromPtr(pool.Status.Nodes) > 0
	switch {
	case apierrors.IsNotFound(err) && !hasNodes:
		return nil, nil
	case err != nil:
		return nil, err
	case hasNodes && len(class.WantedZones(c.config.ClusterZone)) == 0:
		return nil, fmt.Errorf("the zone of UpCloudNodeClass %s is unknown; its conditions say why", class.Name)
	}
	plans, err := c.config.InstanceTypes.ListForPool(ctx, class, pool)
	if lo.HasKey(pool.Spec.Limits, resources.Node) {
		plans = lo.Map(plans, countedAsNode)
	}
	return plans, err
}

// countedAsNode returns a copy of an instance type with a capacity of one node. Core's scheduler takes only the capacity
// of each new node off a NodePool's limits, so without that a burst would pass limits.nodes.
func countedAsNode(plan *cloudprovider.InstanceType, _ int) *cloudprovider.InstanceType {
	counted := instancetype.WithAvailability(plan, func(offering *cloudprovider.Offering) bool { return offering.Available })
	counted.Capacity = lo.Assign(plan.Capacity, corev1.ResourceList{resources.Node: resource.MustParse("1")})
	return counted
}

// Delete takes one step towards removing the NodeClaim's server and root disk. Core repeats it until it says not-found.
func (c *CloudProvider) Delete(ctx context.Context, claim *karpv1.NodeClaim) error {
	uuid, err := serverUUID(claim.Status.ProviderID)
	if err != nil {
		return err
	}
	// The deletion goes ahead even if this fails, because the server is billed for as long as it exists.
	if err := c.config.Ledger.Deleting(ctx, c.config.Kube, claim); err != nil {
		log.FromContext(ctx).Error(err, "failed saving that a server awaits a replacement")
	}
	gone, err := c.config.Deleter.Delete(ctx, uuid, claim)
	if errors.Is(err, instance.ErrForeign) {
		log.FromContext(ctx).Info("leaving a server that does not carry this cluster's labels; "+
			"if the cluster was restored, set CLUSTER_IDENTITY", "server", uuid)
	}
	if gone {
		return cloudprovider.NewNodeClaimNotFoundError(fmt.Errorf("server %s is gone", uuid))
	}
	return notFoundIfGone(err)
}

// Get finds a server in any state. On a not-found error Karpenter core removes the Node without draining it, so Get
// returns one only if UpCloud itself says not-found, and not while the server's kubelet may be alive or its volumes
// have not been released.
func (c *CloudProvider) Get(ctx context.Context, providerID string) (*karpv1.NodeClaim, error) {
	uuid, err := serverUUID(providerID)
	if err != nil {
		return nil, err
	}
	found, findErr := c.find(ctx, uuid)
	if !cloudprovider.IsNodeClaimNotFoundError(findErr) {
		return found, findErr
	}
	if released, err := c.config.Deleter.ReleaseVolumes(ctx, uuid); !released {
		return &karpv1.NodeClaim{Status: karpv1.NodeClaimStatus{ProviderID: providerID}}, err
	}
	return nil, findErr
}

func (c *CloudProvider) find(ctx context.Context, uuid string) (*karpv1.NodeClaim, error) {
	server, err := c.config.Servers.Find(ctx, uuid)
	if err != nil {
		return nil, notFoundIfGone(err)
	}
	return c.toNodeClaim(&server), nil
}

// List returns the cluster's servers. Karpenter core deletes a registered NodeClaim as soon as one List omits its
// server. So List includes every live, registered NodeClaim even if UpCloud's list omits it, and leaves it to the
// lifecycle controller to confirm that the server is gone.
func (c *CloudProvider) List(ctx context.Context) ([]*karpv1.NodeClaim, error) {
	inventory, err := c.config.Servers.List(ctx, instance.PollInterval)
	if err != nil {
		return nil, err
	}
	claims := &karpv1.NodeClaimList{}
	if err := c.config.Kube.List(ctx, claims, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing NodeClaims, %w", err)
	}
	var listed []*karpv1.NodeClaim
	for _, server := range inventory.Servers {
		listed = append(listed, c.toNodeClaim(&server))
	}
	var toFind []string
	for i := range claims.Items {
		claim := &claims.Items[i]
		switch uuid, ok := upcloud.ParseProviderID(claim.Status.ProviderID); {
		case !ok || !v1alpha1.IsLive(claim) || lo.HasKey(inventory.Servers, uuid):
		case claim.StatusConditions(status.WithObservedOnly()).IsTrue(karpv1.ConditionTypeRegistered):
			listed = append(listed, claim.DeepCopy())
		default:
			toFind = append(toFind, uuid)
		}
	}
	found, errs := make([]*karpv1.NodeClaim, len(toFind)), make([]error, len(toFind))
	workqueue.ParallelizeUntil(ctx, parallelLookups, len(toFind), func(i int) {
		claim, err := c.find(ctx, toFind[i])
		found[i], errs[i] = claim, cloudprovider.IgnoreNodeClaimNotFoundError(err)
	})
	if err := errors.Join(append(errs, ctx.Err())...); err != nil {
		return nil, err
	}
	return append(listed, lo.Compact(found)...), nil
}

// Reboot restarts the server in place. The reason is ignored, since no drift is resolved by a reboot.
func (c *CloudProvider) Reboot(ctx context.Context, claim *karpv1.NodeClaim, operationID string, _ karpv1.DisruptionReason) error {
	uuid, err := serverUUID(claim.Status.ProviderID)
	if err != nil {
		return err
	}
	err = c.config.Servers.Reboot(ctx, uuid, claim, operationID)
	kind := upcloud.KindOf(err)
	if errors.Is(err, instance.ErrNotRunning) || kind == upcloud.KindForbidden || kind == upcloud.KindInvalid {
		return cloudprovider.NewNodeRebootFailedError(err)
	}
	return notFoundIfGone(err)
}

func (c *CloudProvider) nodeClass(ctx context.Context, ref *karpv1.NodeClassReference) (*v1alpha1.UpCloudNodeClass, error) {
	class := &v1alpha1.UpCloudNodeClass{}
	if err := c.config.Kube.Get(ctx, client.ObjectKey{Name: ref.Name}, class); err != nil {
		return nil, fmt.Errorf("getting UpCloudNodeClass %s, %w", ref.Name, err)
	}
	return class, nil
}

func (c *CloudProvider) toNodeClaim(server *upcloud.Server) *karpv1.NodeClaim {
	labels := c.config.InstanceTypes.Labels(server.Plan, server.Zone)
	if pool, ok := server.Labels[v1alpha1.ServerLabelNodePool]; ok {
		labels[karpv1.NodePoolLabelKey] = pool
	}
	return &karpv1.NodeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Name: server.Labels[v1alpha1.ServerLabelNodeClaim], Labels: labels, CreationTimestamp: metav1.NewTime(server.Created),
		},
		Status: karpv1.NodeClaimStatus{ProviderID: upcloud.ProviderID(server.UUID)},
	}
}

func serverUUID(providerID string) (string, error) {
	uuid, ok := upcloud.ParseProviderID(providerID)
	if !ok {
		return "", cloudprovider.NewNodeClaimNotFoundError(fmt.Errorf("%q is not the provider ID of an UpCloud server", providerID))
	}
	return uuid, nil
}

func notFoundIfGone(err error) error {
	if upcloud.IsNotFound(err) || errors.Is(err, instance.ErrForeign) {
		return cloudprovider.NewNodeClaimNotFoundError(err)
	}
	return err
}

// GetDriftStatus reports whether the class would now launch a different node. It answers from memory, and whatever is
// unknown counts as unchanged. A reboot cures no drift, so a drifted node is always replaced.
func (c *CloudProvider) GetDriftStatus(ctx context.Context, claim *karpv1.NodeClaim) (cloudprovider.DriftStatus, error) {
	reason, _, err := c.Drift(ctx, claim)
	if err != nil || reason == "" {
		return cloudprovider.NotDrifted, err
	}
	return cloudprovider.DriftStatus{Action: cloudprovider.ReplaceNode, Reason: cloudprovider.DriftReason(reason)}, nil
}

// Drift returns the reason and the message for a NodeClaim's Drifted condition. Both are empty if it has not drifted.
func (c *CloudProvider) Drift(ctx context.Context, claim *karpv1.NodeClaim) (reason, message string, err error) {
	class, err := c.nodeClass(ctx, claim.Spec.NodeClassRef)
	if err != nil {
		return "", "", client.IgnoreNotFound(err)
	}
	reason, message = c.driftNode(class, claim).Verdict(c.config.ClusterZone)
	return reason, message, nil
}

func (c *CloudProvider) driftNode(class *v1alpha1.UpCloudNodeClass, claim *karpv1.NodeClaim) *drift.Node {
	return drift.NodeOf(class, claim, c.config.InstanceTypes, c.config.Joins)
}
