package check

import (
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
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/plans"
)

const (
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

func (m member) exists() bool { return m.pool == "" }

func (m member) source() string {
	if m.exists() {
		return "existing Nodes"
	}
	return "NodePool " + m.pool
}

// possibleNodes returns a member for each of a NodePool's offerings in a usable zone. It includes offerings that are
// out of stock, since stock comes back.
func possibleNodes(pool *karpv1.NodePool, offerings []plans.Offering) []member {
	ofPool := corescheduling.NewNodeClaimTemplate(pool).Requirements
	return lo.FilterMap(offerings, func(o plans.Offering, _ int) (member, bool) {
		node := member{pool: pool.Name, labels: labels.Set{}}
		for _, requirements := range []scheduling.Requirements{ofPool, o.InstanceType.Requirements, o.Requirements} {
			for key, requirement := range requirements {
				if requirement.Operator() == corev1.NodeSelectorOpIn {
					node.labels[key] = slices.Min(requirement.Values())
				}
			}
		}
		node.labels[corev1.LabelTopologyRegion] = o.Zone()
		return node, o.Class.Status.Zone(o.Zone()).Usable()
	})
}

// checkLoadBalancers checks the existing Nodes and those that NodePools could launch, because a single member in a
// second zone breaks an UpCloud load balancer.
func (c *checker) checkLoadBalancers(ctx context.Context) {
	c.begin("load balancers")
	// Another implementation, such as k3s's or MetalLB, has other limits.
	if !c.Options.CloudControllerManager {
		c.pass("none is UpCloud's, as the cluster runs without its cloud controller manager")
		return
	}
	services, nodes := &corev1.ServiceList{}, &corev1.NodeList{}
	if !c.list(ctx, Warning, services, nodes) {
		return
	}
	existing := lo.Map(nodes.Items, func(node corev1.Node, _ int) member { return member{labels: node.Labels} })
	members := lo.Reject(slices.Concat(c.possibleNodes, existing), func(m member, _ int) bool {
		return m.labels.Has(corev1.LabelNodeExcludeBalancers)
	})
	balanced := lo.Filter(services.Items, func(service corev1.Service, _ int) bool {
		return service.Spec.Type == corev1.ServiceTypeLoadBalancer && service.Spec.LoadBalancerClass == nil
	})
	if len(balanced) == 0 {
		message := "no Service has one"
		if problem := membersProblem(members); problem != nil {
			message += "; for one that is added, " + problem.Message
		}
		c.pass("%s", message)
		return
	}
	for i := range balanced {
		c.warnOfMisspeltSelector(&balanced[i])
	}
	// Services with the same selector share their verdict.
	selectorOf := func(service corev1.Service) string { return service.Annotations[nodeSelectorAnnotation] }
	for _, group := range lo.PartitionBy(balanced, selectorOf) {
		names := lo.Map(group, func(service corev1.Service, _ int) string { return service.Namespace + "/" + service.Name })
		verdict := checkSelector(selectorOf(group[0]), members)
		c.add(verdict.Status, firstFew(names)+": "+verdict.Message, verdict.Fix)
	}
}

func (c *checker) warnOfMisspeltSelector(service *corev1.Service) {
	for _, key := range slices.Sorted(maps.Keys(service.Annotations)) {
		// The manager's other annotations share most of this one's key, so only the end tells them apart.
		ending := key[max(len(key)-len(selectorEnding), 0):]
		resembles := strings.Contains(key, "upcloud") && advice.Nearest(ending, []string{selectorEnding}) != ""
		if resembles && key != nodeSelectorAnnotation {
			c.warn(fmt.Sprintf("%s/%s: nothing reads the annotation %s", service.Namespace, service.Name, key),
				"write "+nodeSelectorAnnotation)
		}
	}
}

func checkSelector(annotation string, members []member) *Finding {
	documented, err := selectMembers(members, annotation, func(text []byte, into any) error { return yaml.Unmarshal(text, into) })
	if err != nil {
		return warning("the node selector is not a label selector: "+err.Error(), "correct the annotation "+nodeSelectorAnnotation)
	}
	if problem := membersProblem(documented); problem != nil {
		return problem
	}
	if len(documented) == 0 {
		return warning("no Node or NodePool can be a member",
			"check the node selector, and which nodes have the label "+corev1.LabelNodeExcludeBalancers)
	}
	verdict := &Finding{Status: OK, Message: "the members are in one zone"}
	// The cloud controller manager's published source ignores JSON field names when it decodes the selector, so it sees
	// only keys in lower case.
	if literal, err := selectMembers(members, annotation, goyaml.Unmarshal); err == nil && membersProblem(literal) != nil {
		verdict.Message += ", if the cloud controller manager reads the selector; " +
			"to be sure, repeat it under the keys matchlabels and matchexpressions"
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

// membersProblem returns why a load balancer cannot have these members, or nil.
func membersProblem(members []member) *Finding {
	zones := lo.GroupBy(members, member.zone)
	delete(zones, "")
	if len(zones) > 1 {
		places := lo.Map(slices.Sorted(maps.Keys(zones)), func(zone string, _ int) string {
			return fmt.Sprintf("%s (%s)", zone, firstFew(lo.UniqMap(zones[zone], func(m member, _ int) string { return m.source() })))
		})
		return warning("a load balancer reaches one zone's private network, but its members can be in "+strings.Join(places, " and "),
			selectorFix(corev1.LabelTopologyZone, busiestZone(zones)))
	}
	if nodes := lo.CountBy(members, member.exists); nodes > maxMembers {
		return warning(fmt.Sprintf("%d Nodes qualify as members, and a load balancer takes %d by default", nodes, maxMembers),
			selectorFix(karpv1.NodePoolLabelKey, "NAME"))
	}
	return nil
}

// busiestZone returns the zone with the most existing Nodes, where a load balancer is likeliest to be.
func busiestZone(zones map[string][]member) string {
	existing := func(zone string) int { return lo.CountBy(zones[zone], member.exists) }
	return slices.MaxFunc(slices.Sorted(maps.Keys(zones)), func(a, b string) int { return existing(a) - existing(b) })
}

// selectorFix has both spellings: the cloud controller manager's README has the first, and its source reads the second.
func selectorFix(key, value string) string {
	return fmt.Sprintf("choose the members with the Service's annotation %[1]s, "+
		"such as '{matchLabels: {%[2]s: %[3]s}, matchlabels: {%[2]s: %[3]s}}'", nodeSelectorAnnotation, key, value)
}
