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

// Deleting must be called before a NodeClaim's server is deleted. It saves the allowance while the NodeClaim still exists.
func (l *Ledger) Deleting(ctx context.Context, kube client.Writer, claim *karpv1.NodeClaim) error {
	l.mu.Lock()
	delete(l.launches, claim.UID)
	known := l.deleted[claim.Name] != nil
	l.mu.Unlock()
	if known {
		return nil
	}
	return l.Save(ctx, kube)
}

// Save writes on each NodePool its servers that await a replacement, for the next leader.
func (l *Ledger) Save(ctx context.Context, kube client.Writer) error {
	l.saving.Lock()
	defer l.saving.Unlock()
	l.mu.Lock()
	s, err := l.read(ctx, "")
	byPool := map[string]map[string]predecessor{}
	for _, name := range slices.Sorted(maps.Keys(l.deleted)) {
		if p := l.deleted[name]; p.awaitsReplacement() && len(byPool[p.pool]) < mostStored {
			if byPool[p.pool] == nil {
				byPool[p.pool] = map[string]predecessor{}
			}
			byPool[p.pool][name] = *p
		}
	}
	l.mu.Unlock()
	if err != nil {
		return err
	}
	var errs []error
	for name, pool := range s.pools {
		errs = append(errs, store(ctx, kube, pool, byPool[name]))
	}
	return errors.Join(errs...)
}

// restore loads the predecessors that an earlier leader saved. Each NodePool is read only once, because after that the
// ledger is newer than its annotation.
func (l *Ledger) restore(pools map[string]*karpv1.NodePool) {
	for name, pool := range pools {
		if l.restored.Has(pool.UID) {
			continue
		}
		l.restored.Insert(pool.UID)
		var stored map[string]predecessor
		if json.Unmarshal([]byte(pool.Annotations[AnnotationPredecessors]), &stored) != nil {
			continue
		}
		for claim, p := range stored {
			p.pool = name
			l.deleted[claim] = &p
		}
	}
}

func store(ctx context.Context, kube client.Writer, cached *karpv1.NodePool, predecessors map[string]predecessor) error {
	var text []byte
	if len(predecessors) > 0 {
		var err error
		if text, err = json.Marshal(predecessors); err != nil {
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
