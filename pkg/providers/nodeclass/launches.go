package nodeclass

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// lastingTrouble is how long every call must have failed for that to be worth a condition.
const lastingTrouble = 20 * time.Second

// checkBlocks makes the class unready while none of its servers can be launched. Unavailable offerings alone would not
// do: a static NodePool makes claims without looking at them.
func (r *resolution) checkBlocks() {
	if block, found := lo.Find(r.InstanceTypes.Availability.ClassBlocks(r.class), makesUnready); found {
		r.invalid(string(block.Kind), "%s", block.Message())
	}
}

// makesUnready is true for a block that stops all of a NodeClass's launches, unless the cause is temporary, such as an
// outage, and so says nothing about the NodeClass.
func makesUnready(block availability.Block) bool {
	return block.StopsClass() && !block.Kind.Temporary()
}

func (c *Resolver) launchProblem(class *v1alpha1.UpCloudNodeClass) problem {
	blocks := c.InstanceTypes.Availability.ClassBlocks(class)
	failure, lasted := c.Client.Trouble()
	apiFailing := failure != nil && (lasted >= lastingTrouble || failure.Kind == upcloud.KindUnauthorized)
	quota, quotaSpent := c.InstanceTypes.SpentQuota(class)
	switch {
	case apiFailing && !slices.ContainsFunc(blocks, makesUnready):
		// The text stays the same from call to call, so that the status is not rewritten each time.
		message := fmt.Sprintf("every call to UpCloud is failing (%s); %s", failure.Summary(), failure.Kind.Advice())
		return problem{string(failure.Kind), message}
	case len(blocks) > 1:
		blocks[0].Cause += " (" + otherBlocks(blocks) + ")"
		fallthrough
	case len(blocks) == 1:
		return problem{string(blocks[0].Kind), blocks[0].Message()}
	case quotaSpent:
		cause := fmt.Sprintf("the account's quota of %s has no room for another server", quota.Noun())
		return problem{string(upcloud.KindQuota), c.InstanceTypes.Quota.Account().Cause(cause) + "; " + upcloud.KindQuota.Advice()}
	default:
		return problem{}
	}
}

// otherBlocks counts those after the first by kind, as it may be one of them that keeps a pod waiting.
func otherBlocks(blocks []availability.Block) string {
	kinds := lo.PartitionBy(blocks[1:], func(block availability.Block) upcloud.Kind { return block.Kind })
	return strings.Join(lo.Map(kinds, func(same []availability.Block, _ int) string {
		if same[0].Kind == blocks[0].Kind {
			return fmt.Sprintf("and %d more like it", len(same))
		}
		return fmt.Sprintf("and %d for %s, such as %s", len(same), same[0].Kind, same[0].Describe())
	}), ", ")
}
