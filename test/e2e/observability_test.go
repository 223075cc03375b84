//go:build e2e

package e2e

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var (
	seriesSelector = regexp.MustCompile(`([a-z_]+)\{([^}]*)\}`)
	labelMatcher   = regexp.MustCompile(`([a-z_]+)(=|=~|!~)"([^"$]+)"`)
	groupedSeries  = regexp.MustCompile(`by \(([^)]*)\) \((?:rate\(|increase\()?([a-z_]+)\{`)
)

// Core logs a lost race for an object as an error, and retries. These controllers run core's code, and are excused that.
// Every other controller counts as ours, so a new one is checked without being named here.
var (
	lostRace = regexp.MustCompile(
		`the object has been modified|(nodeclaims|NodeClaim|nodes|Node|pods|Pod)(\.karpenter\.sh)? "[^"]+" not found`)
	coreControllers = []string{
		"disruption", "disruption.queue", "eviction-queue", "provisioner", "node.hydration", "node.termination",
		"nodeclaim.consistency", "nodeclaim.disruption", "nodeclaim.expiration", "nodeclaim.garbagecollection", "nodeclaim.hydration",
		"nodeclaim.lifecycle", "nodeclaim.podevents", "nodeclaim.reboot",
		"nodepool.counter", "nodepool.hash", "nodepool.readiness", "nodepool.registrationhealth", "nodepool.validation",
		"state.node", "state.nodeclaim", "state.pod", "state.pricing",
	}
)

// unexportedSeries returns each metric, label or label value that the queries in a file name and a scrape lacks.
func unexportedSeries(path string, scrape cluster.Metrics) []string {
	GinkgoHelper()
	text := strings.ReplaceAll(string(lo.Must(os.ReadFile(path))), `\"`, `"`)
	selectors := seriesSelector.FindAllStringSubmatch(text, -1)
	Expect(selectors).NotTo(BeEmpty())
	missing := lo.Filter(regexp.MustCompile(`\b(karpenter|leader_election)_\w+`).FindAllString(text, -1), func(name string, _ int) bool {
		return len(scrape.Select(name, nil)) == 0
	})
	for _, selector := range selectors {
		for _, matcher := range labelMatcher.FindAllStringSubmatch(selector[2], -1) {
			for value := range strings.SplitSeq(matcher[3], "|") {
				if len(scrape.Select(selector[1], map[string]string{matcher[1]: value})) == 0 {
					missing = append(missing, selector[1]+"{"+matcher[1]+"="+value+"}")
				}
			}
		}
	}
	for _, group := range groupedSeries.FindAllStringSubmatch(text, -1) {
		// Prometheus adds the namespace.
		for _, label := range lo.Without(strings.Split(group[1], ", "), "namespace") {
			if !slices.ContainsFunc(scrape.Select(group[2], nil), func(s cluster.Sample) bool { return s.Labels[label] != "" }) {
				missing = append(missing, group[2]+" by "+label)
			}
		}
	}
	return missing
}

