// Package labeling keeps the labels on each NodeClaim's server current, and takes over the servers and root disks that
// an earlier provider left.
package labeling

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/awslabs/operatorpkg/reasonable"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/wait"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/sizelimit"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	interval = time.Minute
	// UpCloud refuses changes to a server in maintenance.
	busyRetry = 10 * time.Second
)

// Controller labels servers.
type Controller struct {
	kube     client.Client
	recorder events.Recorder
	servers  *instance.Servers
	labeler  *instance.Labeler
}

// NewController returns a Controller.
func NewController(kube client.Client, recorder events.Recorder, servers *instance.Servers, labeler *instance.Labeler) *Controller {
	return &Controller{kube: kube, recorder: recorder, servers: servers, labeler: labeler}
}

// Name identifies the controller in logs and metrics.
func (*Controller) Name() string { return "nodeclaim.labeling" }

// Reconcile updates the labels of a NodeClaim's server. While they are correct, it only reads the shared list of
// servers.
func (c *Controller) Reconcile(ctx context.Context, claim *karpv1.NodeClaim) (reconcile.Result, error) {
	uuid, ok := upcloud.ParseProviderID(claim.Status.ProviderID)
	if !ok || !v1alpha1.IsLive(claim) {
		return reconcile.Result{}, nil
	}
	change, err := c.changeFor(ctx, claim)
	if err != nil {
		return reconcile.Result{}, err
	}
	later := reconcile.Result{RequeueAfter: wait.Jitter(interval, 0.1)}
	if c.current(ctx, uuid, claim, change) {
		return later, nil
	}
	disk, err := c.labeler.Label(ctx, uuid, claim, change)
	switch kind := upcloud.KindOf(err); {
	case kind == upcloud.KindWrongState || kind.Temporary():
		return reconcile.Result{RequeueAfter: wait.Jitter(busyRetry, 0.5)}, nil
	case kind == upcloud.KindNotFound:
		return later, nil
	case errors.Is(err, instance.ErrForeign):
		c.recorder.Publish(events.Event{
			InvolvedObject: claim, Type: corev1.EventTypeWarning, Reason: "ForeignServer",
			DedupeValues: []string{string(claim.UID)}, DedupeTimeout: time.Hour,
			Message: "The server's labels are not this cluster's, so it is left alone. " +
				"If the cluster was restored, set CLUSTER_IDENTITY to the server's karpenter_cluster_id label",
		})
		return later, nil
	case err != nil:
		return reconcile.Result{}, err
	}
	return later, c.record(ctx, claim, change.Wanted, disk)
}

// changeFor returns the label change that the NodeClaim's NodeClass asks for. If the NodeClass is missing or its labels
// exceed the size limit, Wanted is nil, and the labels that came from it stay as they are.
func (c *Controller) changeFor(ctx context.Context, claim *karpv1.NodeClaim) (instance.LabelChange, error) {
	class := &v1alpha1.UpCloudNodeClass{}
	if err := c.kube.Get(ctx, client.ObjectKey{Name: claim.Spec.NodeClassRef.Name}, class); err != nil || sizelimit.Labels(class) != nil {
		return instance.LabelChange{}, client.IgnoreNotFound(err)
	}
	change := instance.LabelChange{Wanted: instance.UserLabels(class)}
	// Without a readable record, no label is known to be ours to remove.
	_ = json.Unmarshal([]byte(claim.Annotations[v1alpha1.AnnotationServerLabels]), (*map[string]string)(&change.Applied))
	return change, nil
}

// current reports whether the server's labels need no update, going by the inventory that other controllers keep fresh.
func (c *Controller) current(ctx context.Context, uuid string, claim *karpv1.NodeClaim, change instance.LabelChange) bool {
	edited := change.Wanted != nil && claim.Annotations[v1alpha1.AnnotationServerLabels] != sizelimit.LabelRecord(change.Wanted)
	if edited || !lo.HasKey(claim.Annotations, v1alpha1.AnnotationRootDisk) {
		return false
	}
	inventory, err := c.servers.List(ctx, interval)
	if err != nil {
		return true
	}
	if server, listed := inventory.Servers[uuid]; listed {
		return c.labeler.Labelled(&server, claim, change)
	}
	// A server whose labels were wiped is not listed, but then neither is a new one.
	return instance.MayBeUnlisted(claim, inventory)
}

func (c *Controller) record(ctx context.Context, claim *karpv1.NodeClaim, applied upcloud.Labels, disk string) error {
	stored := claim.DeepCopy()
	claim.Annotations = lo.Assign(claim.Annotations, map[string]string{v1alpha1.AnnotationRootDisk: disk})
	if applied != nil {
		claim.Annotations[v1alpha1.AnnotationServerLabels] = sizelimit.LabelRecord(applied)
	}
	if equality.Semantic.DeepEqual(stored.Annotations, claim.Annotations) {
		return nil
	}
	return client.IgnoreNotFound(c.kube.Patch(ctx, claim, client.MergeFrom(stored)))
}

// Register adds the controller to a manager.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return controllerruntime.NewControllerManagedBy(m).
		Named(c.Name()).
		For(&karpv1.NodeClaim{}).
		Watches(&v1alpha1.UpCloudNodeClass{}, nodeclaimutils.NodeClassEventHandler(c.kube),
			builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WithOptions(controller.Options{RateLimiter: reasonable.RateLimiter(), MaxConcurrentReconciles: 10}).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
}
