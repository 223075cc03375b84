package capacity

import (
	"context"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// Restore gives a learner all that a controller has kept among the given ConfigMaps.
func Restore(ctx context.Context, configMaps corev1client.ConfigMapInterface, learner Learner) error {
	c := NewController(nil, configMaps, learner)
	err := c.store.load(ctx, &c.history, c.clock.Now())
	c.publish()
	return err
}
