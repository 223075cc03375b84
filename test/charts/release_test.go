package charts_test

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/crds"
)

var _ = Describe("A release", Ordered, ContinueOnFailure, func() {
	const namespace = "karpenter"
	key := client.ObjectKey{Namespace: namespace, Name: "karpenter"}

	helm := func(ctx context.Context, args ...string) (string, error) {
		return api.Helm(ctx, append(args, "--namespace", namespace)...)
	}
	install := func(ctx context.Context, args ...string) string {
		GinkgoHelper()
		output, err := helm(ctx, args...)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(func(ctx context.Context) {
			Expect(helm(ctx, "uninstall", "--ignore-not-found", "karpenter")).Error().NotTo(HaveOccurred())
		})
		return output
	}
	deployment := func(ctx context.Context) *appsv1.Deployment {
		GinkgoHelper()
		var live appsv1.Deployment
		Expect(api.Client.Get(ctx, key, &live)).To(Succeed())
		return &live
	}
	notesManifests := func(output string) string {
		return output[strings.Index(output, "\n---\n"):strings.LastIndex(output, "\n---\n")]
	}

	BeforeAll(func(ctx context.Context) {
		Expect(api.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name: namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
		}})).To(Succeed())
		Expect(helm(ctx, "install", "karpenter-crd", "charts/karpenter-crd")).Error().NotTo(HaveOccurred())
		Expect(api.AwaitCRDs(ctx)).To(Succeed())
	})

	It("has exactly the schemas that the binary embeds", func(ctx context.Context) {
		embedded := crds.All()
		Expect(embedded).To(HaveLen(5))
		for _, want := range embedded {
			var got apiextensionsv1.CustomResourceDefinition
			Expect(api.Client.Get(ctx, client.ObjectKeyFromObject(want), &got)).To(Succeed())
			Expect(got.Spec.Versions).To(BeComparableTo(want.Spec.Versions))
		}
	})

	It("makes pods that the restricted Pod Security level admits", func(ctx context.Context) {
		install(ctx, withValues("", "install", "karpenter", chart)...)
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "controller"}, Spec: deployment(ctx).Spec.Template.Spec}
		Expect(api.Client.Create(ctx, pod.DeepCopy(), client.DryRunAll)).To(Succeed())
		pod.Spec.Containers[0].SecurityContext = nil
		Expect(api.Client.Create(ctx, pod, client.DryRunAll)).To(MatchError(ContainSubstring("violates PodSecurity")))
	})

	It("grants no more than the controller needs", func(ctx context.Context) {
		install(ctx, withValues("", "install", "karpenter", chart)...)
		for request, want := range map[string]string{
			"get secrets -n karpenter":                             "yes",
			"list secrets -n karpenter":                            "no",
			"get secrets -n kube-system":                           "no",
			"create secrets -n kube-system":                        "no",
			"update leases/karpenter-leader-election -n karpenter": "yes",
			"update leases/other -n karpenter":                     "no",
			"get crd/nodepools.karpenter.sh":                       "yes",
			"list crd":                                             "no",
			"create nodes":                                         "no",
			"create pods/binding":                                  "no",
			"delete nodepools":                                     "no",
		} {
			// kubectl exits with 1 when the answer is no.
			answer, _ := api.Kubectl(ctx, strings.Fields("auth can-i --as=system:serviceaccount:karpenter:karpenter "+request)...)
			Expect(answer).To(HavePrefix(want), request)
		}
	})

	DescribeTable("prints a first NodePool that the API server accepts", func(ctx context.Context, values, expected string) {
		notes := notesManifests(install(ctx, withValues(values, "install", "karpenter", chart)...))
		Expect(notes).To(And(ContainSubstring("kind: NodePool"), ContainSubstring(expected)))
		Expect(api.Apply(ctx, notes, client.DryRunAll)).To(Succeed())
	},
		Entry("with no join mode", "", "userData:"),
		Entry("with UKS", "bootstrap: {uks: {enabled: true}}", "uks:"),
		Entry("with kubeadm", "bootstrap: {kubeadm: {enabled: true}}", "kubeadm:"),
		Entry("with k3s", "bootstrap: {k3s: {enabled: true}}", "k3s:\n      serverURL: https://<server-private-address>:6443"),
		Entry("with RKE2", "bootstrap: {rke2: {enabled: true}}", "rke2:\n      serverURL: https://<server-private-address>:9345"),
		Entry("with Talos", "bootstrap: {talos: {enabled: true}}", "machineConfigSecretRef"),
		Entry("with the interface that the cloud controller manager needs", "", "type: private"),
	)

	DescribeTable("upgrades from the published shape with --reuse-values, and rolls back", func(ctx context.Context, apply string) {
		install(ctx, "install", "karpenter", "test/charts/testdata/published", apply,
			"--set", "settings.clusterName=prod,settings.clusterZone=fi-hel1,credentials.existingSecret=upcloud")
		before := deployment(ctx)

		upgrade := []string{"upgrade", "karpenter", chart, "--reuse-values"}
		Expect(helm(ctx, upgrade...)).Error().To(MatchError(ContainSubstring("--set image.repository=")))
		Expect(helm(ctx, append(upgrade, "--set", "image.repository=registry.example/controller,bootstrap.uks.enabled=true")...)).Error().NotTo(HaveOccurred())

		after := deployment(ctx)
		Expect(after.UID).To(Equal(before.UID))
		Expect(after.Spec.Template.Spec.Containers).To(ConsistOf(HaveField("Image", HavePrefix("registry.example/controller:"))))
		Expect(after.Spec.Template.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms).
			To(ConsistOf(HaveField("MatchExpressions", HaveLen(1))))
		Expect(environment(after)).To(And(
			HaveKeyWithValue("CLUSTER_NAME", "prod"),
			HaveKeyWithValue("CLOUD_CONTROLLER_MANAGER", "true"),
			HaveKeyWithValue("REPAIR_TOLERATION", "10m"),
		))

		Expect(helm(ctx, "rollback", "karpenter", "1")).Error().NotTo(HaveOccurred())
		Expect(deployment(ctx).Spec.Template).To(BeComparableTo(before.Spec.Template))
	},
		Entry("after a client-side install, as Helm 3 makes", "--server-side=false"),
		Entry("after a server-side install", "--server-side=true"),
	)

	DescribeTable("upgrades to another strategy", func(ctx context.Context, apply string) {
		install(ctx, withValues("", "install", "karpenter", chart, apply)...)
		Expect(helm(ctx, withValues("strategy: {type: Recreate}", "upgrade", "karpenter", chart)...)).Error().NotTo(HaveOccurred())
		Expect(deployment(ctx).Spec.Strategy.Type).To(Equal(appsv1.RecreateDeploymentStrategyType))
		Expect(helm(ctx, withValues("{hostNetwork: true, additionalLabels: {team: a}}", "upgrade", "karpenter", chart)...)).Error().NotTo(HaveOccurred())
		Expect(deployment(ctx).Spec.Strategy.RollingUpdate.MaxSurge.IntValue()).To(BeZero())
	},
		Entry("after a client-side install", "--server-side=false"),
		Entry("after a server-side install", "--server-side=true"),
	)

	It("keeps the CRDs and their objects on uninstall, and takes them back on install", func(ctx context.Context) {
		Expect(api.Apply(ctx, notesManifests(install(ctx, withValues("", "install", "karpenter", chart)...)))).To(Succeed())
		Expect(helm(ctx, "uninstall", "karpenter", "karpenter-crd")).Error().NotTo(HaveOccurred())

		Expect(api.Client.Get(ctx, key, &appsv1.Deployment{})).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
		var kept apiextensionsv1.CustomResourceDefinitionList
		Expect(api.Client.List(ctx, &kept)).To(Succeed())
		Expect(kept.Items).To(And(HaveLen(5), HaveEach(HaveField("DeletionTimestamp", BeNil()))))
		Expect(kept.Items).To(HaveEach(HaveField("Annotations", HaveKeyWithValue("argocd.argoproj.io/sync-options", "Prune=false"))))
		Expect(api.Kubectl(ctx, "get", "nodepool/default", "ucnc/default")).Error().NotTo(HaveOccurred())
		Expect(helm(ctx, "install", "karpenter-crd", "charts/karpenter-crd")).Error().NotTo(HaveOccurred())
	})
})
