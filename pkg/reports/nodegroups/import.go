package nodegroups

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/template"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/manifests"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/session"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// Report is the output of import.
type Report struct {
	Cluster struct {
		UUID string `json:"uuid"`
		Name string `json:"name"`
		Zone string `json:"zone"`
	} `json:"cluster"`
	Warnings   []string     `json:"warnings"`
	NodeGroups []Conversion `json:"nodeGroups"`
}

// Import converts the node groups of a UKS cluster, given by name or UUID. If the account has only one, that may be "".
func Import(ctx context.Context, s *session.Session, cluster string) (*Report, error) {
	source, err := readAccount(ctx, s, cluster)
	if err != nil {
		return nil, s.Advised(err)
	}
	unread := s.Offline
	if unread == nil {
		unread = readKubernetes(ctx, s.Kube.Client, source)
	}
	result := &Report{Warnings: []string{}, NodeGroups: Convert(source)}
	result.Cluster.UUID, result.Cluster.Name, result.Cluster.Zone = source.Cluster.UUID, source.Cluster.Name, source.Cluster.Zone
	if unread != nil {
		result.Warnings = append(result.Warnings, fmt.Sprintf("The Kubernetes API was not read: %v.", unread),
			"Labels that were added to the Nodes themselves may be missing, and the names may be taken. "+
				"`kubectl create` overwrites nothing.")
	}
	if unread != nil && len(source.Pods) == 0 {
		result.Warnings = append(result.Warnings, "Without the pods, import could not tell which groups keep data on volumes. "+
			"Every pool here moves pods to save money; for a database, see docs/recipes/database.md.")
	}
	return result, nil
}

// readAccount reads the UKS cluster, its node groups, and their plans and templates from the account.
func readAccount(ctx context.Context, s *session.Session, cluster string) (*Source, error) {
	clusters, err := s.Client.ListManagedClusters(ctx)
	if err != nil {
		return nil, err
	}
	source := &Source{Trial: s.InstanceTypes.Quota.Account().Trial}
	source.Admit = func(class *v1alpha1.UpCloudNodeClass) error { return manifests.AdmitClass(ctx, class) }
	if source.Cluster, err = chooseCluster(clusters, cluster); err != nil {
		return nil, err
	}
	groups, err := s.Client.ListNodeGroups(ctx, source.Cluster.UUID)
	if err != nil {
		return nil, err
	}
	if len(groups) == 0 {
		return nil, fmt.Errorf("UKS cluster %q has no node groups; start from examples/v1alpha1/uks.yaml, with the clusterID %q",
			source.Cluster.Name, source.Cluster.UUID)
	}
	plans, err := s.Client.ListPlans(ctx)
	if err != nil {
		return nil, err
	}
	for _, given := range groups {
		labels := s.InstanceTypes.Labels(given.Plan, source.Cluster.Zone)
		group := Group{NodeGroup: given, GPUModel: labels[v1alpha1.LabelInstanceGPUModel]}
		if i := slices.IndexFunc(plans, func(plan upcloud.Plan) bool { return plan.Name == given.Plan }); i >= 0 {
			group.Listed = &plans[i]
		}
		switch image, err := s.Client.GetStorage(ctx, given.Template); {
		case err == nil:
			group.Image = &image
			group.FollowsCluster = image.Zone == "" && template.UKSVersion(image.Title) != nil
		case !upcloud.IsNotFound(err) && upcloud.KindOf(err) != upcloud.KindForbidden:
			return nil, fmt.Errorf("reading the template of node group %q: %w", given.Name, err)
		}
		source.Groups = append(source.Groups, group)
	}
	return source, nil
}

func chooseCluster(clusters []upcloud.ManagedCluster, wanted string) (upcloud.ManagedCluster, error) {
	matches := lo.Filter(clusters, func(c upcloud.ManagedCluster, _ int) bool {
		return wanted == "" || c.Name == wanted || strings.EqualFold(c.UUID, wanted)
	})
	list := func(clusters []upcloud.ManagedCluster) string {
		return strings.Join(lo.Map(clusters, func(c upcloud.ManagedCluster, _ int) string {
			return "\n" + advice.Printable(fmt.Sprintf("%s  %s  %s", c.UUID, c.Zone, c.Name))
		}), "")
	}
	var none upcloud.ManagedCluster
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(clusters) == 0:
		return none, errors.New("this account has no UKS cluster; use a token of the account that owns it, " +
			"or see docs/tasks/join/README.md for other kinds of cluster")
	case len(matches) > 1:
		return none, fmt.Errorf("say which of these UKS clusters to import, by its name or UUID:%s", list(matches))
	}
	if near := advice.Nearest(wanted, lo.Map(clusters, func(c upcloud.ManagedCluster, _ int) string { return c.Name })); near != "" {
		return none, fmt.Errorf("this account has no UKS cluster %q; did you mean %q? It has:%s", wanted, near, list(clusters))
	}
	return none, fmt.Errorf("this account has no UKS cluster %q; it has:%s", wanted, list(clusters))
}

// readKubernetes adds the cluster's Nodes, pods, NodePools and NodeClasses to the source.
func readKubernetes(ctx context.Context, kube client.Reader, source *Source) error {
	nodes := &corev1.NodeList{}
	if err := kube.List(ctx, nodes); err != nil {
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
		servers += len(group.Servers)
		found += len(group.Nodes)
	}
	if servers > 0 && found == 0 {
		return errors.New("the kubeconfig's cluster has none of these groups' Nodes")
	}
	pods, pools, classes := &corev1.PodList{}, &karpv1.NodePoolList{}, &v1alpha1.UpCloudNodeClassList{}
	// The CRDs need not be installed yet.
	failures := lo.Reject([]error{kube.List(ctx, pods), kube.List(ctx, pools), kube.List(ctx, classes)},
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
