package cloudprovider_test

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/cloudprovider"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// cachedClass copies a class for each read, as the manager's cache does. The fake client would time JSON instead.
type cachedClass struct {
	client.Client
	class *v1alpha1.UpCloudNodeClass
}

func (c cachedClass) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	c.class.DeepCopyInto(into.(*v1alpha1.UpCloudNodeClass))
	return nil
}

func BenchmarkGetInstanceTypes(b *testing.B) {
	g, ctx := NewWithT(b), b.Context()
	sim := simulator.New(simulator.Config{Profile: simulator.Synthetic})
	g.Expect(sim.Start()).To(Succeed())
	defer sim.Close()
	api, err := upcloud.NewClient(upcloud.Config{Credentials: upcloud.Credentials{Token: sim.Token()}, BaseURL: sim.URL()})
	g.Expect(err).NotTo(HaveOccurred())
	prices := pricing.NewProvider(api)
	catalogue := instancetype.NewProvider(instancetype.Config{Client: api, Pricing: prices, Clock: clock.RealClock{}})
	g.Expect(prices.Refresh(ctx)).To(Succeed())
	g.Expect(catalogue.RefreshPlans(ctx, nil)).To(Succeed())

	class := &v1alpha1.UpCloudNodeClass{}
	class.ResourceVersion = "1"
	class.StatusConditions()
	for _, zone := range sim.Zones() {
		class.Spec.Zones = append(class.Spec.Zones, zone.ID)
		class.Status.Zones = append(class.Status.Zones, v1alpha1.ZoneStatus{ID: zone.ID, Template: &v1alpha1.Template{UUID: simulator.UbuntuTemplate}})
	}
	pool := &karpv1.NodePool{}
	pool.Spec.Template.Spec = karpv1.NodeClaimTemplateSpec{
		NodeClassRef: &karpv1.NodeClassReference{Group: v1alpha1.Group, Kind: v1alpha1.Kind},
		Requirements: []karpv1.NodeSelectorRequirementWithMinValues{
			rig.In(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeOnDemand), rig.In(v1alpha1.LabelInstanceFamily, "starter", "premium"),
		},
	}
	cloud := cloudprovider.New(cloudprovider.Config{Kube: cachedClass{class: class}, InstanceTypes: catalogue})
	g.Expect(cloud.GetInstanceTypes(ctx, pool)).To(And(HaveLen(174), HaveEach(HaveField("Offerings", HaveLen(15)))))

	b.ReportAllocs()
	for b.Loop() {
		if _, err := cloud.GetInstanceTypes(ctx, pool); err != nil {
			b.Fatal(err)
		}
	}
}
