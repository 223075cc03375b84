package bill

import (
	"context"
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// fingerprint hashes the inputs of a saving, regardless of their order. It leaves out what changes in an idle cluster,
// such as heartbeats and the stock of GPU plans that the NodePool does not use.
func (j *job) fingerprint(ctx context.Context) uint64 {
	var sum uint64
	add := func(text string) {
		hash := fnv.New64a()
		_, _ = hash.Write([]byte(text))
		sum += hash.Sum64()
	}
	add(fmt.Sprintln(j.pool.UID, j.pool.Generation, j.pool.StatusConditions().Root().IsTrue(), j.class.UID, j.class.Generation))
	plans := map[string]bool{}
	for _, c := range slices.Concat(j.movable, j.staying) {
		add(fmt.Sprintln(c.providerID, c.stays, c.Cost, c.Pods))
		plans[c.Plan] = true
		for _, pod := range c.pods {
			add(fmt.Sprintln(c.providerID, pod.UID, pod.Generation))
		}
	}
	// An error needs no handling: the list is then empty, which also changes the fingerprint.
	types, _ := j.planner.Cloud.GetInstanceTypes(ctx, j.pool)
	for _, instanceType := range types {
		if gpus := instanceType.Capacity[v1alpha1.ResourceNVIDIAGPU]; gpus.IsZero() || plans[instanceType.Name] {
			for _, offering := range instanceType.Offerings.Available() {
				add(fmt.Sprintln(instanceType.Name, offering.Zone(), offering.Price))
			}
		}
	}
	return sum
}
