package bill

import (
	"context"
	"fmt"
	"hash/fnv"
	"slices"

	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// fingerprint hashes the inputs of a saving, regardless of their order. It leaves out what changes in an idle cluster,
// such as heartbeats and the stock of GPU plans that the NodePool does not use.
func (p *runningPool) fingerprint(ctx context.Context, cloud cloudprovider.CloudProvider) uint64 {
	var sum uint64
	add := func(text string) {
		hash := fnv.New64a()
		_, _ = hash.Write([]byte(text))
		sum += hash.Sum64()
	}
	add(fmt.Sprintln(p.UID, p.Generation, p.StatusConditions().Root().IsTrue(), p.class.UID, p.class.Generation))
	plans := map[string]bool{}
	for _, c := range slices.Concat(p.movable, p.staying) {
		add(fmt.Sprintln(c.providerID, c.stays, c.Cost, c.Pods))
		plans[c.Plan] = true
		for _, pod := range c.pods {
			add(fmt.Sprintln(c.providerID, pod.UID, pod.Generation))
		}
	}
	// An error needs no handling: the list is then empty, which also changes the fingerprint.
	types, _ := cloud.GetInstanceTypes(ctx, p.NodePool)
	for _, instanceType := range types {
		if gpus := instanceType.Capacity[v1alpha1.ResourceNVIDIAGPU]; gpus.IsZero() || plans[instanceType.Name] {
			for _, offering := range instanceType.Offerings.Available() {
				add(fmt.Sprintln(instanceType.Name, offering.Zone(), offering.Price))
			}
		}
	}
	return sum
}
