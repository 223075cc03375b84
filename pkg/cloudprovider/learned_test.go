package cloudprovider_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	corecloudprovider "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype/learned"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("Learned capacity", func() {
	It("shares a plan's memory between classes, but neither a reservation nor a disk", func(ctx context.Context) {
		const seen, sameSize = "STARTER-2xCPU-4GB", "PREMIUM-2xCPU-4GB"
		r := rig.New(simulator.Config{})
		greedy := r.Class(v1alpha1.UpCloudNodeClassSpec{Storage: v1alpha1.Storage{Size: 200}})
		other := r.Class(v1alpha1.UpCloudNodeClassSpec{Storage: v1alpha1.Storage{Size: 60}})
		typeOf := func(class *v1alpha1.UpCloudNodeClass, plan string) *corecloudprovider.InstanceType {
			types, err := r.Cloud.GetInstanceTypes(ctx, r.Pool(class))
			Expect(err).NotTo(HaveOccurred())
			return lo.KeyBy(types, func(t *corecloudprovider.InstanceType) string { return t.Name })[plan]
		}
		mib := func(list corev1.ResourceList) int64 { return list.Memory().Value() >> 20 }
		declared := mib(typeOf(other, seen).Overhead.Total())
		key := learned.Key{Plan: seen, Template: simulator.UbuntuTemplate, Configuration: learned.Configuration(greedy.Hash(), "")}
		r.InstanceTypes.SetLearnedMemory(instancetype.LearnedMemory{key.MemoryKey(): 3500 << 20, key.ReservedKey(): 2000 << 20})
		for _, plan := range []string{seen, sameSize} {
			Expect(mib(typeOf(greedy, plan).Allocatable())).To(BeEquivalentTo(1500))
			Expect(mib(typeOf(other, plan).Allocatable())).To(Equal(3500 - declared))
		}
		Expect(mib(typeOf(other, "STARTER-2xCPU-8GB").Capacity)).To(BeNumerically(">", 7000))
		Expect(typeOf(greedy, seen).Capacity.StorageEphemeral().String()).To(Equal("196G"))
		Expect(typeOf(other, seen).Capacity.StorageEphemeral().String()).To(Equal("56G"))
	})
})
