package check

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/evacuation"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const apiAddress = "https://api.upcloud.com/1.3"

// checkEvacuations adds a finding for each Node that a user has marked, and none if there is no such Node.
func (c *checker) checkEvacuations(ctx context.Context) {
	nodes := &corev1.NodeList{}
	if !c.list(ctx, Warning, nodes) {
		return
	}
	groupNodes := sync.OnceValues(func() (map[string]string, error) { return c.groupNodes(ctx) })
	for _, node := range lo.ToSlicePtr(nodes.Items) {
		value, annotated := node.Annotations[v1alpha1.AnnotationEvacuate]
		switch state := evacuation.StateOf(node); {
		case !annotated && node.Labels[v1alpha1.AnnotationEvacuate] == "true", annotated && value != "true" && value != "false":
			c.warn(fmt.Sprintf("Node %s is not evacuated, as only the annotation with the value \"true\" counts", node.Name),
				fmt.Sprintf("kubectl annotate --overwrite node %s %s=true", node.Name, v1alpha1.AnnotationEvacuate))
		case value != "true":
		case state.Fix != "":
			c.warn(fmt.Sprintf("Node %s is not being emptied, as %s", node.Name, state.Message), state.Fix)
		case state.Stage == evacuation.Empty:
			c.warn(fmt.Sprintf("Node %s is empty, and still billed: %s", node.Name, state.Message), removal(node, groupNodes))
		default:
			c.pass("Node %s: %s", node.Name, cmp.Or(state.Message, "the controller has not begun"))
		}
	}
}

// removal says how to stop paying for an empty Node.
func removal(node *corev1.Node, groupNodes func() (map[string]string, error)) string {
	if node.Labels[karpv1.NodePoolLabelKey] != "" {
		return "kubectl delete node " + node.Name
	}
	uuid, onUpCloud := upcloud.ParseProviderID(node.Spec.ProviderID)
	if !onUpCloud {
		return "delete its server, and then run kubectl delete node " + node.Name
	}
	paths, err := groupNodes()
	switch {
	case paths[uuid] != "":
		return "DELETE " + apiAddress + paths[uuid]
	case err != nil:
		return fmt.Sprintf("if it is in a UKS node group, DELETE %s/kubernetes/CLUSTER_UUID/node-groups/GROUP/%s; "+
			"the groups are unknown: %v", apiAddress, node.Name, err)
	default:
		return fmt.Sprintf("stop its server, DELETE %s/server/%s, delete its root disk, and run kubectl delete node %s",
			apiAddress, uuid, node.Name)
	}
}

// groupNodes returns the API's path of each node of a UKS node group, by its server's UUID.
func (c *checker) groupNodes(ctx context.Context) (map[string]string, error) {
	if !c.hasAccount {
		return nil, upcloud.ErrNoCredentials
	}
	clusters, err := c.Client.ListManagedClusters(ctx)
	paths := map[string]string{}
	for _, cluster := range clusters {
		groups, groupsErr := c.Client.ListNodeGroups(ctx, cluster.UUID)
		err = cmp.Or(err, groupsErr)
		for _, group := range groups {
			for _, server := range group.Servers {
				paths[server.UUID] = fmt.Sprintf("/kubernetes/%s/node-groups/%s/%s", cluster.UUID, group.Name, server.Name)
			}
		}
	}
	return paths, err
}
