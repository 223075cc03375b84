package why_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

var _ = DescribeTable("A DaemonSet's pod on a full node", func(cpu, budget, answer string) {
	owner := func(kind string) []metav1.OwnerReference {
		return []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: "agent", Controller: new(true)}}
	}
	s := newScene()
	s.allow(small, large)
	s.pool.Spec.Disruption.Budgets = []karpv1.Budget{{Nodes: budget}}
	node, _ := s.node(small)
	s.running("web", node, requesting("cpu: 1500m")).OwnerReferences = owner("ReplicaSet")
	s.daemon(requesting("cpu: " + cpu))
	pod := s.pod("agent", requesting("cpu: "+cpu)+", affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "+
		"{nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: ["+node.Name+"]}]}]}}}")
	pod.OwnerReferences = owner("DaemonSet")
	Expect(told(s.whyPod(pod).Reason)).To(MatchRegexp("^DaemonSetPod: " + answer))
},
	Entry("is told which pod leaves", "1", "1", "to make room for it, shop/web must leave"),
	Entry("is told that the node is too small", "3", "1", "node .* is too small"),
	Entry("is told what is in the way", "1", "0", "no room can be made .* budgets of NodePool default allow nothing .* => wait for"),
)
