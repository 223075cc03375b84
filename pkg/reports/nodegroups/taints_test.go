package nodegroups_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

var _ = DescribeTable("A taint that an agent removes becomes a startup taint", func(key string) {
	c := convert(source{}, group{NodeGroup: given{Taints: []upcloud.Taint{{Key: key, Effect: "NoSchedule"}, {Key: "example.com/startup-taint", Effect: "NoSchedule"}}}})
	Expect(c.Pool.Spec.Template.Spec.StartupTaints).To(Equal([]corev1.Taint{{Key: key, Effect: "NoSchedule"}}))
	Expect(c.Pool.Spec.Template.Spec.Taints).To(ConsistOf(HaveField("Key", "example.com/startup-taint")))
},
	Entry(nil, "startup-taint.cluster-autoscaler.kubernetes.io/driver"), Entry(nil, "ignore-taint.cluster-autoscaler.kubernetes.io/driver"),
	Entry(nil, "status-taint.cluster-autoscaler.kubernetes.io/driver"), Entry(nil, "readiness.k8s.io/network"),
)
