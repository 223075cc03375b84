package cloudprovider

import (
	"context"
	"maps"
	"strconv"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/sizelimit"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// describe counts the server against the caps on spend, and returns what core copies to the NodeClaim.
func (c *CloudProvider) describe(ctx context.Context, request *instance.Request, launched *instance.Launched) *karpv1.NodeClaim {
	server := &launched.Server
	origin := launched.Origin
	claim := c.toNodeClaim(server)
	claim.Status.ImageID = origin.Template
	claim.Annotations = lo.OmitByValues(lo.Assign(origin.Annotations(), map[string]string{
		v1alpha1.AnnotationRootDisk:     launched.RootDisk,
		v1alpha1.AnnotationServerLabels: sizelimit.LabelRecord(instance.UserLabels(request.Class)),
		v1alpha1.AnnotationCurrency:     c.config.InstanceTypes.Currency(),

		v1alpha1.AnnotationAwaitsInitialization: "true",
	}), []string{""})
	if !server.Created.IsZero() {
		claim.Annotations[v1alpha1.AnnotationServerCreated] = server.Created.UTC().Format(time.RFC3339)
	}
	// The server of a recovered launch may be from an earlier version of the class.
	if origin.Hash == request.Class.Hash() {
		populated := request.Claim.DeepCopy()
		populated.Labels = lo.Assign(claim.Labels, populated.Labels)
		if record := c.driftNode(request.Class, populated).Record(); record != nil {
			claim.Annotations[v1alpha1.AnnotationLaunchedWith] = record.String()
		}
	}
	c.describeSize(ctx, claim, request, server)
	return claim
}

// describeSize gives a NodeClaim its server's price and capacity, and counts the server against the caps on spend.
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
