package instance

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// Adopter finds the servers of NodeClaims that were restored from a backup. Such a NodeClaim has its old name, a new
// UID and no status, so core asks for it to be launched.
type Adopter struct {
	servers  *Servers
	cluster  Cluster
	api      *upcloud.Client
	clock    clock.Clock
	kube     client.Client
	recorder events.Recorder
}

// NewAdopter returns an Adopter for the cluster and the account of servers.
func NewAdopter(servers *Servers, kube client.Client, recorder events.Recorder) *Adopter {
	return &Adopter{servers: servers, cluster: servers.cluster, api: servers.api, clock: servers.clock, kube: kube, recorder: recorder}
}

var errPartialList = errors.New("UpCloud lists servers without their labels, and some have yet to be looked up")

// Restored reports whether a claim that has no provider ID may have a server from before a backup. It makes no call to
// UpCloud, so an ordinary launch pays nothing for it. The class is nil if it is missing.
func (p *Adopter) Restored(ctx context.Context, claim *karpv1.NodeClaim, class *v1alpha1.UpCloudNodeClass) bool {
	return wasLaunched(claim) || len(p.leads(ctx, claim, class)) > 0
}

// wasLaunched reports whether the NodeClaim has the hash annotation, which every release writes at launch.
func wasLaunched(claim *karpv1.NodeClaim) bool {
	return lo.HasKey(claim.Annotations, v1alpha1.AnnotationHash)
}

// Adopt returns the server that is labelled with this cluster's identity and the NodeClaim's name, and that no other
// NodeClaim uses. If there is none, it returns a *ReleaseError for a NodeClaim that was launched before, as its pods
// may be long gone, and ErrNothingToRecover for any other. After any other error the call must be repeated, since a
// launch could buy a second server.
func (p *Adopter) Adopt(ctx context.Context, claim *karpv1.NodeClaim, class *v1alpha1.UpCloudNodeClass) (*Launched, error) {
	for deadline := p.clock.Now().Add(searchTime); ; {
		server, err := p.search(ctx, claim, class)
		switch {
		case err != nil:
			return nil, fmt.Errorf("looking for the server of a restored NodeClaim, %w", err)
		case server != nil:
			if err := p.reconnect(ctx, claim, server); err != nil {
				return nil, err
			}
			log.FromContext(ctx).Info("adopted the server of a restored NodeClaim", "server", server.UUID)
			// Settings that the NodeClaim does not record are taken from the current NodeClass, so adoption causes no
			// drift.
			origin, _ := originOfServer(class, server)
			return p.cluster.launched(server, origin), nil
		case !wasLaunched(claim):
			return nil, ErrNothingToRecover
		case !p.clock.Now().Before(deadline):
			return nil, release("the NodeClaim was launched before, and no unclaimed server has its name and this cluster's identity; "+
				"if its server still runs, set settings.clusterIdentity to that server's label %s and restore the NodeClaim again", v1alpha1.ServerLabelClusterID)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-p.clock.After(searchInterval):
		}
	}
}

// search returns nil only if every source has answered, since any one of them may miss the server.
func (p *Adopter) search(ctx context.Context, claim *karpv1.NodeClaim, class *v1alpha1.UpCloudNodeClass) (*upcloud.Server, error) {
	var failures []error
	for _, source := range []func() ([]string, error){
		func() ([]string, error) { return p.usersOfRootDisk(ctx, claim) },
		func() ([]string, error) { return p.leads(ctx, claim, class), nil },
		func() ([]string, error) {
			inventory, err := p.servers.List(ctx, searchInterval)
			if err == nil && inventory.Partial && wasLaunched(claim) {
				err = errPartialList
			}
			return p.namedAfter(inventory, claim), err
		},
	} {
		uuids, err := source()
		failures = append(failures, err)
		for _, uuid := range uuids {
			if server, err := p.adoptable(ctx, uuid, claim); server != nil || err != nil {
				return server, err
			}
		}
	}
	return nil, errors.Join(failures...)
}

func (p *Adopter) usersOfRootDisk(ctx context.Context, claim *karpv1.NodeClaim) ([]string, error) {
	uuid := claim.Annotations[v1alpha1.AnnotationRootDisk]
	if uuid == "" {
		return nil, nil
	}
	disk, err := p.api.GetStorage(ctx, uuid)
	// A permanent error would block every retry, so it is ignored. The list of servers can still find the server.
	return disk.Servers, lo.Ternary(upcloud.KindOf(err).Passing(), err, nil)
}

// leads returns the UUIDs of servers that may be the NodeClaim's, going by its Node and by the cached inventory,
// however old that is.
func (p *Adopter) leads(ctx context.Context, claim *karpv1.NodeClaim, class *v1alpha1.UpCloudNodeClass) []string {
	inventory := p.servers.cached(math.MaxInt64)
	uuids, node := p.namedAfter(inventory, claim), &corev1.Node{}
	if p.kube.Get(ctx, client.ObjectKey{Name: Hostname(lo.FromPtr(class).Spec.HostnamePrefix, claim)}, node) == nil {
		if uuid, ok := upcloud.ParseProviderID(node.Spec.ProviderID); ok {
			return lo.Union([]string{uuid}, uuids)
		}
	}
	return uuids
}

func (p *Adopter) namedAfter(inventory *Inventory, claim *karpv1.NodeClaim) []string {
	if inventory == nil {
		return nil
	}
	return lo.Filter(inventory.byClaim[claim.Name], func(uuid string, _ int) bool { return p.belongsTo(new(inventory.Servers[uuid]), claim) })
}

// belongsTo reports whether a NodeClaim may adopt a server. A server that has the NodeClaim's UID, but whose launch the
// NodeClaim does not record, is left to Recover, which reads from its labels whether it has drifted.
func (p *Adopter) belongsTo(server *upcloud.Server, claim *karpv1.NodeClaim) bool {
	return p.cluster.Ownership(server.Labels) == Owned && server.Labels[v1alpha1.ServerLabelNodeClaim] == claim.Name &&
		server.State != upcloud.ServerPendingDelete && (wasLaunched(claim) || server.Labels[v1alpha1.ServerLabelNodeClaimUID] != string(claim.UID))
}

// adoptable returns a server's fresh details if the claim may have it, and otherwise nil.
func (p *Adopter) adoptable(ctx context.Context, uuid string, claim *karpv1.NodeClaim) (*upcloud.Server, error) {
	server, err := p.api.GetServer(ctx, uuid)
	if err != nil || !p.belongsTo(&server, claim) {
		return nil, lo.Ternary(upcloud.IsNotFound(err), nil, err)
	}
	holders := &karpv1.NodeClaimList{}
	err = p.kube.List(ctx, holders, nodeclaimutils.ForProviderID(upcloud.ProviderID(uuid)))
	if err != nil || slices.ContainsFunc(holders.Items, func(holder karpv1.NodeClaim) bool { return holder.UID != claim.UID }) {
		return nil, err
	}
	return &server, nil
}
