package cloudprovider

import (
	"context"
	"maps"
	"strconv"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// describeSize gives a claim its server's price and capacity, and counts the server against the caps on spend.
func (c *CloudProvider) describeSize(ctx context.Context, claim *karpv1.NodeClaim, request *instance.Request, server *upcloud.Server) {
	quote, known := c.config.InstanceTypes.Quote(request.Class, server.Plan, server.Zone, request.StorageBytes(server.Plan))
	var price pricing.Price
	if known {
		// A server that is adopted or recovered may differ from what its class would launch now.
		node := quote.Shape.WithSize(server.Size)
		price, _ = c.config.InstanceTypes.PriceOf(node)
		claim.Annotations[v1alpha1.AnnotationBilling] = c.config.InstanceTypes.Billing(node).String()
	}
	if price.Hourly > 0 {
		claim.Annotations[v1alpha1.AnnotationHourlyPrice] = strconv.FormatFloat(price.Hourly, 'f', 4, 64)
	}
	maps.Copy(claim.Annotations, c.config.Ledger.Launched(ctx, request.Claim, price.Hourly).Annotations())
	if instanceType, ok := lo.Find(request.Types, func(t *cloudprovider.InstanceType) bool { return t.Name == server.Plan }); ok {
		nonZero := func(_ corev1.ResourceName, quantity resource.Quantity) bool { return !quantity.IsZero() }
		claim.Status.Capacity = lo.PickBy(instanceType.Capacity, nonZero)
		claim.Status.Allocatable = lo.PickBy(instanceType.Allocatable(), nonZero)
		if known && request.Class.Spec.Storage.MaxSize > 0 {
			c.describeDisk(claim, request.Class, &quote)
		}
	}
}

// describeDisk replaces the instance type's ephemeral storage, which is that of the largest disk allowed, with the server's.
func (c *CloudProvider) describeDisk(claim *karpv1.NodeClaim, class *v1alpha1.UpCloudNodeClass, quote *instancetype.Quote) {
	capacity, allocatable := c.config.InstanceTypes.LearnedStorage(class, &quote.Shape)
	claim.Status.Capacity[corev1.ResourceEphemeralStorage] = capacity
	claim.Status.Allocatable[corev1.ResourceEphemeralStorage] = allocatable
	if quote.GrowthGB > 0 {
		claim.Annotations[v1alpha1.AnnotationRootDiskSize] = strconv.Itoa(quote.Shape.DiskGB)
	}
}
