package packing_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("Near a limit on the number of servers", func() {
	const wave = "cpu: 800m, memory: 1Gi"
	addresses := simulator.Config{Quotas: simulator.RealQuotas()}
	// twoOrLarge makes two-core servers the best value, so that a pool gets many of them.
	twoOrLarge := "{key: node.kubernetes.io/instance-type, operator: In, values: [STARTER-2xCPU-4GB, " +
		"CLOUDNATIVE-6xCPU-16GB, CLOUDNATIVE-8xCPU-16GB, CLOUDNATIVE-12xCPU-24GB, " +
		"CLOUDNATIVE-16xCPU-32GB, CLOUDNATIVE-20xCPU-64GB, CLOUDNATIVE-32xCPU-128GB]}"

	// grow buys for 30 pods and then for each wave of 2, on servers that are still booting. It returns each server's cores.
	grow := func(w *world, waves int, spec string) []int64 {
		GinkgoHelper()
		var pods []*corev1.Pod
		var sizes []int64
		for i := range waves + 1 {
			pods = append(pods, w.pods(fmt.Sprint("wave-", i), lo.Ternary(i == 0, 30, 2), wave, spec)...)
			chosen := w.plan(pods).Chosen
			Expect(chosen.PodErrors).To(BeEmpty())
			for _, claim := range chosen.NewNodeClaims {
				w.launch(fmt.Sprint("server-", len(sizes)), claim)
				sizes = append(sizes, first(claim).Capacity.Cpu().Value())
			}
		}
		return sizes
	}
	uks := func(w *world) {
		class := &v1alpha1.UpCloudNodeClass{}
		Expect(w.Kube.Get(w.ctx, client.ObjectKey{Name: "default"}, class)).To(Succeed())
		class.Status.UKS = &v1alpha1.UKSStatus{Zone: "fi-hel1", NodeLimit: 20}
		Expect(w.Kube.Update(w.ctx, class)).To(Succeed())
	}

	DescribeTable("later pods get larger servers", func(config simulator.Config, spec string, change func(*world)) {
		w := newSpecWorld(config, pool{requirements: twoOrLarge, spec: spec})
		change(w)
		sizes := grow(w, 7, "")
		Expect(sizes[:15]).To(HaveEach(BeEquivalentTo(2)))
		Expect(sizes[15:]).To(And(HaveLen(2), HaveEach(BeNumerically("~", 9, 3))))
	},
		Entry("for the account's addresses", addresses, "", func(*world) {}),
		Entry("for the limit on nodes", simulator.Config{}, "", func(w *world) { w.NodeLimit = 20 }),
		Entry("for the limit of the UKS plan", simulator.Config{}, "", uks),
		Entry("for the NodePool's limit", simulator.Config{}, "limits: {nodes: 20}", func(*world) {}),
	)

	DescribeTable("they get the smallest", func(config simulator.Config, class string, change func(*world)) {
		w := newSpecWorld(config, pool{requirements: twoOrLarge, class: class})
		change(w)
		Expect(grow(w, 2, "")).To(And(HaveLen(17), HaveEach(BeEquivalentTo(2))))
	},
		Entry("far from any", simulator.Config{}, "", func(*world) {}),
		Entry("if a higher limit on nodes is set than the UKS plan's", simulator.Config{}, "", func(w *world) {
			uks(w)
			w.NodeLimit = 100
		}),
		Entry("if they need no address", addresses, "network: {interfaces: [{type: utility}]}", func(*world) {}),
	)

	It("the cores run out before the addresses do", func() {
		sizes := grow(newSpecWorld(addresses, pool{requirements: twoOrLarge}), 30, "")
		Expect(len(sizes)).To(BeNumerically("<=", 20))
		Expect(lo.Sum(sizes)).To(BeNumerically("<=", 100))
	})

	It("pods that cannot share a node get no spare room", func() {
		w := newSpecWorld(addresses, pool{requirements: twoOrLarge})
		pods := w.pods("apart", 17, "cpu: 1500m", apartFrom("apart"))
		w.run(w.plan(pods[:16]).Chosen.NewNodeClaims)
		Expect(plans(w.plan(pods[16:]).Chosen)).To(Equal(map[string]int{"STARTER-2xCPU-4GB": 1}))
	})
})
