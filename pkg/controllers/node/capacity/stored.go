package capacity

import (
	"context"
	"time"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/learned"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
)

// Stored returns the memory that a controller has learned and kept among the given ConfigMaps.
func Stored(ctx context.Context, configMaps corev1client.ConfigMapInterface) (instancetype.LearnedMemory, error) {
	s, history, now := store{configMaps: configMaps}, learned.History{}, time.Now()
	if err := s.load(ctx, &history, now); err != nil {
		return nil, err
	}
	return history.Memory(now), nil
}

// Restore gives a learner all that a controller has kept among the given ConfigMaps.
func Restore(ctx context.Context, configMaps corev1client.ConfigMapInterface, learner Learner) error {
	c := NewController(nil, configMaps, learner)
	err := c.store.load(ctx, &c.history, c.clock.Now())
	c.publish()
	return err
}
