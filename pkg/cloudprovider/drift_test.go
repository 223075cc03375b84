package cloudprovider_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("GetDriftStatus", func() {
	var r *rig.Rig
	var class *v1alpha1.UpCloudNodeClass
	var claim *karpv1.NodeClaim
	var network string
	BeforeEach(func() {
		r = rig.New(simulator.Config{})
		network = r.Simulator.AddNetwork(simulator.Network{Name: "nodes", Zone: "fi-hel1"})
		class = r.Class(spec{
			Storage: v1alpha1.Storage{TemplateSelectorTerms: []v1alpha1.TemplateSelectorTerm{{UUID: simulator.UbuntuTemplate}}},
			Network: v1alpha1.Network{Interfaces: []v1alpha1.Interface{
				{Type: "private", NetworkSelectorTerms: []v1alpha1.NetworkSelectorTerm{{Name: "nodes"}}}, {Type: "public"},
			}},
		})
		claim = r.Claim(class)
		r.Launch(claim)
	})

	DescribeTable("answers from memory", func(ctx SpecContext, change func(*spec), reason string) {
		r.Clock.Step(time.Hour)
		r.Edit(class, change)
		r.Simulator.ResetCalls()
		Expect(r.DriftReason(ctx, claim)).To(BeEquivalentTo(reason))
		Expect(r.Simulator.Calls()).To(BeEmpty())
	},
		Entry("a zone is added", func(s *spec) { s.Zones = []string{"fi-hel2", "fi-hel1"} }, ""),
		Entry("a zone that does not exist is added", func(s *spec) { s.Zones = []string{"fi-hel1", "typo"} }, ""),
		Entry("its zone is removed", func(s *spec) { s.Zones = []string{"fi-hel2"} }, "ZoneDrift"),
		Entry("the user data changes", func(s *spec) { s.UserData = "#!/bin/sh\n" }, "NodeClassDrift"),
		Entry("another selector picks the same template", func(s *spec) {
			s.Storage.TemplateSelectorTerms = []v1alpha1.TemplateSelectorTerm{{Title: "Ubuntu Server 24.04 LTS (Noble Numbat)"}}
		}, ""),
		Entry("the selector picks another template", func(s *spec) { s.Storage.TemplateSelectorTerms[0].UUID = simulator.DebianTemplate }, "TemplateDrift"),
		Entry("the selector picks nothing", func(s *spec) { s.Storage.TemplateSelectorTerms[0].UUID = "none" }, ""),
		Entry("the network is gone", func(*spec) { r.Simulator.RemoveNetwork(network) }, ""),
		Entry("another network has the name", func(*spec) {
			r.Simulator.RemoveNetwork(network)
			r.Simulator.AddNetwork(simulator.Network{Name: "nodes", Zone: "fi-hel1"})
		}, "NetworkDrift"),
		Entry("lookups fail", func(*spec) { r.Simulator.Forbid("GET", "") }, ""),
	)

	DescribeTable("compares Kubernetes versions", func(ctx SpecContext, then, now, pin string, drifted bool) {
		class.Spec.Bootstrap = &v1alpha1.Bootstrap{K3s: &v1alpha1.AgentBootstrap{Version: pin}}
		Expect(r.Kube.Update(ctx, class)).To(Succeed())
		class.Status.KubernetesVersion = now
		Expect(r.Kube.Status().Update(ctx, class)).To(Succeed())
		delete(claim.Annotations, v1alpha1.AnnotationLaunchedWith)
		claim.Annotations[v1alpha1.AnnotationHash], claim.Annotations[v1alpha1.AnnotationKubernetesVersion] = class.Hash(), then
		Expect(r.DriftReason(ctx, claim)).To(BeEquivalentTo(lo.Ternary(drifted, v1alpha1.DriftKubernetesVersion, "")))
	},
		Entry("after an upgrade", "v1.34.9", "v1.34.10", "", true),
		Entry("after a new k3s release", "v1.34.3+k3s9", "v1.34.3+k3s10", "", true),
		Entry("when an API server that is not upgraded yet answers", "v1.35.0", "v1.34.3", "", false),
		Entry("when the version is unknown", "v1.34.3", "", "", false),
		Entry("when pinned where it is", "v1.34.3", "v1.34.3", "v1.34.3", false),
		Entry("when pinned lower", "v1.35.0", "v1.34.3", "v1.34.3", true),
	)
})
