//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster/programs"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("The paid hour", Ordered, long, func() {
	const on = "usePaidHour: true"
	var b *bed
	// behind is how far the simulator's clock is set back, which makes a new server look that old.
	var behind atomic.Int64
	app := func(name string) workload {
		return workload{name: name, replicas: 1, selector: karpv1.NodePoolLabelKey + ": " + name}
	}
	held := And(HaveKeyWithValue(karpv1.DoNotDisruptAnnotationKey, "true"), HaveKey(v1alpha1.AnnotationPaidUntil))
	annotations := func(claim karpv1.NodeClaim) map[string]string { return b.node(claim.Status.NodeName).Annotations }
	awaitHeld := func(name string) karpv1.NodeClaim {
		GinkgoHelper()
		node := b.awaitRunning(name, 1)[0].Spec.NodeName
		claim, _ := lo.Find(b.claims(name), func(claim karpv1.NodeClaim) bool { return claim.Status.NodeName == node })
		Eventually(annotations).WithArguments(claim).Should(held)
		return claim
	}
	awaitGone := func(claim karpv1.NodeClaim) {
		GinkgoHelper()
		Eventually(b.claims).WithArguments("").WithTimeout(4*time.Minute).ShouldNot(ContainElement(HaveField("Name", claim.Name)), claim.Name)
	}
	// document runs the shell block that has the text, from one of the manual's tasks.
	document := func(task, text, node string) {
		GinkgoHelper()
		page, err := os.ReadFile("../../docs/tasks/" + task + ".md")
		Expect(err).NotTo(HaveOccurred())
		block, found := lo.Find(regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(page), -1), func(match []string) bool { return strings.Contains(match[1], text) })
		Expect(found).To(BeTrue(), text)
		kubectl, err := programs.Find(b.ctx, "kubectl")
		Expect(err).NotTo(HaveOccurred())
		cmd := exec.CommandContext(b.ctx, "sh", "-ec", `kubectl() { "$KUBECTL" "$@"; }`+"\n"+block[1])
		cmd.Env = []string{"KUBECTL=" + kubectl, "KUBECONFIG=" + b.Kubeconfig, "HOME=" + filepath.Join(b.Dir, "home"), "PATH=" + os.Getenv("PATH"), "NODE=" + node}
		output, err := cmd.CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), string(output))
	}

	var idle, late karpv1.NodeClaim
	var idleServer simulator.Server
	BeforeAll(func() {
		behind.Store(int64(54*time.Minute + 40*time.Second))
		b = startBed(cluster.BedOptions{
			Account: simulator.Config{Now: func() time.Time { return time.Now().Add(-time.Duration(behind.Load())) }},
			Set:     []string{"settings.featureGates.nodeRepair=true"},
			Env:     map[string]string{"REPAIR_TOLERATION": "1s", "DISABLE_LEADER_ELECTION": "true"},
		})
		b.apply(nodeClass("idle", on), pool{name: "idle"}.manifest(), app("idle").manifest())
		idle = awaitHeld("idle")
		behind.Store(0)
		idleServer = b.serverOf(&idle)
		b.delete(app("idle").manifest())
	})

	It("holds back neither drift, expiry, repair nor interruption", func() {
		b.apply(nodeClass("drifted", on), nodeClass("held", on), pool{name: "drifted"}.manifest(), pool{name: "expired", class: "held", template: "expireAfter: 50s"}.manifest(),
			pool{name: "broken", class: "held"}.manifest(), pool{name: "stopped", class: "held"}.manifest(), pool{name: "late", class: "held"}.manifest())
		for _, name := range []string{"expired", "drifted", "broken", "stopped", "late"} {
			b.apply(app(name).manifest())
		}
		expired, drifted, broken, stopped := awaitHeld("expired"), awaitHeld("drifted"), awaitHeld("broken"), awaitHeld("stopped")
		late = awaitHeld("late")
		b.delete(app("late").manifest())
		b.apply(nodeClass("drifted", on, "timeZone: Europe/Helsinki"))
		Expect(b.Nodes.KillKubelet(b.ctx, broken.Status.NodeName)).To(Succeed())
		Expect(b.Simulator.StopServer(b.serverOf(&stopped).UUID)).To(Succeed())
		for _, claim := range []karpv1.NodeClaim{expired, drifted, stopped} {
			awaitGone(claim)
		}
		// A dead kubelet ends no pod, so the drain takes longer than the decision that matters here.
		Eventually(b.claims).WithArguments("broken").ShouldNot(ContainElement(And(HaveField("Name", broken.Name), HaveField("DeletionTimestamp", BeNil()))))
		b.delete(app("expired").manifest(), pool{name: "expired", class: "held"}.manifest())
	})

	It("removes an idle node in the last minutes of its hour, and pays for one", func() {
		awaitGone(idle)
		charges := lo.Filter(b.Simulator.Bill(), func(c simulator.Charge, _ int) bool {
			return c.UUID == idleServer.UUID || c.UUID == idleServer.Disks[0].UUID
		})
		Expect(charges).To(HaveEach(And(HaveField("Hours", 1), HaveField("To", BeTemporally(">", idleServer.Created.Add(56*time.Minute))))))
	})

	It("gives the next pod a node that has been idle since early in its hour", func() {
		b.apply(app("late").manifest())
		Expect(awaitHeld("late").Name).To(Equal(late.Name))
	})

	It("lifts every hold but the user's own in the documented ways, and replaces nothing", func() {
		mine := awaitHeld("drifted")
		document("lower-the-bill", `"$NODE"`, mine.Status.NodeName)
		expectLifted := func() {
			GinkgoHelper()
			nodes := &corev1.NodeList{}
			Expect(b.Client.List(b.ctx, nodes)).To(Succeed())
			for _, node := range nodes.Items {
				Expect(node.Annotations).NotTo(HaveKey(v1alpha1.AnnotationPaidUntil), node.Name)
				Expect(lo.HasKey(node.Annotations, karpv1.DoNotDisruptAnnotationKey)).To(Equal(node.Name == mine.Status.NodeName), node.Name)
			}
		}
		document("uninstall", "kubectl patch", "")
		expectLifted()

		b.apply(nodeClass("held", on))
		Expect(awaitHeld("late").Name).To(Equal(late.Name))
		Expect(b.Controller.Terminate(b.ctx)).To(Succeed())
		document("uninstall", "for node in", "")
		expectLifted()
	})
})
