package instance

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

var _ = It("A server whose launch went unrecorded is taken to be closed only if its label says so", func() {
	class := &v1alpha1.UpCloudNodeClass{Spec: v1alpha1.UpCloudNodeClassSpec{Bootstrap: &v1alpha1.Bootstrap{Kubeadm: &v1alpha1.KubeadmBootstrap{}}}}
	class.Status.NodePortsBypassFilter = true
	expect := func(launched, recovered Origin, confirmed bool) {
		GinkgoHelper()
		origin, ok := originOfServer(class, &upcloud.Server{Labels: upcloud.Labels{v1alpha1.ServerLabelConfig: v1alpha1.Digest(launched)}})
		Expect(origin).To(Equal(recovered))
		Expect(ok).To(Equal(confirmed))
	}
	open := Origin{Hash: class.Hash()}
	closed := Origin{Hash: class.Hash(), Firewall: true, Filter: &v1alpha1.NodeFilter{Closed: true, BehindRules: true}}
	expect(closed, closed, true)
	expect(open, open, true)
	expect(Origin{Hash: "another"}, open, false)
})
