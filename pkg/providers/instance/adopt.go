package instance

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/object"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// Adopter finds the servers of NodeClaims that were restored from a backup. Such a NodeClaim has its old name, a new
// UID and no status, so core asks for it to be launched.
type Adopter struct{ account }

func NewAdopter(servers *Servers) *Adopter { return &Adopter{servers.account} }

var errPartialList = errors.New("UpCloud lists servers without their labels, and some have yet to be looked up")

// Restored reports whether a NodeClaim that has no provider ID may have a server from before a backup. It makes no call to
// UpCloud, so an ordinary launch pays nothing for it. The class is nil if it is missing.
func (a *Adopter) Restored(ctx context.Context, claim *karpv1.NodeClaim, class *v1alpha1.UpCloudNodeClass) bool {
	return wasLaunched(claim) || len(a.cachedCandidates(ctx, claim, class)) > 0
}

// wasLaunched reports whether the NodeClaim has the hash annotation, which every release writes at launch.
func wasLaunched(claim *karpv1.NodeClaim) bool {
	return lo.HasKey(claim.Annotations, v1alpha1.AnnotationHash)
}

// Adopt returns the server that is labelled with this cluster's identity and the NodeClaim's name, and that no other
// NodeClaim uses. If there is none, it returns a *ReleaseError for a NodeClaim that was launched before, as its pods
// may be long gone, and ErrNothingToRecover for any other. After any other error the call must be repeated, since a
// launch could buy a second server.
func (a *Adopter) Adopt(ctx context.Context, claim *karpv1.NodeClaim, class *v1alpha1.UpCloudNodeClass) (*Launched, error) {
	var server *upcloud.Server
	err := poll(ctx, a.clock, searchTime, func() (done bool, err error) {
		server, err = a.search(ctx, claim, class)
		return server != nil || !wasLaunched(claim), err
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("looking for the server of a restored NodeClaim, %w", err)
	case server == nil && wasLaunched(claim):
		return nil, release("the NodeClaim was launched before, and no unclaimed server has its name and this cluster's identity; "+
			"if its server still runs, set settings.clusterIdentity to that server's label %s and restore the NodeClaim again",
			v1alpha1.ServerLabelClusterID)
	case server == nil:
		return nil, ErrNothingToRecover
	}
	if err := a.reconnect(ctx, claim, server); err != nil {
		return nil, err
	}
	log.FromContext(ctx).Info("adopted the server of a restored NodeClaim", "server", server.UUID)
	// Settings that the NodeClaim does not record are taken from the current NodeClass, so adoption causes no drift.
	origin, _ := originOfServer(class, server)
	return a.cluster.launched(server, origin), nil
}

// search returns nil only if every source has answered, since any one of them may miss the server.
func (a *Adopter) search(ctx context.Context, claim *karpv1.NodeClaim, class *v1alpha1.UpCloudNodeClass) (*upcloud.Server, error) {
	var failures []error
	for _, source := range []func() ([]string, error){
		func() ([]string, error) { return a.usersOfRootDisk(ctx, claim) },
		func() ([]string, error) { return a.cachedCandidates(ctx, claim, class), nil },
		func() ([]string, error) { return a.listedCandidates(ctx, claim) },
	} {
		uuids, err := source()
		failures = append(failures, err)
		for _, uuid := range uuids {
			if server, err := a.adoptable(ctx, uuid, claim); server != nil || err != nil {
				return server, err
			}
		}
	}
	return nil, errors.Join(failures...)
}

func (a *Adopter) listedCandidates(ctx context.Context, claim *karpv1.NodeClaim) ([]string, error) {
	inventory, err := a.servers.List(ctx, searchInterval)
	if err != nil {
		return nil, err
	}
	if inventory.Partial && wasLaunched(claim) {
		err = errPartialList
	}
	return a.namedAfter(inventory, claim), err
}

func (a *Adopter) usersOfRootDisk(ctx context.Context, claim *karpv1.NodeClaim) ([]string, error) {
	uuid := claim.Annotations[v1alpha1.AnnotationRootDisk]
	if uuid == "" {
		return nil, nil
	}
	disk, err := a.api.GetStorage(ctx, uuid)
	if upcloud.KindOf(err).Temporary() {
		return nil, err
	}
	// A permanent error would block every retry, so it is ignored. The list of servers can still find the server.
	return disk.Servers, nil
}

// cachedCandidates returns the UUIDs of servers that may be the NodeClaim's, going by its Node and by the cached inventory,
// however old that is.
func (a *Adopter) cachedCandidates(ctx context.Context, claim *karpv1.NodeClaim, class *v1alpha1.UpCloudNodeClass) []string {
	uuids := a.namedAfter(a.servers.cached(math.MaxInt64), claim)
	node := &corev1.Node{}
	if a.kube.Get(ctx, client.ObjectKey{Name: Hostname(lo.FromPtr(class).Spec.HostnamePrefix, claim)}, node) == nil {
		if uuid, ok := upcloud.ParseProviderID(node.Spec.ProviderID); ok {
			return lo.Union([]string{uuid}, uuids)
		}
	}
	return uuids
}

func (a *Adopter) namedAfter(inventory *Inventory, claim *karpv1.NodeClaim) []string {
	return lo.Filter(inventory.byClaim[claim.Name], func(uuid string, _ int) bool {
		return a.belongsTo(new(inventory.Servers[uuid]), claim)
	})
}

// belongsTo reports whether a NodeClaim may adopt a server. A server that has the NodeClaim's UID, but whose launch the
// NodeClaim does not record, is left to Recover, which reads from its labels whether it has drifted.
func (a *Adopter) belongsTo(server *upcloud.Server, claim *karpv1.NodeClaim) bool {
	named := a.cluster.Ownership(server.Labels) == Owned && server.Labels[v1alpha1.ServerLabelNodeClaim] == claim.Name
	unrecordedLaunch := !wasLaunched(claim) && server.Labels[v1alpha1.ServerLabelNodeClaimUID] == string(claim.UID)
	return named && !unrecordedLaunch && server.State != upcloud.ServerPendingDelete
}

// adoptable returns a server's fresh details if the NodeClaim may have it, and otherwise nil.
func (a *Adopter) adoptable(ctx context.Context, uuid string, claim *karpv1.NodeClaim) (*upcloud.Server, error) {
	server, err := a.api.GetServer(ctx, uuid)
	if err != nil || !a.belongsTo(&server, claim) {
		return nil, upcloud.IgnoreNotFound(err)
	}
	holders := &karpv1.NodeClaimList{}
	err = a.kube.List(ctx, holders, nodeclaimutils.ForProviderID(upcloud.ProviderID(uuid)))
	if err != nil || slices.ContainsFunc(holders.Items, func(holder karpv1.NodeClaim) bool { return holder.UID != claim.UID }) {
		return nil, err
	}
	return &server, nil
}

// nodeDeletionTimeout is how long adoption waits for a Node that is being deleted. It covers a pod's default grace period.
// Karpenter provisions nothing during the wait.
const nodeDeletionTimeout = time.Minute

// reconnect repairs the links that a restore from backup breaks: from a NodeClaim to its NodePool, and to the Node of
// the server that it adopts.
func (a *Adopter) reconnect(ctx context.Context, claim *karpv1.NodeClaim, server *upcloud.Server) error {
	node, err := a.awaitNodeDeletion(ctx, upcloud.ProviderID(server.UUID))
	if err != nil {
		return err
	}
	if node == nil {
		a.warn(ctx, claim, "NodeMissing",
			fmt.Sprintf("adopted server %s has no Node; restart its kubelet within 15 minutes, or the server is replaced", server.UUID))
	} else if err := a.uncordon(ctx, node, claim); err != nil {
		return fmt.Errorf("taking Node %s back, %w", node.Name, err)
	}
	if err := a.rejoinPool(ctx, claim); err != nil {
		return fmt.Errorf("making the NodePool the owner of the NodeClaim, %w", err)
	}
	return nil
}

// awaitNodeDeletion waits for a Node that is being deleted to go, as core would delete its new NodeClaim along with it. One whose
// drain is blocked for longer is returned as it is, and so replaced within its pods' disruption budgets.
func (a *Adopter) awaitNodeDeletion(ctx context.Context, providerID string) (node *corev1.Node, err error) {
	err = poll(ctx, a.clock, nodeDeletionTimeout, func() (done bool, err error) {
		node, err = nodeWith(ctx, a.kube, providerID)
		return node == nil || node.DeletionTimestamp.IsZero(), err
	})
	return node, err
}

// uncordon lifts the cordon that a Node got as an orphan. It also stops core from putting the startup taints back when it
// registers the Node for the second time: they could evict its pods, and whatever removed them may not run again.
func (a *Adopter) uncordon(ctx context.Context, stored *corev1.Node, claim *karpv1.NodeClaim) error {
	node := stored.DeepCopy()
	if lo.HasKey(node.Annotations, v1alpha1.AnnotationCordoned) {
		node.Spec.Unschedulable = false
		delete(node.Annotations, v1alpha1.AnnotationCordoned)
	}
	if len(claim.Spec.StartupTaints) > 0 && node.Labels[karpv1.NodeRegisteredLabelKey] == "true" {
		node.Labels[karpv1.NodeDoNotSyncTaintsLabelKey] = "true"
	}
	return client.IgnoreNotFound(a.kube.Patch(ctx, node, client.MergeFrom(stored)))
}

// rejoinPool puts back the owner reference that a restore drops, so that deleting the NodePool still deletes the NodeClaim.
func (a *Adopter) rejoinPool(ctx context.Context, claim *karpv1.NodeClaim) error {
	name := claim.Labels[karpv1.NodePoolLabelKey]
	if name == "" || len(claim.OwnerReferences) > 0 {
		return nil
	}
	pool := &karpv1.NodePool{}
	if err := a.kube.Get(ctx, client.ObjectKey{Name: name}, pool); err != nil || !pool.DeletionTimestamp.IsZero() {
		return client.IgnoreNotFound(err)
	}
	kind := object.GVK(pool)
	owned := claim.DeepCopy()
	owned.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Name: pool.Name, UID: pool.UID, BlockOwnerDeletion: new(true)},
	}
	return a.kube.Patch(ctx, owned, client.MergeFrom(claim))
}

// poll calls done every searchInterval until it returns true or an error. Running out of time is not an error.
func poll(ctx context.Context, clk clock.Clock, timeout time.Duration, done func() (bool, error)) error {
	deadline := clk.Now().Add(timeout)
	for {
		if finished, err := done(); finished || err != nil || !clk.Now().Before(deadline) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-clk.After(searchInterval):
		}
	}
}
