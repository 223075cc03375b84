package timetable

import (
	"context"
	"slices"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// AwakeOnly returns a client that lists no NodePool while it is asleep, so that core's scheduler buys nothing there.
func AwakeOnly(kube client.Client, clk clock.PassiveClock) client.Client {
	return awakeOnly{Client: kube, clock: clk}
}

type awakeOnly struct {
	client.Client
	clock clock.PassiveClock
}

func (c awakeOnly) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	err := c.Client.List(ctx, list, options...)
	if pools, isPools := list.(*karpv1.NodePoolList); isPools {
		pools.Items = slices.DeleteFunc(pools.Items, func(pool karpv1.NodePool) bool { return Of(&pool).Asleep(c.clock.Now()) })
	}
	return err
}
