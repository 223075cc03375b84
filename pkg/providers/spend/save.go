package spend

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// mostStored keeps a NodePool's annotation well below the API server's limit of 256 KiB.
const mostStored = 500

// Deleting must be called before a NodeClaim's server is deleted. It saves the credit while the NodeClaim still exists.
func (l *Ledger) Deleting(ctx context.Context, kube client.Writer, claim *karpv1.NodeClaim) error {
	l.mu.Lock()
	delete(l.holds, claim.UID)
	known := l.credits[claim.Name] != nil
	l.mu.Unlock()
	if known {
		return nil
	}
	return l.save(ctx, kube)
}

// save writes each NodePool's open credits on it, for the next leader.
func (l *Ledger) save(ctx context.Context, kube client.Writer) error {
	l.saving.Lock()
	defer l.saving.Unlock()
	l.mu.Lock()
	r, err := l.read(ctx, "")
	stored := map[string]map[string]credit{}
	for _, name := range slices.Sorted(maps.Keys(l.credits)) {
		if c := l.credits[name]; c.open() && len(stored[c.pool]) < mostStored {
			if stored[c.pool] == nil {
				stored[c.pool] = map[string]credit{}
			}
			stored[c.pool][name] = *c
		}
	}
	l.mu.Unlock()
	if err != nil {
		return err
	}
	var errs []error
	for name, pool := range r.pools {
		errs = append(errs, store(ctx, kube, pool, stored[name]))
	}
	return errors.Join(errs...)
}

func store(ctx context.Context, kube client.Writer, cached *karpv1.NodePool, credits map[string]credit) error {
	var text []byte
	if len(credits) > 0 {
		var err error
		if text, err = json.Marshal(credits); err != nil {
			return fmt.Errorf("encoding the predecessors of NodePool %s, %w", cached.Name, err)
		}
	}
	if cached.Annotations[AnnotationPredecessors] == string(text) {
		return nil
	}
	pool := cached.DeepCopy()
	delete(pool.Annotations, AnnotationPredecessors)
	if text != nil {
		metav1.SetMetaDataAnnotation(&pool.ObjectMeta, AnnotationPredecessors, string(text))
	}
	if err := kube.Patch(ctx, pool, client.MergeFrom(cached)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("recording the predecessors of NodePool %s, %w", pool.Name, err)
	}
	return nil
}
