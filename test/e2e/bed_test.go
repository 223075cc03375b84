//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// bed adds assertions to a cluster.Bed. Starting one is costly, so an Ordered container may share it between specs.
type bed struct {
	*cluster.Bed
	ctx context.Context
}

// failures counts the failed specs of this process, as a bed that several share is cleaned up only after the last.
var failures int

var _ = JustAfterEach(func() {
	if CurrentSpecReport().Failed() {
		failures++
	}
})

// startBed stops the bed when the calling spec or Ordered container ends. It fails that spec if the controller was
// denied anything by RBAC, panicked or logged a secret.
func startBed(options cluster.BedOptions) *bed {
	GinkgoHelper()
	ctx, cancel := context.WithCancel(context.Background())
	DeferCleanup(cancel)
	started, err := cluster.StartBed(ctx, options)
	Expect(err).NotTo(HaveOccurred())
	b := &bed{Bed: started, ctx: ctx}
	token, earlier := b.Simulator.Token(), failures
	DeferCleanup(func() {
		output := b.output()
		if CurrentSpecReport().Failed() || failures > earlier {
			lines := strings.Split(output, "\n")
			GinkgoWriter.Printf("The logs are in %s. The controller's ends:\n%s\n", b.Dir, strings.Join(lo.Subset(lines, -40, 40), "\n"))
			b.StopKeepingLogs()
			return
		}
		Expect(b.Stop()).To(Succeed())
		for _, unwanted := range []string{"is forbidden: User", "panic", token, simulator.RootPassword, simulator.RemoteAccessPassword} {
			Expect(linesWith(output, unwanted)).To(BeEmpty())
		}
	})
	return b
}

// output is all that the bed's controllers have written.
func (b *bed) output() string {
	GinkgoHelper()
	var all strings.Builder
	for _, controller := range b.Controllers() {
		output, err := controller.Output()
		Expect(err).NotTo(HaveOccurred())
		all.WriteString(output)
	}
	return all.String()
}

// linesWith keeps the rest of a log out of a failure's message.
func linesWith(output, text string) []string {
	return lo.Filter(strings.Split(output, "\n"), func(line string, _ int) bool { return strings.Contains(line, text) })
}

func (b *bed) apply(manifests ...string) {
	GinkgoHelper()
	Expect(b.Apply(b.ctx, strings.Join(manifests, "\n---\n"))).To(Succeed())
}

func (b *bed) delete(manifests ...string) {
	GinkgoHelper()
	Expect(b.Delete(b.ctx, strings.Join(manifests, "\n---\n"))).To(Succeed())
}

// claims returns the NodeClaims of a pool, or with "" all of them.
func (b *bed) claims(pool string) []karpv1.NodeClaim {
	GinkgoHelper()
	list := &karpv1.NodeClaimList{}
	Expect(b.Client.List(b.ctx, list)).To(Succeed())
	return lo.Filter(list.Items, func(claim karpv1.NodeClaim, _ int) bool {
		return pool == "" || claim.Labels[karpv1.NodePoolLabelKey] == pool
	})
}

func (b *bed) class(name string) *v1alpha1.UpCloudNodeClass {
	GinkgoHelper()
	class := &v1alpha1.UpCloudNodeClass{}
	Expect(b.Client.Get(b.ctx, client.ObjectKey{Name: name}, class)).To(Succeed())
	return class
}

func (b *bed) node(name string) *corev1.Node {
	GinkgoHelper()
	node := &corev1.Node{}
	Expect(b.Client.Get(b.ctx, client.ObjectKey{Name: name}, node)).To(Succeed())
	return node
}

// running returns the pods of a workload that are running and not being deleted.
func (b *bed) running(app string) []corev1.Pod {
	GinkgoHelper()
	list := &corev1.PodList{}
	Expect(b.Client.List(b.ctx, list, client.MatchingLabels{"app": app})).To(Succeed())
	return lo.Filter(list.Items, func(pod corev1.Pod, _ int) bool {
		return pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp.IsZero()
	})
}

