package nodeclass

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	"sigs.k8s.io/karpenter/pkg/utils/pretty"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/join"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// ReasonIPFilter is the reason of a class whose nodes may not pass their UKS cluster's IP filter.
const ReasonIPFilter = "ControlPlaneIPFilter"

// publicNetworkSize is the number of addresses in most of UpCloud's public networks, of which each zone has several. A
// filter that admits fewer cannot cover the addresses that new servers get.
const publicNetworkSize = 1 << 10

// trialPorts are those that a trial account's firewall lets a server connect to.
var trialPorts = []string{"53", "80", "123", "443", "8080"}

// route is how a class's nodes reach the API server. What one class's nodes prove holds for any class with the same.
type route struct {
	mode v1alpha1.Mode
	// stated is the endpoint that the class gives, if any.
	stated string
	// direct means that nodes leave by a public address of their own, and not through a NAT gateway.
	direct bool
}

func routeOf(class *v1alpha1.UpCloudNodeClass) route {
	hasGateway := class.Status.UKS != nil && class.Status.UKS.PrivateNodes
	direct := class.PublicIPv4Count() > 0 && !hasGateway
	return route{mode: class.Spec.Bootstrap.Mode(), stated: join.StatedEndpoint(class.Spec.Bootstrap), direct: direct}
}

// obstacle is something on a route that may keep nodes from joining. The zero value is none.
type obstacle struct {
	reason, cause, fix string
	// blocks means that, by UpCloud's documentation, no node gets past it.
	blocks bool
}

// checkRoute returns the problem of ControlPlaneReachable. It makes the class unready if an obstacle blocks its nodes,
// unless nodes have got past it: UpCloud does not document how UKS's own nodes pass the filter, and ours may too.
func (r *resolution) checkRoute(ctx context.Context) problem {
	found := lo.Compact([]obstacle{r.filterObstacle(), r.trialObstacle(ctx)})
	if len(found) == 0 {
		return problem{}
	}
	worst := lo.FindOrElse(found, found[0], func(o obstacle) bool { return o.blocks })
	joined, err := r.nodesHaveJoined(ctx)
	outcome := "nodes may be unable to join"
	switch {
	case joined && !worst.blocks:
		return problem{}
	case joined:
		outcome = "new nodes may be unable to join, although earlier ones have"
	case worst.blocks && err == nil:
		outcome = "no node could join, and no server is bought"
		r.invalid(worst.reason, "%s, so %s; %s", worst.cause, outcome, worst.fix)
	}
	return problem{worst.reason, fmt.Sprintf("%s, so %s; %s", worst.cause, outcome, worst.fix)}
}

func (r *resolution) filterObstacle() obstacle {
	way := routeOf(r.class)
	admitted, readable := publicAddressesIn(r.ipFilter)
	if r.class.Status.UKS == nil || r.ipFilter == nil || admitted == 1<<32 || isPrivateURL(way.stated) {
		return obstacle{}
	}
	found := obstacle{
		reason: ReasonIPFilter,
		cause:  fmt.Sprintf("the control_plane_ip_filter of UKS cluster %q admits ", r.class.Status.UKS.Name),
		fix:    "add the address of the nodes' NAT gateway to the filter",
		blocks: admitted == 0,
	}
	if len(r.ipFilter) == 0 {
		found.cause += "no address"
	} else {
		found.cause += "only " + pretty.Slice(r.ipFilter, 5)
	}
	if way.direct {
		found.cause += ", and each server gets a public address that is not known beforehand"
		found.fix = "add 0.0.0.0/0 to the filter, or use nodes without a public interface and add the address of their NAT gateway"
		found.blocks = admitted < publicNetworkSize
	}
	// An endpoint of the user's own may be a proxy that the filter admits.
	found.blocks = found.blocks && readable && way.stated == ""
	return found
}

