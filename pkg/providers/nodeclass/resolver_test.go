package nodeclass_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

type spec = v1alpha1.UpCloudNodeClassSpec

var _ = Describe("NodeClass status", func() {
	var r *rig.Rig
	BeforeEach(func() { r = rig.New(simulator.Config{}) })
	ready := func(class *v1alpha1.UpCloudNodeClass) bool { return class.StatusConditions().Root().IsTrue() }
	private := func(terms ...v1alpha1.NetworkSelectorTerm) v1alpha1.Network {
		return v1alpha1.Network{Interfaces: []v1alpha1.Interface{{Type: "private", NetworkSelectorTerms: terms}}}
	}

	It("resolves the default zone and the template", func() {
		class := r.Class(spec{})
		Expect(ready(class)).To(BeTrue())
		Expect(class.Status.Zones).To(HaveExactElements(And(HaveField("ID", "fi-hel1"), HaveField("Description", "Helsinki #1"))))
		Expect(class.Status.StorageTemplate).To(HaveField("Title", "Ubuntu Server 24.04 LTS (Noble Numbat)"))
	})

	DescribeTable("says what is wrong", func(build func() spec, condition, reason, message string) {
		class := r.Class(build())
		Expect(class.StatusConditions().Root().IsFalse()).To(BeTrue())
		Expect(class.StatusConditions().Get(condition)).To(And(HaveField("Reason", reason), HaveField("Message", MatchRegexp(message))))
	},
		Entry("an unknown zone", func() spec { return spec{Zones: []string{"fi-hel1", "fi-hel9"}} }, "ZonesReady", "ZonesNotFound", "fi-hel9.*choose from.*fi-hel2"),
		Entry("an unknown template", func() spec { return spec{Storage: v1alpha1.Storage{Template: "ubuntu"}} },
			"StorageTemplateReady", "StorageTemplateNotFound", "spec.storage.template"),
		Entry("a disk for a template", func() spec {
			return spec{Storage: v1alpha1.Storage{Template: r.Simulator.AddVolume("fi-hel1", "data", 10)}}
		},
			"StorageTemplateReady", "StorageNotATemplate", "data"),
		Entry("a template of another zone", func() spec {
			return spec{Storage: v1alpha1.Storage{Template: r.Simulator.AddTemplate("de-fra1", "golden", nil)}}
		},
			"StorageTemplateReady", "StorageTemplateNotFound", "fi-hel1: .*one zone"),
		Entry("two matching templates", func() spec {
			labels := map[string]string{"role": "node"}
			r.Simulator.AddTemplate("fi-hel1", "old", labels)
			r.Simulator.AddTemplate("fi-hel1", "new", labels)
			return spec{Storage: v1alpha1.Storage{TemplateSelectorTerms: []v1alpha1.TemplateSelectorTerm{{Labels: labels}}}}
		}, "StorageTemplateReady", "StorageTemplateAmbiguous", `"new" \(01.*"old" \(01`),
		Entry("a disk smaller than its template", func() spec {
			return spec{Storage: v1alpha1.Storage{Size: 10, Template: r.Simulator.SeedDisk(simulator.Disk{Type: simulator.DiskTemplate, SizeGB: 25})}}
		}, "ValidationSucceeded", "StorageValidationFailed", "needs 25"),
		Entry("a tier that a private template cannot have", func() spec {
			return spec{Storage: v1alpha1.Storage{Tier: "standard", Template: r.Simulator.AddTemplate("fi-hel1", "golden", nil)}}
		}, "ValidationSucceeded", "StorageValidationFailed", "must be maxiops"),
		Entry("no matching network", func() spec { return spec{Network: private(v1alpha1.NetworkSelectorTerm{Name: "nodes"})} },
			"ValidationSucceeded", "NetworkValidationFailed", `interfaces\[0\] matches no`),
		Entry("two matching networks", func() spec {
			r.Simulator.AddNetwork(simulator.Network{Name: "a", Zone: "fi-hel1"})
			r.Simulator.AddNetwork(simulator.Network{Name: "b", Zone: "fi-hel1"})
			return spec{Network: private(v1alpha1.NetworkSelectorTerm{Name: "a"}, v1alpha1.NetworkSelectorTerm{Name: "b"})}
		}, "ValidationSucceeded", "NetworkValidationFailed", `"a" \(03.*"b" \(03`),
		Entry("only a public interface", func() spec {
			return spec{Network: v1alpha1.Network{Interfaces: []v1alpha1.Interface{{Type: "public"}}}}
		},
			"ValidationSucceeded", "NetworkValidationFailed", "internal address"),
		Entry("a managed label", func() spec { return spec{Labels: map[string]v1alpha1.LabelValue{"Karpenter_Cluster_ID": "x"}} },
			"ValidationSucceeded", "LabelValidationFailed", "sets this label itself"),
		Entry("labels that differ in case", func() spec { return spec{Labels: map[string]v1alpha1.LabelValue{"Team": "a", "team": "b"}} },
			"ValidationSucceeded", "LabelValidationFailed", "ignores case"),
		Entry("a missing server group", func() spec { return spec{ServerGroup: "0bdad462-d299-4152-8cc0-3e2dd282608e"} },
			"ValidationSucceeded", "ServerGroupValidationFailed", "spec.serverGroup"),
		Entry("a broken user data template", func() spec { return spec{UserData: "#!/bin/sh\n{{ .Nope }}"} },
			"ValidationSucceeded", "UserDataValidationFailed", "Nope"),
		Entry("an unknown UKS cluster", func() spec { return spec{Bootstrap: &v1alpha1.Bootstrap{UKS: &v1alpha1.UKSBootstrap{ClusterID: "x"}}} },
			"ValidationSucceeded", "BootstrapValidationFailed", "clusterID"),
	)

	It("stays Ready when lookups fail, also across a restart, while a new class is Unknown", func() {
		class := r.Class(spec{})
		resolved := class.Status.Zones
		r.Simulator.Inject(simulator.Fault{Drop: true})
		r.Clock.Step(time.Hour)
		r.Edit(class, func(s *spec) { s.Labels = map[string]v1alpha1.LabelValue{"team": "a"} })
		Expect(ready(class)).To(BeTrue())
		r.Restart()
		r.Resolve(class)
		Expect(ready(class)).To(BeTrue())
		Expect(class.Status.Zones).To(Equal(resolved))
		Expect(r.Class(spec{}).StatusConditions().Get("ZonesReady")).To(And(HaveField("Status", BeEquivalentTo("Unknown")), HaveField("Reason", "ZoneResolutionFailed")))
	})

	DescribeTable("stays Ready through a gateway's 404", func(path string, build func() spec) {
		class := r.Class(build())
		// The rig has no control plane for a join mode to be checked against.
		class.StatusConditions().SetTrue(v1alpha1.ConditionValidationSucceeded)
		resolved := class.Status.DeepCopy()
		r.Simulator.Inject(simulator.Fault{Path: path, Status: 404, Code: "NOT_FOUND"})
		r.Clock.Step(time.Hour)
		r.Resolve(class)
		Expect(r.Simulator.FaultsInjected()).NotTo(BeZero())
		Expect(ready(class)).To(BeTrue())
		Expect(class.Status.Zones).To(Equal(resolved.Zones))
	},
		Entry("about its UKS cluster", "/kubernetes/*", func() spec {
			return spec{Bootstrap: &v1alpha1.Bootstrap{UKS: &v1alpha1.UKSBootstrap{ClusterID: r.Simulator.AddUKSCluster(simulator.UKSCluster{}).UUID}}}
		}),
		Entry("about its server group", "/server-group/*", func() spec {
			return spec{ServerGroup: r.Simulator.AddServerGroup(simulator.ServerGroup{Title: "apart"})}
		}),
	)

	It("accepts a template that depends on labels that only a NodePool can give", func() {
		Expect(ready(r.Class(spec{UserData: "#!/bin/sh\necho {{ slice (index .NodeLabels \"karpenter.sh/nodepool\") 0 4 }} {{ .NodeLabels.team }}"}))).To(BeTrue())
	})

	It("is not written again when nothing has changed", func() {
		class := r.Class(spec{Zones: []string{"fi-hel2", "fi-hel1"}})
		version := class.ResourceVersion
		r.Clock.Step(time.Hour)
		r.Resolve(class)
		Expect(class.ResourceVersion).To(Equal(version))
	})

	It("takes a UKS cluster's zone, network and privacy, and its image once an upgrade has finished", func() {
		uks := r.Simulator.AddUKSCluster(simulator.UKSCluster{Zone: "de-fra1", Version: "1.34", PrivateNodeGroups: true})
		class := r.Class(spec{Bootstrap: &v1alpha1.Bootstrap{UKS: &v1alpha1.UKSBootstrap{ClusterID: uks.UUID}}})
		Expect(class.Status.Zones).To(HaveExactElements(And(HaveField("ID", "de-fra1"), HaveField("Networks", HaveExactElements(HaveField("UUID", uks.Network))))))
		Expect(class.PublicIPv4Count()).To(BeZero())
		const unpublished = "1.99"
		imageAt := func(version, state string) string {
			uks.Version, uks.State = version, state
			r.Simulator.AddUKSCluster(uks)
			if version == unpublished {
				Expect(r.Simulator.DeleteDisk(simulator.K8sTemplate(version))).To(Succeed())
			}
			r.Clock.Step(2 * time.Minute)
			r.Resolve(class)
			return class.Status.StorageTemplate.Title
		}
		Expect(imageAt("1.35", "upgrading")).To(Equal("UpCloud K8s 1.34"))
		r.Edit(class, func(s *spec) { s.Storage.Template = simulator.K8sTemplate("1.35") })
		Expect(class.StatusConditions().Get("ValidationSucceeded").Message).To(ContainSubstring("newer than the control plane"))
		r.Edit(class, func(s *spec) { s.Storage.Template = "" })
		Expect(imageAt("1.35", "running")).To(Equal("UpCloud K8s 1.35"))
		Expect(imageAt(unpublished, "running")).To(Equal("UpCloud K8s 1.35"))
	})
})
