// Package providerid gives Talos nodes their provider ID. Their kubelet cannot learn the server's UUID, and core matches
// a Node to its NodeClaim by nothing else.
package providerid

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
)

// endingIndex finds NodeClaims by the end of their hostname, which is random and does not depend on their class's prefix.
const endingIndex = "hostname.ending"

func ending(hostname string) string { return hostname[strings.LastIndex(hostname, "-")+1:] }

// endings covers both forms of a NodeClaim's hostname: the plain one, and the one that ends in a digest. A prefix that is
// not a DNS label, such as ".", gives the second.
func endings(object client.Object) []string {
	claim := object.(*karpv1.NodeClaim)
	return []string{ending(claim.Name), ending(instance.Hostname(".", claim))}
}

// Controller copies the provider ID from a NodeClaim to the Node that has its server's hostname.
type Controller struct {
	Kube client.Client
}

func (c *Controller) Reconcile(ctx context.Context, node *corev1.Node) (reconcile.Result, error) {
	if !waiting(node) {
		return reconcile.Result{}, nil
	}
	class := &v1alpha1.UpCloudNodeClass{}
	if err := c.Kube.Get(ctx, client.ObjectKey{Name: node.Labels[v1alpha1.LabelNodeClass]}, class); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if class.Spec.Bootstrap.Mode() != v1alpha1.ModeTalos {
		return reconcile.Result{}, nil
	}
	claims := &karpv1.NodeClaimList{}
	ofClass := client.MatchingLabels{v1alpha1.LabelNodeClass: class.Name}
	if err := c.Kube.List(ctx, claims, client.MatchingFields{endingIndex: ending(node.Name)}, ofClass); err != nil {
		return reconcile.Result{}, fmt.Errorf("listing NodeClaims: %w", err)
	}
	// A NodeClaim that is registered counts too, as a kubelet makes its Node again if that was removed.
	claim, found := lo.Find(claims.Items, func(claim karpv1.NodeClaim) bool {
		prefix := class.Spec.HostnamePrefix
		return instance.Hostname(prefix, &claim) == node.Name && instance.NodeName(prefix, &claim) == node.Name
	})
	if !found {
		return reconcile.Result{}, nil
	}
	if claim.Status.ProviderID == "" {
		return reconcile.Result{RequeueAfter: 2 * time.Second}, nil
	}
	stored := node.DeepCopy()
	node.Spec.ProviderID = claim.Status.ProviderID
	switch err := c.Kube.Patch(ctx, node, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{})); {
	case apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: time.Second}, nil
	case client.IgnoreNotFound(err) != nil:
		return reconcile.Result{}, fmt.Errorf("setting the provider ID: %w", err)
	}
	return reconcile.Result{}, nil
}

func (c *Controller) Register(ctx context.Context, m manager.Manager) error {
	if err := m.GetFieldIndexer().IndexField(ctx, &karpv1.NodeClaim{}, endingIndex, endings); err != nil {
		return fmt.Errorf("indexing NodeClaims: %w", err)
	}
	return controllerruntime.NewControllerManagedBy(m).
		Named("node.providerid").
		For(&corev1.Node{}, builder.WithPredicates(predicate.NewPredicateFuncs(waiting))).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
}

func waiting(object client.Object) bool {
	node, ok := object.(*corev1.Node)
	return ok && node.Spec.ProviderID == "" && node.Labels[v1alpha1.LabelNodeClass] != ""
}
