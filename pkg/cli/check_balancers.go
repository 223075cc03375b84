package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	goyaml "go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/sizelimit"
)

const (
	balancersCheck = "load balancers"
	// These are the cloud controller manager's annotation, and its default for loadBalancerMaxBackendMembers.
	nodeSelectorAnnotation = "service.beta.kubernetes.io/upcloud-load-balancer-node-selector"
	maxMembers             = 100
	selectorEnding         = "node-selector"
	// maxSelectorSize is far more than a selector needs.
	maxSelectorSize = 1 << 20
)

// member is a possible backend of a load balancer: an existing Node, or one that a NodePool can launch.
type member struct {
	// pool is empty for a Node that exists.
	pool   string
	labels labels.Set
}

func (m member) zone() string { return m.labels[corev1.LabelTopologyZone] }

// possibleNodes returns a member for each of a NodePool's offerings in a usable zone. It includes offerings that are
// out of stock, since stock comes back.
func possibleNodes(pool *karpv1.NodePool, offerings []offering) []member {
	ofPool := corescheduling.NewNodeClaimTemplate(pool).Requirements
	return lo.FilterMap(offerings, func(o offering, _ int) (member, bool) {
		node := member{pool: pool.Name, labels: labels.Set{}}
		for _, requirements := range []scheduling.Requirements{ofPool, o.instanceType.Requirements, o.Requirements} {
			for key, requirement := range requirements {
				if requirement.Operator() == corev1.NodeSelectorOpIn {
					node.labels[key] = slices.Min(requirement.Values())
				}
			}
		}
		node.labels[corev1.LabelTopologyRegion] = o.Zone()
		return node, o.class.Status.Zone(o.Zone()).Usable()
	})
}

// checkLoadBalancers checks the existing Nodes and those that NodePools could launch, because a single member in a
// second zone breaks an UpCloud load balancer.
func (c *checker) checkLoadBalancers(ctx context.Context) {
	// Another implementation, such as k3s's or MetalLB, has other limits.
	if !c.opts.CloudControllerManager {
		c.pass(balancersCheck, "none is UpCloud's, as the cluster runs without its cloud controller manager")
		return
	}
	services, nodes := &corev1.ServiceList{}, &corev1.NodeList{}
	if err := cmp.Or(c.kube.Client.List(ctx, services), c.kube.Client.List(ctx, nodes)); err != nil {
		c.unchecked(balancersCheck, err)
		return
	}
	members := slices.Concat(c.possibleNodes, lo.Map(nodes.Items, func(node corev1.Node, _ int) member { return member{labels: node.Labels} }))
	members = lo.Reject(members, func(m member, _ int) bool { return m.labels.Has(corev1.LabelNodeExcludeBalancers) })
	balanced := lo.Filter(services.Items, func(service corev1.Service, _ int) bool {
		return service.Spec.Type == corev1.ServiceTypeLoadBalancer && service.Spec.LoadBalancerClass == nil
	})
	if len(balanced) == 0 {
		trouble := memberTrouble(members)
		c.pass(balancersCheck, "no Service has one%s", lo.Ternary(trouble == finding{}, "", "; for one that is added, "+trouble.Message))
		return
	}
	for i := range balanced {
		c.warnOfMisspeltSelector(&balanced[i])
	}
	// Services with the same selector share their verdict.
	for _, group := range lo.PartitionBy(balanced, func(service corev1.Service) string { return service.Annotations[nodeSelectorAnnotation] }) {
		names := lo.Map(group, func(service corev1.Service, _ int) string { return service.Namespace + "/" + service.Name })
		verdict := judgeBalancer(group[0].Annotations[nodeSelectorAnnotation], members)
		c.add(balancersCheck, verdict.Status, some(names)+": "+verdict.Message, verdict.Fix)
	}
}

