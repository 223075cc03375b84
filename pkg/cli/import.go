package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/template"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/nodegroups"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

func importCommand() command {
	return command{
		name: "import", arguments: "[CLUSTER]", summary: "Print NodePools and NodeClasses for a UKS cluster's node groups.", formats: []string{"yaml", formatJSON},
		details: "CLUSTER is a name or a UUID, and may be left out if the account has one cluster. The output says what was chosen and\n" +
			"what could not be carried over. With the cluster's kubeconfig it also keeps the Node labels that pods select on, and\n" +
			"avoids the names of existing NodePools and NodeClasses.\n\n" + settingsHelp,
		define: func(flags *pflag.FlagSet) func(context.Context, *invocation) error {
			standalone := flags.Bool("no-cluster", false, "Read only the UpCloud account, and not the Kubernetes API.")
			addSettingsFlags(flags)
			return func(ctx context.Context, in *invocation) error { return runImport(ctx, in, !*standalone) }
		},
	}
}

func runImport(ctx context.Context, in *invocation, useCluster bool) error {
	s, err := openCatalogue(ctx, in, useCluster)
	if err != nil {
		return err
	}
	source, err := s.importSource(ctx)
	if err != nil {
		return advised(err)
	}
	unread := s.offline
	if unread == nil {
		unread = s.addClusterToImport(ctx, source)
	}
	result := newImportResult(source, nodegroups.Convert(source), unread)
	if in.format == formatJSON {
		return writeJSON(in.stdout, result)
	}
	if err := result.writeYAML(in.stdout); err != nil {
		return err
	}
	// Also say so on standard error, since a user who pipes the output to kubectl never sees the YAML comments.
	if omitted := lo.SumBy(result.NodeGroups, func(g importedGroup) int { return len(g.NotCarriedOver) }); omitted > 0 {
		in.note("%s could not be carried over. The comments in the output list them.", count(omitted, "setting"))
	}
	return nil
}

// importSource reads the UKS cluster, its node groups, and their plans and templates from the account.
func (s *session) importSource(ctx context.Context) (*nodegroups.Source, error) {
	clusters, err := s.Client.ListManagedClusters(ctx)
	if err != nil {
		return nil, err
	}
	source := &nodegroups.Source{Trial: s.InstanceTypes.Quota.Account().Trial, Admit: func(class *v1alpha1.UpCloudNodeClass) error { return refusalOf(ctx, class) }}
	if source.Cluster, err = clusterToImport(clusters, lo.FirstOrEmpty(s.args)); err != nil {
		return nil, err
	}
	groups, err := s.Client.ListNodeGroups(ctx, source.Cluster.UUID)
	if err != nil {
		return nil, err
	}
	if len(groups) == 0 {
		return nil, fmt.Errorf("UKS cluster %q has no node groups; start from examples/v1alpha1/uks.yaml, with the clusterID %q", source.Cluster.Name, source.Cluster.UUID)
	}
	plans, err := s.Client.ListPlans(ctx)
	if err != nil {
		return nil, err
	}
	for _, given := range groups {
		group := nodegroups.Group{NodeGroup: given, GPUModel: s.InstanceTypes.Labels(given.Plan, source.Cluster.Zone)[v1alpha1.LabelInstanceGPUModel]}
		if i := slices.IndexFunc(plans, func(plan upcloud.Plan) bool { return plan.Name == given.Plan }); i >= 0 {
			group.Listed = &plans[i]
		}
		switch image, err := s.Client.GetStorage(ctx, given.Template); {
		case err == nil:
			group.Image, group.FollowsCluster = &image, image.Zone == "" && template.UKSVersion(image.Title) != nil
		case !upcloud.IsNotFound(err) && upcloud.KindOf(err) != upcloud.KindForbidden:
			return nil, fmt.Errorf("reading the template of node group %q: %w", given.Name, err)
		}
		source.Groups = append(source.Groups, group)
	}
	return source, nil
}

// refusalOf returns the errors for which the API server would reject a class, or nil.
func refusalOf(ctx context.Context, class *v1alpha1.UpCloudNodeClass) error {
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(class)
	if err != nil {
		return err
	}
	_, flaws := admit(ctx, &unstructured.Unstructured{Object: object}, &v1alpha1.UpCloudNodeClass{})
	return errors.Join(lo.Map(flaws, func(f flaw, _ int) error { return errors.New(f.message) })...)
}

func clusterToImport(clusters []upcloud.ManagedCluster, wanted string) (upcloud.ManagedCluster, error) {
	matches := lo.Filter(clusters, func(c upcloud.ManagedCluster, _ int) bool {
		return wanted == "" || c.Name == wanted || strings.EqualFold(c.UUID, wanted)
	})
	list := func(clusters []upcloud.ManagedCluster) string {
		return strings.Join(lo.Map(clusters, func(c upcloud.ManagedCluster, _ int) string {
			return "\n" + printable(fmt.Sprintf("%s  %s  %s", c.UUID, c.Zone, c.Name))
		}), "")
	}
	var none upcloud.ManagedCluster
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(clusters) == 0:
		return none, errors.New("this account has no UKS cluster; use a token of the account that owns it, or see docs/tasks/join/README.md for other kinds of cluster")
	case len(matches) > 1:
		return none, fmt.Errorf("say which of these UKS clusters to import, by its name or UUID:%s", list(matches))
	}
	if near := advice.Nearest(wanted, lo.Map(clusters, func(c upcloud.ManagedCluster, _ int) string { return c.Name })); near != "" {
		return none, fmt.Errorf("this account has no UKS cluster %q; did you mean %q? It has:%s", wanted, near, list(clusters))
	}
	return none, fmt.Errorf("this account has no UKS cluster %q; it has:%s", wanted, list(clusters))
}

// addClusterToImport adds the cluster's Nodes, pods, NodePools and NodeClasses to the source.
func (s *session) addClusterToImport(ctx context.Context, source *nodegroups.Source) error {
	nodes := &corev1.NodeList{}
	if err := s.kube.Client.List(ctx, nodes); err != nil {
		return err
	}
	byServer := lo.KeyBy(nodes.Items, func(node corev1.Node) string {
		uuid, _ := upcloud.ParseProviderID(node.Spec.ProviderID)
		return uuid
	})
	var servers, found int
	for i := range source.Groups {
		group := &source.Groups[i]
		for _, server := range group.Servers {
			if node, ok := byServer[server.UUID]; ok && server.UUID != "" {
				group.Nodes = append(group.Nodes, node)
			}
		}
		servers, found = servers+len(group.Servers), found+len(group.Nodes)
	}
	if servers > 0 && found == 0 {
		return errors.New("the kubeconfig's cluster has none of these groups' Nodes")
	}
	pods, pools, classes := &corev1.PodList{}, &karpv1.NodePoolList{}, &v1alpha1.UpCloudNodeClassList{}
	// The CRDs need not be installed yet.
	failures := lo.Reject([]error{s.kube.Client.List(ctx, pods), s.kube.Client.List(ctx, pools), s.kube.Client.List(ctx, classes)},
		func(err error, _ int) bool { return meta.IsNoMatchError(err) })
	source.Pods = pods.Items
	for i := range pools.Items {
		source.Existing = append(source.Existing, pools.Items[i].ObjectMeta)
	}
	for i := range classes.Items {
		source.Existing = append(source.Existing, classes.Items[i].ObjectMeta)
	}
	return errors.Join(failures...)
}
