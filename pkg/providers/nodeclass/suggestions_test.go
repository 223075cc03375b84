package nodeclass_test

import (
	"fmt"
	"time"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("A selector that matches nothing", func() {
	var r *rig.Rig
	BeforeEach(func() { r = rig.New(simulator.Config{}) })
	problemOf := func(s spec) string {
		cause, _ := lo.Find(r.Class(s).Status.Conditions, func(c status.Condition) bool { return c.IsFalse() })
		return cause.Message
	}
	template := func(term v1alpha1.TemplateSelectorTerm) spec {
		return spec{Storage: v1alpha1.Storage{TemplateSelectorTerms: []v1alpha1.TemplateSelectorTerm{term}}}
	}
	network := func(name string) spec {
		return spec{Network: v1alpha1.Network{Interfaces: []v1alpha1.Interface{{Type: "private", NetworkSelectorTerms: []v1alpha1.NetworkSelectorTerm{{Name: name}}}}}}
	}
	uks := func(id string) spec {
		return spec{Bootstrap: &v1alpha1.Bootstrap{UKS: &v1alpha1.UKSBootstrap{ClusterID: id}}}
	}

	It("lists the nearest templates first, and does not blame the zone", func() {
		Expect(problemOf(template(v1alpha1.TemplateSelectorTerm{Title: "Ubuntu Server 24.04"}))).To(And(
			ContainSubstring(`choose from "Ubuntu Server 24.04 LTS (Noble Numbat)" (`+simulator.UbuntuTemplate), Not(ContainSubstring("one zone"))))
		Expect(problemOf(spec{Storage: v1alpha1.Storage{Template: "trixie"}})).To(ContainSubstring(`choose from "Debian GNU/Linux 13 (Trixie)"`))
	})

	It("shows the labels of the zone's own templates, and where else there is a match", func() {
		r.Simulator.AddTemplate("fi-hel1", "here", map[string]string{"os": "Talos"})
		r.Simulator.AddTemplate("de-fra1", "there", map[string]string{"os": "talos"})
		Expect(problemOf(template(v1alpha1.TemplateSelectorTerm{Labels: map[string]string{"os": "talos"}}))).To(And(
			MatchRegexp(`only in de-fra1; .* choose from "here" \(\S+, labels: os=Talos\)`), Not(ContainSubstring(`"there"`))))
	})

	It("lists the UKS images", func() {
		cluster := r.Simulator.AddUKSCluster(simulator.UKSCluster{Version: "1.38"})
		Expect(r.Simulator.DeleteDisk(simulator.K8sTemplate("1.38"))).To(Succeed())
		Expect(r.Class(uks(cluster.UUID)).StatusConditions().Get(v1alpha1.ConditionStorageTemplateReady).Message).To(And(
			ContainSubstring(`"UpCloud K8s 1.37"`), Not(ContainSubstring("Ubuntu")), Not(ContainSubstring("private"))))
	})

	It("lists a few of the zone's networks, or says that it has none", func() {
		r.Simulator.AddNetwork(simulator.Network{Name: "kubernetes", Zone: "de-fra1"})
		Expect(problemOf(network("kubernetes"))).To(ContainSubstring("the account has none in fi-hel1"))
		for i := range 50 {
			r.Simulator.AddNetwork(simulator.Network{Name: fmt.Sprint("a", i), Zone: "fi-hel1"})
		}
		r.Simulator.AddNetwork(simulator.Network{Name: "kubernetis", Zone: "fi-hel1"})
		r.Clock.Step(time.Minute)
		Expect(problemOf(network("kubernetes"))).To(MatchRegexp(`choose from "kubernetis" .* and 45 other`))
	})

	It("lists the UKS clusters, where it may", func() {
		Expect(problemOf(uks("prod"))).To(ContainSubstring("the account has none"))
		cluster := r.Simulator.AddUKSCluster(simulator.UKSCluster{Name: "prod"})
		r.Restart()
		Expect(problemOf(uks("prod"))).To(ContainSubstring(`use the UUID of one of "prod" (` + cluster.UUID))
		r.Simulator.Forbid("GET", "/kubernetes")
		r.Restart()
		Expect(problemOf(uks("prod"))).To(ContainSubstring("upctl kubernetes list"))
	})

	It("lists the server groups", func() {
		group := r.Simulator.AddServerGroup(simulator.ServerGroup{Title: "apart"})
		Expect(problemOf(spec{ServerGroup: "apart"})).To(ContainSubstring(`use the UUID of one of "apart" (` + group))
	})

	It("names CLUSTER_ZONE if the zone comes from there", func() {
		r.NodeClasses.ClusterZone = "fi-hel9"
		Expect(problemOf(spec{})).To(MatchRegexp(`^CLUSTER_ZONE.*"fi-hel9"; choose from .*fi-hel1`))
	})
})