var _ = Describe("Observability", Ordered, func() {
	var b *bed
	web := workload{name: "web", replicas: 2, apart: true}
	scrape := func() cluster.Metrics { return lo.Must(b.Controller.Metrics(b.ctx)) }
	unexported := func(file string) []string { return unexportedSeries("../../charts/karpenter/files/"+file, scrape()) }
	valueOf := func(name string, labels map[string]string) func() float64 {
		return func() float64 { return scrape().Sum(name, labels) }
	}
	cost := valueOf("karpenter_upcloud_nodepool_hourly_cost", map[string]string{"nodepool": "default", "currency": "EUR"})

	BeforeAll(func() {
		b = startBed(cluster.BedOptions{Account: simulator.Config{Quotas: simulator.RealQuotas()}, Env: map[string]string{"MAX_HOURLY_COST": "10"}})
		b.Simulator.Configure(func(config *simulator.Config) { config.Delays.Boot = 3 * time.Second })
		b.apply(nodeClass("default"))
		Eventually(valueOf("karpenter_upcloud_nodeclass_condition", map[string]string{"nodeclass": "default", "condition": "Ready"})).Should(Equal(1.0))
		b.apply(pool{name: "default"}.manifest())
		Expect(b.Kubectl(b.ctx, "annotate", "nodepool", "default", v1alpha1.AnnotationMaxHourlyCost+"=5")).Error().NotTo(HaveOccurred())
	})

	It("exports all that the alerts and the dashboard query, before anything has happened", func() {
		Eventually(unexported).WithArguments("alerts.yaml").Should(BeEmpty())
		Eventually(unexported).WithArguments("dashboard.json").Should(HaveEach(MatchRegexp(`^karpenter_upcloud_(node|namespace)_(hourly|monthly)_cost`)), "these need a node")
		Expect(b.Simulator.Launched()).To(BeEmpty())
		Expect(scrape().Sum("karpenter_upcloud_quota_limit", map[string]string{"resource": "public_ipv4"})).To(Equal(20.0))
		Expect(scrape().Sum("karpenter_upcloud_account_credits", nil)).To(Equal(10000.0))
	})

	It("shows what the nodes cost, and how long they took", func() {
		b.apply(web.manifest())
		b.awaitRunning("web", 2)
		server := b.Simulator.Servers()[0]
		Eventually(cost).Should(BeNumerically("~", 2*b.Simulator.Price(server.Plan, server.Zone)/100, 1e-6), "the cheapest plan bundles its disk and address")
		Eventually(unexported).WithArguments("dashboard.json").Should(BeEmpty())
		offering := map[string]string{"nodeclass": "default", "instance_type": server.Plan, "zone": server.Zone, "capacity_type": "on-demand"}
		Expect(scrape().Sum("karpenter_upcloud_offering_available", offering)).To(Equal(1.0))
		Expect(strconv.FormatFloat(scrape().Sum("karpenter_upcloud_offering_hourly_price", offering), 'f', 4, 64)).
			To(Equal(b.claims("")[0].Annotations[v1alpha1.AnnotationHourlyPrice]))
		Eventually(valueOf("karpenter_upcloud_launch_to_ready_seconds_count", nil)).Should(Equal(2.0))
		Expect(scrape().Sum("karpenter_upcloud_launch_to_ready_seconds_sum", nil)).To(BeNumerically(">", 0))
		Expect(scrape().Sum("karpenter_upcloud_api_requests_total", map[string]string{"operation": "create server", "result": "Success"})).To(Equal(2.0))
	})

	It("logs each launch and deletion with its NodeClaim, server, plan and zone, and no error of its own", func() {
		b.delete(web.manifest())
		Eventually(b.claims).WithArguments("").Should(BeEmpty())
		logs := lo.Must(b.Controller.Logs())
		Expect(logs).To(HaveEach(HaveField("Level", Not(BeEmpty()))), "every line is JSON")
		for _, server := range b.Simulator.Launched() {
			for _, message := range []string{"created server", "stopping server", "deleted server"} {
				Expect(logs).To(ContainElement(HaveField("Fields", SatisfyAll(
					HaveKeyWithValue("message", message), HaveKeyWithValue("server", server.UUID),
					HaveKeyWithValue("NodeClaim", HaveKeyWithValue("name", server.Labels[v1alpha1.ServerLabelNodeClaim])),
					HaveKeyWithValue("plan", server.Plan), HaveKeyWithValue("zone", server.Zone)))), message)
			}
		}
		for _, name := range coreControllers {
			running := scrape().Select("controller_runtime_max_concurrent_reconciles", map[string]string{"controller": name})
			Expect(running).NotTo(BeEmpty(), "no controller is called %s", name)
		}
		Expect(lo.FilterMap(logs, func(entry cluster.LogEntry, _ int) (string, bool) {
			excused := slices.Contains(coreControllers, entry.Controller) && lostRace.MatchString(entry.Error)
			return entry.Raw, entry.Level == "ERROR" && !excused
		})).To(BeEmpty())
	})

	It("drops the series of what has been deleted", func() {
		Eventually(cost).Should(BeZero())
		b.delete(pool{name: "default"}.manifest(), nodeClass("default"))
		Eventually(func() cluster.Metrics {
			return lo.Filter(scrape(), func(s cluster.Sample, _ int) bool {
				return strings.HasPrefix(s.Name, "karpenter_upcloud_") && s.Labels["nodepool"]+s.Labels["nodeclass"]+s.Labels["pod_namespace"] != ""
			})
		}).Should(BeEmpty())
	})
})