// awaitWaiting waits until kube-scheduler has found no node for count pods of an app. A NodePool that is applied
// afterwards gets them all in one of core's batches, however slow the machine is.
func (b *bed) awaitWaiting(app string, count int) {
	GinkgoHelper()
	Eventually(func() (int, error) {
		list := &corev1.PodList{}
		err := b.Client.List(b.ctx, list, client.MatchingLabels{"app": app})
		return lo.CountBy(list.Items, func(pod corev1.Pod) bool { return podutils.FailedToSchedule(&pod) }), err
	}).Should(Equal(count), "waiting pods of %s", app)
}

// awaitRunning also waits for the pods' NodeClaims to name their Nodes, which core does only after it has let pods on.
func (b *bed) awaitRunning(app string, count int) []corev1.Pod {
	GinkgoHelper()
	var pods []corev1.Pod
	Eventually(func() int { pods = b.running(app); return len(pods) }).Should(Equal(count), "running pods of %s", app)
	Eventually(b.claims).WithArguments("").ShouldNot(ContainElement(Satisfy(func(claim karpv1.NodeClaim) bool {
		return claim.Status.NodeName == "" && lo.ContainsBy(pods, func(pod corev1.Pod) bool { return strings.HasSuffix(pod.Spec.NodeName, claim.Name) })
	})))
	return pods
}

// serverOf returns a claim's server, which must exist.
func (b *bed) serverOf(claim *karpv1.NodeClaim) simulator.Server {
	GinkgoHelper()
	server, ok := b.Simulator.Server(strings.TrimPrefix(claim.Status.ProviderID, "upcloud:////"))
	Expect(ok).To(BeTrue(), "NodeClaim %s has no server", claim.Name)
	return server
}

// nodeClass is a class on the Ubuntu template. Each extra is a field of the spec in YAML's flow style, such as
// "zones: [fi-hel2]". One that starts with "storage:" replaces the default.
func nodeClass(name string, extra ...string) string {
	if !lo.ContainsBy(extra, func(field string) bool { return strings.HasPrefix(field, "storage:") }) {
		extra = append(extra, fmt.Sprintf("storage: {template: %s}", simulator.UbuntuTemplate))
	}
	return fmt.Sprintf("{apiVersion: karpenter.k8s.upcloud/v1alpha1, kind: UpCloudNodeClass, metadata: {name: %q}, spec: {%s}}", name, strings.Join(extra, ", "))
}

// pool describes a NodePool. Its text fields are in YAML's flow style.
type pool struct {
	name string
	// class defaults to the pool's name.
	class string
	// requirements are items of the list.
	requirements string
	// template holds more fields of spec.template.spec, and spec more fields of spec.
	template, spec string
	// disruption defaults to consolidating at once, with no budget in the way.
	disruption string
}

func (p pool) manifest() string {
	return fmt.Sprintf(`{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: %q}, spec: {disruption: {%s}, template: {spec: {`+
		`nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: %q}, requirements: [%s], %s}}, %s}}`,
		p.name, lo.CoalesceOrEmpty(p.disruption, `consolidateAfter: 0s, budgets: [{nodes: "100%"}]`), lo.CoalesceOrEmpty(p.class, p.name), p.requirements, p.template, p.spec)
}

// workload describes a Deployment in the default namespace, whose pods are labelled app=<name>.
type workload struct {
	name     string
	replicas int
	// suffix tells apart several Deployments whose pods share that label.
	suffix string
	// resources defaults to a request of 500m.
	resources string
	// selector holds the entries of the nodeSelector, and spec more fields of the pod's spec.
	selector, spec string
	// apart puts each pod on a node of its own.
	apart bool
}

func (w workload) manifest() string {
	spec := w.spec
	if w.apart {
		spec = fmt.Sprintf("affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "+
			"[{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: %q}}}]}}, %s", w.name, spec)
	}
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[6]q, namespace: default}, spec: {replicas: %[2]d, `+
		`selector: {matchLabels: {app: %[1]q}}, template: {metadata: {labels: {app: %[1]q}}, spec: {nodeSelector: {%[3]s}, `+
		`containers: [{name: app, image: pause, resources: {%[4]s}}], %[5]s}}}}`,
		w.name, w.replicas, w.selector, lo.CoalesceOrEmpty(w.resources, "requests: {cpu: 500m}"), spec, w.name+w.suffix)
}
