//go:build e2e

package e2e

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/hack/demo/rehearsal"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster/programs"
)

const (
	gitopsRoot   = "../.."
	gitopsFolder = "examples/recipes/gitops/"
)

var _ = Describe("Recipe: Argo CD and Flux", func() {
	It("fails a pull request that has a typo in a class", func(ctx SpecContext) {
		var workflow struct {
			Jobs map[string]struct{ Steps []struct{ Run string } }
		}
		Expect(yaml.Unmarshal([]byte(gitopsRead(gitopsFolder+"pull-request.yml")), &workflow)).To(Succeed())
		args, found := strings.CutPrefix(lo.LastOrEmpty(workflow.Jobs["check"].Steps).Run, "go run ./cmd/controller ")
		Expect(found).To(BeTrue())
		checkIn := func(checkout string) (string, error) {
			cmd := exec.CommandContext(ctx, lo.Must(programs.Controller(ctx)), strings.Fields(args)...)
			cmd.Dir, cmd.Env = checkout, []string{"HOME=" + GinkgoT().TempDir()}
			output, err := cmd.CombinedOutput()
			return string(output), err
		}
		output, err := checkIn(gitopsRoot)
		Expect(err).NotTo(HaveOccurred(), output)
		Expect(output).To(MatchRegexp(`ok +NodePool gitops`))

		const file = gitopsFolder + "pools/gitops.yaml"
		branch := GinkgoT().TempDir()
		Expect(os.MkdirAll(filepath.Join(branch, filepath.Dir(file)), 0o700)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(branch, file), []byte(strings.Replace(gitopsRead(file), "usePaidHour:", "usePaidHours:", 1)), 0o600)).To(Succeed())
		output, err = checkIn(branch)
		Expect(err).To(MatchError("exit status 1"))
		Expect(output).To(ContainSubstring("spec.usePaidHours"))
	})

	It("installs in the manifests' order, survives a second sync, and loses nodes only with their pool", long, func() {
		steps := gitopsArgoSteps()
		Expect(gitopsFluxSteps()).To(Equal(steps))
		Expect(steps).To(HaveLen(3))
		controller, found := lo.Find(steps, func(step gitopsStep) bool { return step.Release == cluster.Release })
		Expect(found).To(BeTrue())
		r := startRig(cluster.BedOptions{
			ClusterName: gitopsField[string](controller.Values, "settings.clusterName"), Namespace: controller.Namespace, Env: rigAlone(), NoController: true,
		})
		Expect(rehearsal.Prepare(r.ctx, r.Bed)).To(Succeed())

		By("removing the bed's own installation, of which Helm keeps the CRDs")
		Expect(r.Helm(r.ctx, "uninstall", "-n", r.Namespace, cluster.Release, "karpenter-crd")).Error().NotTo(HaveOccurred())
		Expect(r.Kubectl(r.ctx, "delete", "crds", "--all", "--timeout=2m")).To(ContainSubstring("nodeclaims.karpenter.sh"))
		r.kubectl("delete", "secret", "-n", r.Namespace, cluster.CredentialsSecret)

		By("syncing each step")
		Expect(r.Client.Create(r.ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: "upcloud"}, StringData: map[string]string{"UPCLOUD_TOKEN": r.sim.Token()},
		})).To(Succeed())
		var synced []string
		for _, step := range steps {
			manifests := step.render(r.bed)
			synced = append(synced, manifests)
			r.apply(manifests)
			Expect(r.AwaitCRDs(r.ctx)).To(Succeed())
			if step.Release == cluster.Release {
				var err error
				r.Controller, err = r.StartController(r.ctx, nil)
				Expect(err).NotTo(HaveOccurred())
			}
		}
		r.apply(workload{name: "gitops", replicas: 1, selector: inPool("gitops")}.manifest())
		node := r.awaitNode("gitops")

		By("syncing again")
		learned := func() map[string]string {
			stored := &corev1.ConfigMap{}
			Expect(r.Client.Get(r.ctx, client.ObjectKey{Namespace: r.Namespace, Name: "karpenter-learned-capacity"}, stored)).To(Succeed())
			return stored.Data
		}
		Eventually(learned).ShouldNot(BeEmpty())
		r.apply(synced...)
		Expect(learned()).NotTo(BeEmpty())
		Expect(r.class("gitops").Finalizers).To(ContainElement(v1alpha1.TerminationFinalizer))
		for _, inGit := range gitopsObjects(gitopsFolder + "pools/*.yaml") {
			stored := &unstructured.Unstructured{}
			stored.SetGroupVersionKind(inGit.GroupVersionKind())
			Expect(r.Client.Get(r.ctx, client.ObjectKeyFromObject(inGit), stored)).To(Succeed())
			Expect(stored.Object["spec"]).To(Equal(inGit.Object["spec"]), inGit.GetKind())
			Expect(stored.GetGeneration()).To(BeEquivalentTo(1), inGit.GetKind())
			Expect(stored.GetAnnotations()).To(And(
				HaveKeyWithValue("argocd.argoproj.io/sync-options", "Prune=false,Delete=false"),
				HaveKeyWithValue("kustomize.toolkit.fluxcd.io/prune", "disabled"),
				HaveKey(HaveSuffix("-hash")),
			), inGit.GetKind())
		}

		By("deleting the class and then the pool, as pruning would")
		r.remove(r.class("gitops"))
		r.awaitEvent("WaitingOnNodeClaims", "^gitops: ")
		Consistently(r.live, "3s").WithArguments(node).Should(BeTrue())
		r.remove(r.nodePool("gitops"))
		Eventually(r.exists).WithArguments(node.server.UUID).Should(BeFalse())
	})
})

