package main

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
)

// openings times each Node from when it is first Ready until its last pod is bound. The objects' own timestamps are whole seconds,
// so it notes when a watch shows each change.
type openings struct {
	mu    sync.Mutex
	bound map[types.UID]bool
	// ready and lastBound are by the Node's name.
	ready, lastBound map[string]time.Time
}

// watchOpenings watches until ctx ends.
func (r rig) watchOpenings(ctx context.Context) (*openings, error) {
	o := &openings{bound: map[types.UID]bool{}, ready: map[string]time.Time{}, lastBound: map[string]time.Time{}}
	handler := cache.ResourceEventHandlerFuncs{AddFunc: o.note, UpdateFunc: func(_, object any) { o.note(object) }}
	factory := informers.NewSharedInformerFactory(r.Clientset, 0)
	_, nodesErr := factory.Core().V1().Nodes().Informer().AddEventHandler(handler)
	_, podsErr := factory.Core().V1().Pods().Informer().AddEventHandler(handler)
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	return o, errors.Join(nodesErr, podsErr)
}

func (o *openings) note(object any) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch object := object.(type) {
	case *corev1.Node:
		if o.ready[object.Name].IsZero() && nodeutils.GetCondition(object, corev1.NodeReady).Status == corev1.ConditionTrue {
			o.ready[object.Name] = time.Now()
		}
	case *corev1.Pod:
		if object.Spec.NodeName != "" && !o.bound[object.UID] {
			o.bound[object.UID], o.lastBound[object.Spec.NodeName] = true, time.Now()
		}
	}
}

// waits has one entry for each Ready Node that has a pod.
func (o *openings) waits() []time.Duration {
	o.mu.Lock()
	defer o.mu.Unlock()
	var waits []time.Duration
	for name, ready := range o.ready {
		if bound, ok := o.lastBound[name]; ok {
			waits = append(waits, max(bound.Sub(ready), 0))
		}
	}
	return waits
}