func (c *checker) warnOfMisspeltSelector(service *corev1.Service) {
	for _, key := range slices.Sorted(maps.Keys(service.Annotations)) {
		// The manager's other annotations share most of this one's key, so only the end tells them apart.
		ending := key[max(len(key)-len(selectorEnding), 0):]
		resembles := strings.Contains(key, "upcloud") && advice.Nearest(ending, []string{selectorEnding}) != ""
		if resembles && key != nodeSelectorAnnotation {
			c.add(balancersCheck, warned, fmt.Sprintf("%s/%s: nothing reads the annotation %s", service.Namespace, service.Name, key), "write "+nodeSelectorAnnotation)
		}
	}
}

func judgeBalancer(annotation string, members []member) finding {
	documented, err := selectMembers(members, annotation, func(text []byte, into any) error { return yaml.Unmarshal(text, into) })
	if err != nil {
		return finding{Status: warned, Message: "the node selector is not a label selector: " + err.Error(), Fix: "correct the annotation " + nodeSelectorAnnotation}
	}
	if trouble := memberTrouble(documented); trouble != (finding{}) {
		return trouble
	}
	if len(documented) == 0 {
		return finding{Status: warned, Message: "no Node or NodePool can be a member", Fix: "check the node selector, and which nodes have the label " + corev1.LabelNodeExcludeBalancers}
	}
	verdict := finding{Status: passed, Message: "the members are in one zone"}
	// The cloud controller manager's published source ignores JSON field names when it decodes the selector, so it sees
	// only keys in lower case.
	if literal, err := selectMembers(members, annotation, goyaml.Unmarshal); err == nil && memberTrouble(literal) != (finding{}) {
		verdict.Message += ", if the cloud controller manager reads the selector; to be sure, repeat it under the keys matchlabels and matchexpressions"
	}
	return verdict
}

func selectMembers(members []member, annotation string, decode func([]byte, any) error) ([]member, error) {
	if err := sizelimit.YAML(annotation, maxSelectorSize); err != nil {
		return nil, err
	}
	wanted := &metav1.LabelSelector{}
	if err := decode([]byte(annotation), wanted); err != nil {
		return nil, err
	}
	selector, err := metav1.LabelSelectorAsSelector(wanted)
	if err != nil {
		return nil, err
	}
	return lo.Filter(members, func(m member, _ int) bool { return selector.Matches(m.labels) }), nil
}

func memberTrouble(members []member) finding {
	zones := lo.GroupBy(members, member.zone)
	delete(zones, "")
	if len(zones) > 1 {
		places := lo.Map(slices.Sorted(maps.Keys(zones)), func(zone string, _ int) string {
			sources := lo.Map(zones[zone], func(m member, _ int) string { return lo.Ternary(m.pool == "", "existing Nodes", "NodePool "+m.pool) })
			return fmt.Sprintf("%s (%s)", zone, some(lo.Uniq(sources)))
		})
		return finding{
			Status: warned, Message: "a load balancer reaches one zone's private network, but its members can be in " + strings.Join(places, " and "),
			Fix: selectorFix(corev1.LabelTopologyZone, busiestZone(zones)),
		}
	}
	if nodes := lo.CountBy(members, func(m member) bool { return m.pool == "" }); nodes > maxMembers {
		return finding{
			Status: warned, Message: fmt.Sprintf("%d Nodes qualify as members, and a load balancer takes %d by default", nodes, maxMembers),
			Fix: selectorFix(karpv1.NodePoolLabelKey, "NAME"),
		}
	}
	return finding{}
}

// busiestZone returns the zone with the most existing Nodes, where a load balancer is likeliest to be.
func busiestZone(zones map[string][]member) string {
	existing := func(zone string) int { return lo.CountBy(zones[zone], func(m member) bool { return m.pool == "" }) }
	return slices.MaxFunc(slices.Sorted(maps.Keys(zones)), func(a, b string) int { return existing(a) - existing(b) })
}

// selectorFix has both spellings: the cloud controller manager's README has the first, and its source reads the second.
func selectorFix(key, value string) string {
	return fmt.Sprintf("choose the members with the Service's annotation %[1]s, such as '{matchLabels: {%[2]s: %[3]s}, matchlabels: {%[2]s: %[3]s}}'",
		nodeSelectorAnnotation, key, value)
}