// gitopsStep is one thing that a tool syncs: a chart if it has a Release, or else a folder of manifests.
type gitopsStep struct {
	Path, Release, Namespace string
	Values                   map[string]any
}

// render makes a step's manifests as Argo CD does.
func (s gitopsStep) render(b *bed) string {
	GinkgoHelper()
	if s.Release == "" {
		return gitopsRead(s.Path + "/*.yaml")
	}
	values := filepath.Join(GinkgoT().TempDir(), "values.yaml")
	Expect(os.WriteFile(values, lo.Must(yaml.Marshal(lo.Assign(s.Values))), 0o600)).To(Succeed())
	manifests, err := b.Helm(b.ctx, "template", s.Release, s.Path, "--namespace", s.Namespace, "--values", values,
		"--kube-version", lo.Must(b.Clientset.Discovery().ServerVersion()).GitVersion)
	Expect(err).NotTo(HaveOccurred())
	return manifests
}

// gitopsArgoSteps orders the Applications by their sync waves. It fails if any but the controller's could delete objects.
func gitopsArgoSteps() []gitopsStep {
	GinkgoHelper()
	byWave := map[int]gitopsStep{}
	for _, app := range gitopsObjects(gitopsFolder + "argocd.yaml") {
		step := gitopsStep{
			Path:    gitopsField[string](app.Object, "spec.source.path"),
			Release: gitopsField[string](app.Object, "spec.source.helm.releaseName"),
			Values:  gitopsField[map[string]any](app.Object, "spec.source.helm.valuesObject"),
		}
		if step.Release != "" {
			step.Namespace = gitopsField[string](app.Object, "spec.destination.namespace")
		}
		if step.Release != cluster.Release {
			Expect(gitopsField[bool](app.Object, "spec.syncPolicy.automated.prune")).To(BeFalse(), "%s prunes", app.GetName())
			Expect(app.GetFinalizers()).To(BeEmpty(), app.GetName())
		}
		Expect(gitopsField[[]any](app.Object, "spec.syncPolicy.syncOptions")).To(ContainElement("ServerSideApply=true"), app.GetName())
		wave, err := strconv.Atoi(app.GetAnnotations()["argocd.argoproj.io/sync-wave"])
		Expect(err).NotTo(HaveOccurred(), app.GetName())
		Expect(byWave).NotTo(HaveKey(wave), "%s shares its wave", app.GetName())
		byWave[wave] = step
	}
	return lo.Map(slices.Sorted(maps.Keys(byWave)), func(wave, _ int) gitopsStep { return byWave[wave] })
}

// gitopsFluxSteps follows the Kustomizations into their folders. It fails if the pools would be pruned, or would not
// wait for the releases.
func gitopsFluxSteps() (steps []gitopsStep) {
	GinkgoHelper()
	for _, kustomization := range gitopsChain(gitopsObjects(gitopsFolder+"flux.yaml"), "Kustomization") {
		path := filepath.Clean(gitopsField[string](kustomization.Object, "spec.path"))
		releases := gitopsChain(gitopsObjects(path+"/*.yaml"), "HelmRelease")
		if len(releases) == 0 {
			Expect(gitopsField[bool](kustomization.Object, "spec.prune")).To(BeFalse(), "%s prunes", kustomization.GetName())
			steps = append(steps, gitopsStep{Path: path})
			continue
		}
		Expect(gitopsField[bool](kustomization.Object, "spec.wait")).To(BeTrue(), "%s waits", kustomization.GetName())
		for _, release := range releases {
			steps = append(steps, gitopsStep{
				Path:      filepath.Clean(gitopsField[string](release.Object, "spec.chart.spec.chart")),
				Release:   gitopsField[string](release.Object, "spec.releaseName"),
				Namespace: gitopsField[string](release.Object, "spec.targetNamespace"),
				Values:    gitopsField[map[string]any](release.Object, "spec.values"),
			})
		}
	}
	return steps
}

// gitopsChain orders the objects of a kind by dependsOn, which must allow only one order.
func gitopsChain(objects []*unstructured.Unstructured, kind string) (chain []*unstructured.Unstructured) {
	GinkgoHelper()
	objects = lo.Filter(objects, func(object *unstructured.Unstructured, _ int) bool { return object.GetKind() == kind })
	var done []any
	for len(objects) > 0 {
		ready, waiting := lo.FilterReject(objects, func(object *unstructured.Unstructured, _ int) bool {
			return lo.EveryBy(gitopsField[[]any](object.Object, "spec.dependsOn"), func(dependency any) bool {
				reference, _ := dependency.(map[string]any)
				return slices.Contains(done, reference["name"])
			})
		})
		Expect(ready).To(HaveLen(1), "each %s but the first must depend on the one before", kind)
		chain, done, objects = append(chain, ready[0]), append(done, ready[0].GetName()), waiting
	}
	return chain
}

// gitopsField returns the value at a dotted path, or the zero value if there is none of that type.
func gitopsField[T any](object map[string]any, path string) T {
	value, _, _ := unstructured.NestedFieldNoCopy(object, strings.Split(path, ".")...)
	typed, _ := value.(T)
	return typed
}

func gitopsObjects(pattern string) []*unstructured.Unstructured {
	GinkgoHelper()
	objects, err := cluster.Decode(gitopsRead(pattern))
	Expect(err).NotTo(HaveOccurred(), pattern)
	return objects
}

// gitopsRead joins the files that match a pattern, which starts at the top of the checkout.
func gitopsRead(pattern string) string {
	GinkgoHelper()
	paths := lo.Must(filepath.Glob(filepath.Join(gitopsRoot, pattern)))
	Expect(paths).NotTo(BeEmpty(), pattern)
	return strings.Join(lo.Map(paths, func(path string, _ int) string { return string(lo.Must(os.ReadFile(path))) }), "\n---\n")
}
