package kubelet_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap/kubelet"
)

var _ = Describe("Kubelet settings", func() {
	DescribeTable("reserve by the plan's size", func(spec v1alpha1.Kubelet, cores, memoryMiB int, cpu, memory string, pods int) {
		config := kubelet.Resolve(spec, cores, memoryMiB)
		Expect(config.KubeReserved).To(Equal(v1alpha1.Reservation{"cpu": v1alpha1.Quantity(cpu), "memory": v1alpha1.Quantity(memory), "ephemeral-storage": "1Gi"}))
		Expect(config.MaxPods).To(BeEquivalentTo(pods))
	},
		Entry("1 GB", v1alpha1.Kubelet{}, 1, 1024, "60m", "256Mi", 110),
		Entry("2 GB", v1alpha1.Kubelet{}, 2, 2048, "70m", "512Mi", 110),
		Entry("64 GB, where the pods decide", v1alpha1.Kubelet{}, 8, 65536, "90m", "1465Mi", 110),
		Entry("with podsPerCore", v1alpha1.Kubelet{PodsPerCore: 5}, 4, 8192, "80m", "475Mi", 20),
		Entry("with a podsPerCore that would overflow", v1alpha1.Kubelet{PodsPerCore: 1 << 30}, 4, 8192, "80m", "1465Mi", 110),
		Entry("with one key overridden", v1alpha1.Kubelet{KubeReserved: v1alpha1.Reservation{"cpu": "1"}}, 2, 2048, "1", "512Mi", 110),
	)

	It("count reservations and hard thresholds, and a soft one only for a kubelet that we do not configure", func() {
		config := kubelet.Resolve(v1alpha1.Kubelet{
			SystemReserved: v1alpha1.Reservation{"memory": "100Mi", "pid": "1000"},
			EvictionHard:   v1alpha1.Thresholds{"nodefs.available": "25%"}, EvictionSoft: v1alpha1.Thresholds{"memory.available": "300Mi"},
		}, 2, 2048)
		capacity := corev1.ResourceList{"memory": resource.MustParse("2Gi"), "ephemeral-storage": resource.MustParse("40Gi")}
		total := config.Overhead(capacity).Total()
		Expect(total).To(HaveLen(3))
		Expect(total.Memory().String()).To(Equal("712Mi"))
		Expect(total.StorageEphemeral().String()).To(Equal("11Gi"))
		total = config.CautiousOverhead(capacity).Total()
		Expect(total.Memory().String()).To(Equal("912Mi"))
	})

	DescribeTable("that were stored without validation name their field, and do not panic", func(spec v1alpha1.Kubelet, field string) {
		Expect(kubelet.Validate(spec)).To(MatchError(HavePrefix("spec.kubelet." + field)))
		config := kubelet.Resolve(spec, 1, 1024)
		Expect(config.CautiousOverhead(corev1.ResourceList{})).NotTo(BeNil())
	},
		Entry("1GB", v1alpha1.Kubelet{KubeReserved: v1alpha1.Reservation{"memory": "1GB"}}, "kubeReserved[memory]"),
		Entry("a huge exponent", v1alpha1.Kubelet{SystemReserved: v1alpha1.Reservation{"cpu": "1e999999999"}}, "systemReserved[cpu]"),
		Entry("NaN", v1alpha1.Kubelet{EvictionHard: v1alpha1.Thresholds{"memory.available": "NaN%"}}, "evictionHard[memory.available]"),
		Entry("a name for an address", v1alpha1.Kubelet{ClusterDNS: []string{"dns"}}, "clusterDNS[0]"),
	)
})
