// Package departure keeps when and why the latest nodes went, since events last only an hour.
package departure

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/drift"
)

const (
	// ConfigMap is in the controller's namespace. The chart makes it.
	ConfigMap = "karpenter-departures"
	key       = "nodes.json"
	// Kept is how many entries it holds. With mostCause, that is at most two thirds of what a ConfigMap may.
	Kept      = 500
	mostCause = 400
)

// Entry is one NodeClaim that is gone.
type Entry struct {
	Node      string    `json:"node,omitempty"`
	NodeClaim string    `json:"nodeClaim"`
	NodePool  string    `json:"nodePool,omitempty"`
	Plan      string    `json:"plan,omitempty"`
	Zone      string    `json:"zone,omitempty"`
	Created   time.Time `json:"created"`
	// Deleted is when its deletion began.
	Deleted time.Time `json:"deleted"`
	Cause   string    `json:"cause"`
}

// Delete deletes a NodeClaim, and first notes the cause on it. The cause reads as the end of "It went because".
func Delete(ctx context.Context, kube client.Writer, claim *karpv1.NodeClaim, cause string) error {
	noted := claim.DeepCopy()
	metav1.SetMetaDataAnnotation(&noted.ObjectMeta, v1alpha1.AnnotationDeletedBecause, cause)
	// A note that cannot be written must not keep a server billed.
	_ = kube.Patch(ctx, noted, client.MergeFrom(claim))
	return kube.Delete(ctx, claim.DeepCopy(), client.Preconditions{UID: &claim.UID})
}

// Of describes a NodeClaim by its last state. The NodePool is nil if that is gone too.
func Of(claim *karpv1.NodeClaim, pool *karpv1.NodePool, now time.Time) Entry {
	deleted := cmp.Or(lo.FromPtr(claim.DeletionTimestamp).Time, now)
	return Entry{
		Node: claim.Status.NodeName, NodeClaim: claim.Name, NodePool: claim.Labels[karpv1.NodePoolLabelKey],
		Plan: claim.Labels[corev1.LabelInstanceTypeStable], Zone: claim.Labels[corev1.LabelTopologyZone],
		Created: claim.CreationTimestamp.UTC(), Deleted: deleted.UTC().Truncate(time.Second),
		Cause: lo.Ellipsis(causeOf(claim, pool, deleted), mostCause),
	}
}

func causeOf(claim *karpv1.NodeClaim, pool *karpv1.NodePool, deleted time.Time) string {
	condition := func(name string) *status.Condition {
		return lo.CoalesceOrEmpty(claim.StatusConditions(status.WithObservedOnly()).Get(name), &status.Condition{})
	}
	lifetime, disrupted := claim.Spec.ExpireAfter.Duration, condition(karpv1.ConditionTypeDisruptionReason)
	switch {
	case disrupted.IsTrue():
		return cmp.Or(map[karpv1.DisruptionReason]string{
			karpv1.DisruptionReasonDrifted:       "it had drifted: " + drift.Describe(pool, claim),
			karpv1.DisruptionReasonEmpty:         "it was empty",
			karpv1.DisruptionReasonUnderutilized: "consolidation moved its pods to other nodes",
		}[karpv1.DisruptionReason(disrupted.Reason)], "Karpenter disrupted it as "+disrupted.Reason)
	case claim.Annotations[v1alpha1.AnnotationDeletedBecause] != "":
		return claim.Annotations[v1alpha1.AnnotationDeletedBecause]
	case lifetime != nil && !deleted.Before(claim.CreationTimestamp.Add(*lifetime)):
		return fmt.Sprintf("it expired after %s", lifetime)
	case claim.Labels[karpv1.NodePoolLabelKey] != "" && (pool == nil || !pool.DeletionTimestamp.IsZero()):
		return "its NodePool was deleted"
	case !condition(karpv1.ConditionTypeRegistered).IsTrue():
		return "it was deleted before its server had joined the cluster, which Karpenter waits 15 minutes for"
	case pool != nil && pool.Spec.Replicas != nil:
		return "its NodePool's replicas were lowered, or someone deleted its Node or NodeClaim"
	default:
		return "someone deleted its Node or NodeClaim, or Karpenter found its server gone"
	}
}

// Read returns the entries, the newest last.
func Read(ctx context.Context, maps typedcorev1.ConfigMapInterface) ([]Entry, error) {
	stored, err := maps.Get(ctx, ConfigMap, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return decode(stored), nil
}

// decode takes what cannot be read for no entries, so that the next write mends it.
func decode(stored *corev1.ConfigMap) (entries []Entry) {
	if json.Unmarshal([]byte(stored.Data[key]), &entries) != nil {
		return nil
	}
	return entries
}

// Add stores further entries, and forgets the oldest. It fails if the ConfigMap is changed meanwhile.
func Add(ctx context.Context, maps typedcorev1.ConfigMapInterface, entries []Entry) error {
	stored, err := maps.Get(ctx, ConfigMap, metav1.GetOptions{})
	if err != nil {
		return err
	}
	all := lo.UniqBy(slices.Concat(decode(stored), entries), func(e Entry) string { return fmt.Sprint(e.NodeClaim, e.Created.Unix()) })
	text, err := json.Marshal(lo.Subset(all, -Kept, Kept))
	if err != nil {
		return err
	}
	stored.Data = map[string]string{key: string(text)}
	_, err = maps.Update(ctx, stored, metav1.UpdateOptions{})
	return err
}
