// Package labeling keeps the labels on each NodeClaim's server current, and takes over the servers and root disks that
// an earlier provider left.
package labeling

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/sizelimit"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodeclaim"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	interval = time.Minute
	// UpCloud refuses changes to a server in maintenance.
	busyRetry = 10 * time.Second
)

type Controller struct {
	Kube     client.Client
	Recorder events.Recorder
	Servers  *instance.Servers
	Labeler  *instance.Labeler
}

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
	disk, err := c.Labeler.Label(ctx, uuid, claim, change)
	switch kind := upcloud.KindOf(err); {
	case kind == upcloud.KindWrongState || kind.Temporary():
		return reconcile.Result{RequeueAfter: wait.Jitter(busyRetry, 0.5)}, nil
	case kind == upcloud.KindNotFound:
		return later, nil
	case errors.Is(err, instance.ErrForeign):
		c.Recorder.Publish(events.Event{
			InvolvedObject: claim, Type: corev1.EventTypeWarning, Reason: "ForeignServer",
			DedupeValues: []string{string(claim.UID)}, DedupeTimeout: time.Hour,
			Message: "The server's labels are not this cluster's, so it is left alone. " +
				"If the cluster was restored, set CLUSTER_IDENTITY to the server's karpenter_cluster_id label",
		})
		return later, nil
	case err != nil:
		return reconcile.Result{}, err
	}
	annotations := map[string]string{v1alpha1.AnnotationRootDisk: disk}
	if change.Wanted != nil {
		annotations[v1alpha1.AnnotationServerLabels] = sizelimit.LabelRecord(change.Wanted)
	}
	return later, client.IgnoreNotFound(nodeclaim.Annotate(ctx, c.Kube, claim, annotations))
}

// changeFor returns the label change that the NodeClaim's NodeClass asks for. If the NodeClass is missing or its labels
// exceed the size limit, Wanted is nil, and the labels that came from it stay as they are.
func (c *Controller) changeFor(ctx context.Context, claim *karpv1.NodeClaim) (instance.LabelChange, error) {
	class, err := nodeclaim.ClassOf(ctx, c.Kube, claim)
	if err != nil || sizelimit.Labels(class) != nil {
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
	inventory, err := c.Servers.List(ctx, interval)
	if err != nil {
		return true
	}
	if server, listed := inventory.Servers[uuid]; listed {
		return c.Labeler.Labelled(&server, claim, change)
	}
	// A server whose labels were wiped is not listed, but then neither is a new one.
	return instance.MayBeUnlisted(claim, inventory)
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return nodeclaim.Register(m, "nodeclaim.labeling", 10, c, nodeclaim.ClassEdits)
}
