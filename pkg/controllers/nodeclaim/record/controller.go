// Package record keeps each NodeClaim's record of what it was launched with, which decides its drift.
package record

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodeclaim"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/drift"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/join"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// Controller writes v1alpha1.AnnotationLaunchedWith where a launch has not.
type Controller struct {
	kube          client.Client
	api           *upcloud.Client
	instanceTypes *instancetype.Provider
	joins         *join.Provider
	firstRetry    func() time.Time
}

func NewController(kube client.Client, api *upcloud.Client, instanceTypes *instancetype.Provider, joins *join.Provider) *Controller {
	return &Controller{kube: kube, api: api, instanceTypes: instanceTypes, joins: joins, firstRetry: sync.OnceValue(time.Now)}
}

// Reconcile gives a record to a NodeClaim that has none, such as one from an earlier release, while the class still has
// the NodeClaim's hash. After an edit that makes no difference to a node, it gives the NodeClaim the class's new hash,
// so that learned capacity carries over and a rollback to a release that compares hashes replaces nothing.
func (c *Controller) Reconcile(ctx context.Context, claim *karpv1.NodeClaim) (reconcile.Result, error) {
	if !v1alpha1.IsLive(claim) {
		return reconcile.Result{}, nil
	}
	class, err := nodeclaim.ClassOf(ctx, c.kube, claim)
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	node := drift.NodeOf(class, claim, c.instanceTypes, c.joins)
	record := drift.RecordOf(claim)
	if record == nil {
		return c.reconstruct(ctx, node)
	}
	differences, certain := node.Compare(record)
	switch {
	case len(differences) > 0:
		return reconcile.Result{}, nil
	case !certain:
		return c.retry(), nil
	}
	annotations := map[string]string{
		v1alpha1.AnnotationLaunchedWith: node.Reworded(record).String(),
		v1alpha1.AnnotationUserDataHash: "",
	}
	if class.Spec.UserDataSecretRef != nil {
		annotations[v1alpha1.AnnotationUserDataHash] = class.Status.UserDataHash
	}
	// The hash controller deals with any other version.
	if claim.Annotations[v1alpha1.AnnotationHashVersion] == v1alpha1.HashVersion {
		annotations[v1alpha1.AnnotationHash] = class.Hash()
	}
	return reconcile.Result{}, c.annotate(ctx, claim, annotations)
}

func (c *Controller) reconstruct(ctx context.Context, node *drift.Node) (reconcile.Result, error) {
	if !node.Unedited() {
		return reconcile.Result{}, nil
	}
	if node.Record() == nil {
		return c.retry(), nil
	}
	// Not every release encrypted disks when the UKS cluster asked for it, so the disk itself is read.
	if class := node.Class; instance.Encrypts(class) && !class.Spec.Storage.Encrypted {
		encrypted, err := c.encrypted(ctx, node.Claim)
		if err != nil {
			return reconcile.Result{}, err
		}
		class.Status.UKS.EncryptedStorage = encrypted
	}
	return reconcile.Result{}, c.annotate(ctx, node.Claim, map[string]string{v1alpha1.AnnotationLaunchedWith: node.Record().String()})
}

// retry requeues soon while a new leader is still reading the plans and the Secrets, which causes no event. It slows
// down afterwards, as anything still unknown needs a change of the NodeClass, which is watched.
func (c *Controller) retry() reconcile.Result {
	return reconcile.Result{RequeueAfter: lo.Clamp(time.Since(c.firstRetry())/4, time.Second, 5*time.Minute)}
}

// encrypted is false for a root disk that cannot be found or read, so that asking for encryption replaces its node.
func (c *Controller) encrypted(ctx context.Context, claim *karpv1.NodeClaim) (bool, error) {
	uuid := claim.Annotations[v1alpha1.AnnotationRootDisk]
	if uuid == "" {
		return false, nil
	}
	disk, err := c.api.GetStorage(ctx, uuid)
	if upcloud.KindOf(err).Temporary() {
		return false, fmt.Errorf("getting the root disk, %w", err)
	}
	return disk.Encrypted, nil
}

// annotate removes an annotation whose value is empty.
func (c *Controller) annotate(ctx context.Context, claim *karpv1.NodeClaim, annotations map[string]string) error {
	empty := lo.Keys(lo.PickByValues(annotations, []string{""}))
	if err := nodeclaim.Annotate(ctx, c.kube, claim, annotations, empty...); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("recording what the node was launched with, %w", err)
	}
	return nil
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return nodeclaim.Register(m, "nodeclaim.record", 4, c)
}
