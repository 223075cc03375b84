//go:build e2e

package e2e

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/purchase"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
)

func (r *rig) kubectl(args ...string) {
	GinkgoHelper()
	Expect(r.Kubectl(r.ctx, args...)).Error().NotTo(HaveOccurred())
}

// says returns what a subcommand prints, whatever its exit code.
func (r *rig) says(args ...string) string {
	stdout, stderr, _ := r.Controller.Exec(r.ctx, args...)
	return stdout + stderr
}

// hourFrom is a timetable of one hour a day, in a zone that is not the machine's.
func hourFrom(start time.Time) string {
	start = start.In(lo.Must(time.LoadLocation("Asia/Kathmandu")))
	return fmt.Sprintf("%s=%s-%s Asia/Kathmandu", v1alpha1.AnnotationAwake, start.Format("15:04"), start.Add(time.Hour).Format("15:04"))
}

func neverEvict(app string) string {
	return fmt.Sprintf("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %[1]s, namespace: default}, "+
		"spec: {minAvailable: 1, selector: {matchLabels: {app: %[1]s}}}}", app)
}

var _ = Describe("A NodePool with a timetable", Ordered, long, func() {
	var r *rig
	var disk, job string
	annotate := func(args ...string) {
		GinkgoHelper()
		r.kubectl(append([]string{"annotate", "--overwrite", "nodepool", "staging", "fixed"}, args...)...)
	}
	rounds := func() float64 {
		const scrapes = "karpenter_scheduler_scheduling_duration_seconds"
		return lo.Must(r.Controller.Metrics(r.ctx)).Sum(scrapes+"_count", map[string]string{"controller": "provisioner"})
	}

	BeforeAll(func() {
		r = startRig(cluster.BedOptions{Env: rigAlone(),
			Set: []string{"settings.startBeforeEvict=true,settings.featureGates.staticCapacity=true"}})
		var db workload
		db, disk = r.withVolume("db")
		db.name, db.replicas, db.selector = "db", 1, inPool("staging")
		r.apply(nodeClass("staging", "usePaidHour: true"), db.manifest(), neverEvict("db"), neverEvict("web"),
			workload{name: "web", replicas: 3, apart: true, selector: inPool("staging")}.manifest(),
			pool{name: "staging", disruption: `budgets: [{nodes: "0"}]`, template: "terminationGracePeriod: 5s"}.manifest(),
			pool{name: "fixed", class: "staging", spec: "replicas: 1"}.manifest())
		r.awaitRunning("db", 1)
		job = r.awaitRunning("web", 3)[0].Name
		Eventually(r.bought).WithArguments("fixed").Should(HaveLen(1))
	})

	It("stays awake, with an event and a failed check, while that cannot be read", func() {
		annotate(v1alpha1.AnnotationAwake + "=Mon-Fri 7-19")
		r.awaitEvent("InvalidTimetable", "^staging: .*07:00-19:00")
		Expect(r.says("check")).To(MatchRegexp(`(?i)fail\w* +NodePool fixed +InvalidTimetable.*also affects NodePool staging`))
		Expect(r.running("web")).To(HaveLen(3))
	})

	It("loses all its nodes in spite of budgets, but for the one with a do-not-disrupt pod, until that ends", func() {
		r.kubectl("annotate", "pod", job, "--namespace=default", karpv1.DoNotDisruptAnnotationKey+"=true")
		annotate(hourFrom(time.Now().Add(3 * time.Hour)))
		Eventually(r.claims).WithArguments("").Should(HaveLen(1))
		kept := r.claims("")[0]
		Expect(kept.DeletionTimestamp).To(BeNil())
		Expect(rigNames(r.running("web"))).To(ConsistOf(job))
		Expect(r.says("why", "node/"+kept.Name)).To(ContainSubstring("is asleep, and the node stays only for pod default/" + job))

		r.restart()
		r.kubectl("delete", "pod", job, "--namespace=default")
		Eventually(r.sim.Servers).Should(BeEmpty())
		Expect(r.exists(disk)).To(BeTrue())
	})

	It("tells its pods when they will run, and does no work for them", func() {
		r.awaitWaiting("web", 3)
		r.awaitEvent("Asleep", `^web-.*wakes to have its pods running by`)
		Eventually(r.claims).WithArguments("").Should(BeEmpty())
		pods := &corev1.PodList{}
		Expect(r.Client.List(r.ctx, pods)).To(Succeed())
		Expect(r.says("why", "pod/"+pods.Items[0].Name, "-n", "default")).To(ContainSubstring(": NodePool staging is asleep"))
		Expect(r.says("cost")).To(MatchRegexp(`14 billed hours a week\.\n.*asleep until.*\n.*will add 0\.0*[1-9]`))
		Expect(r.says("estimate")).To(ContainSubstring("14 billed hours a week"))

		time.Sleep(12 * time.Second)
		before, launched := rounds(), len(r.sim.Launched())
		Expect(before).To(BeNumerically(">", 0))
		Consistently(rounds, "25s").Should(Equal(before))
		Expect(r.sim.Launched()).To(HaveLen(launched))
		Expect(linesWith(r.output(), `"level":"ERROR"`)).To(BeEmpty())
	})

	It("wakes ten minutes early, with one purchase", func() {
		due := time.Now().Add(11*time.Minute + 5*time.Second).Truncate(time.Minute)
		annotate(hourFrom(due))
		r.awaitRunning("web", 3)
		r.awaitRunning("db", 1)
		claims := r.claims("staging")
		for _, claim := range claims {
			record, _ := purchase.Of(&claim)
			Expect(record.Fleet).To(And(HaveField("Nodes", len(claims)), HaveField("Pods", 4)))
			Expect(claim.CreationTimestamp.Time).To(BeTemporally("~", due.Add(-10*time.Minute+12*time.Second), 12*time.Second))
		}
		Eventually(r.claims).WithArguments("fixed").Should(HaveLen(1))
	})

	It("wakes for as long as awake-until says", func() {
		annotate(hourFrom(time.Now().Add(3 * time.Hour)))
		Eventually(r.sim.Servers).Should(BeEmpty())
		until := time.Now().Add(50 * time.Second)
		annotate(v1alpha1.AnnotationAwakeUntil + "=" + until.Format(time.RFC3339))
		r.awaitRunning("web", 3)
		Eventually(r.running).WithArguments("web").Should(BeEmpty())
		Expect(time.Now()).To(BeTemporally(">", until.Add(-time.Second)))
		Eventually(r.sim.Servers).Should(BeEmpty())
	})
})