// publicAddressesIn counts the public IPv4 addresses that a filter admits, and reports whether each entry could be read.
func publicAddressesIn(filter []string) (count uint64, readable bool) {
	var blocks []netip.Prefix
	for _, entry := range filter {
		if block, err := netip.ParsePrefix(entry); err == nil {
			blocks = append(blocks, block.Masked())
		} else if address, err := netip.ParseAddr(entry); err == nil {
			blocks = append(blocks, netip.PrefixFrom(address, address.BitLen()))
		}
	}
	// In this order, a block comes directly before those that it contains.
	slices.SortFunc(blocks, func(a, b netip.Prefix) int { return cmp.Or(a.Addr().Compare(b.Addr()), a.Bits()-b.Bits()) })
	var last netip.Prefix
	for _, block := range blocks {
		private := block.Addr().IsPrivate() && block.Bits() >= 8
		if block.Addr().Is4() && !private && !last.Contains(block.Addr()) {
			count += 1 << (32 - block.Bits())
			last = block
		}
	}
	return count, len(blocks) == len(filter)
}

func (r *resolution) trialObstacle(ctx context.Context) obstacle {
	way := routeOf(r.class)
	// Where a class's own user data connects is unknown.
	if way.mode == "" || !r.InstanceTypes.Quota.Account().Trial {
		return obstacle{}
	}
	found := obstacle{
		reason: string(upcloud.KindTrial),
		cause:  "this is a trial account, whose firewall lets servers connect out only to ports " + strings.Join(trialPorts, ", "),
		fix:    upcloud.KindTrial.Advice() + ", or have nodes reach the API server over a private network",
	}
	endpoint := r.Joins.Endpoint(ctx, r.class.Spec.Bootstrap)
	target, err := url.Parse(endpoint)
	if endpoint == "" || err != nil {
		return found
	}
	// UKS's own endpoint is public. Any other name may stand for a private address.
	_, notAddress := netip.ParseAddr(target.Hostname())
	uksEndpoint := way.mode == v1alpha1.ModeUKS && way.stated == ""
	public := uksEndpoint || (notAddress == nil && !isPrivateURL(endpoint))
	// The firewall does not see private networks. Whether a trial limits the utility network or a gateway is unknown.
	unfiltered := !public && isPrivateURL(endpoint) && r.class.HasPrivateInterface()
	port := cmp.Or(target.Port(), "443")
	if unfiltered || slices.Contains(trialPorts, port) {
		return obstacle{}
	}
	found.cause += ", and the API server is on port " + port
	found.blocks = public && way.direct
	return found
}

func isPrivateURL(endpoint string) bool {
	target, err := url.Parse(endpoint)
	if err != nil {
		return false
	}
	address, _ := netip.ParseAddr(target.Hostname())
	return address.IsPrivate() || address.IsLoopback()
}

// nodesHaveJoined reports whether nodes get through on the class's route: a kubelet reports now, or a NodePool's latest
// nodes registered. The second holds for a pool that has since scaled to zero.
func (r *resolution) nodesHaveJoined(ctx context.Context) (bool, error) {
	classes, pools, nodes := &v1alpha1.UpCloudNodeClassList{}, &karpv1.NodePoolList{}, &corev1.NodeList{}
	err := cmp.Or(
		r.Kube.List(ctx, classes, client.UnsafeDisableDeepCopy), r.Kube.List(ctx, pools, client.UnsafeDisableDeepCopy),
		r.Kube.List(ctx, nodes, client.HasLabels{v1alpha1.LabelNodeClass}, client.UnsafeDisableDeepCopy),
	)
	if meta.IsNoMatchError(err) {
		// The CRDs are not installed yet.
		return false, nil
	}
	if err != nil {
		return false, err
	}
	sameRoute := sets.New[string]()
	for i := range classes.Items {
		if routeOf(&classes.Items[i]) == routeOf(r.class) {
			sameRoute.Insert(classes.Items[i].Name)
		}
	}
	reports := func(node corev1.Node) bool {
		ready := nodeutils.GetCondition(&node, corev1.NodeReady)
		return sameRoute.Has(node.Labels[v1alpha1.LabelNodeClass]) && ready.Status != corev1.ConditionUnknown
	}
	registers := func(pool karpv1.NodePool) bool {
		return v1alpha1.UsesNodeClass(&pool) && sameRoute.Has(v1alpha1.ClassNameOf(&pool)) &&
			pool.StatusConditions(status.WithObservedOnly()).Get(karpv1.ConditionTypeNodeRegistrationHealthy).IsTrue()
	}
	return slices.ContainsFunc(nodes.Items, reports) || slices.ContainsFunc(pools.Items, registers), nil
}
