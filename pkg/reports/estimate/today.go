package estimate

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/published"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// server is what a Node of the cluster is billed for.
type server struct {
	pricing.Node
	// inAccount is false if the server could not be read from the account, and was inferred from the Node's labels.
	inAccount bool
}

// readServers finds the server of each Node that has one.
func (e *estimator) readServers(ctx context.Context) error {
	uuids, err := e.serverUUIDs(ctx)
	if err != nil {
		return err
	}
	found := make([]*server, len(e.cluster.nodes))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, node := range e.cluster.nodes {
		group.Go(func() (err error) {
			found[i], err = e.serverOf(ctx, node, uuids[node.Name])
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, node := range e.cluster.nodes {
		if found[i] != nil {
			e.servers[node.Name] = *found[i]
		}
	}
	if guessed := lo.CountBy(lo.Values(e.servers), func(s server) bool { return !s.inAccount }); guessed > 0 {
		e.assume("Today's nodes that could not be read from the account (%d) are priced by their labels, "+
			"with their plan's disk or 50 GB, and one public address.", guessed)
	}
	return nil
}

// serverUUIDs returns the UUID of each Node's server, from the provider ID. Without a cloud controller manager a Node
// has no provider ID, or one from k3s or RKE2. It is then matched by hostname, if exactly one server has that name.
func (e *estimator) serverUUIDs(ctx context.Context) (map[string]string, error) {
	uuids := map[string]string{}
	if e.ListPrices {
		return uuids, nil
	}
	var unnamed []*corev1.Node
	for _, node := range e.cluster.nodes {
		if uuid, ours := upcloud.ParseProviderID(node.Spec.ProviderID); ours {
			uuids[node.Name] = uuid
		} else if cloud, _, _ := strings.Cut(node.Spec.ProviderID, "://"); cloud == "" || cloud == "k3s" || cloud == "rke2" {
			unnamed = append(unnamed, node)
		}
	}
	if len(unnamed) == 0 {
		return uuids, nil
	}
	servers, err := e.Providers.Client.ListAllServers(ctx)
	if err != nil && upcloud.KindOf(err) != upcloud.KindForbidden {
		return nil, fmt.Errorf("looking for the server of Node %s: %w", unnamed[0].Name, err)
	}
	full := lo.GroupBy(servers, func(s upcloud.Server) string { return s.Hostname })
	// A Node may be named after only the first label of its server's hostname.
	short := lo.GroupBy(servers, func(s upcloud.Server) string { return strings.Split(s.Hostname, ".")[0] })
	for _, node := range unnamed {
		if matches := lo.CoalesceSliceOrEmpty(full[node.Name], short[node.Name]); len(matches) == 1 {
			uuids[node.Name] = matches[0].UUID
			e.assume("Nodes with no provider ID of UpCloud's are taken for the account's servers with their hostnames.")
		}
	}
	return uuids, nil
}

// serverOf returns nil if neither the account nor the Node's labels say what the server is.
func (e *estimator) serverOf(ctx context.Context, node *corev1.Node, uuid string) (*server, error) {
	if uuid != "" {
		found, err := e.Providers.Client.GetServer(ctx, uuid)
		if err == nil {
			plan := &upcloud.Plan{Name: found.Plan, Cores: found.Size.Cores, MemoryMiB: found.Size.MemoryMiB}
			if shape, known := e.Providers.InstanceTypes.Shape(&v1alpha1.UpCloudNodeClass{}, found.Plan, found.Zone); known {
				plan = shape.Plan
			}
			return &server{inAccount: true, Node: pricing.Node{Plan: plan, Zone: found.Zone}.WithSize(found.Size)}, nil
		}
		if !upcloud.IsNotFound(err) && upcloud.KindOf(err) != upcloud.KindForbidden {
			return nil, fmt.Errorf("reading the server of Node %s: %w", node.Name, err)
		}
	}
	zone := cmp.Or(node.Labels[corev1.LabelTopologyZone], node.Labels[corev1.LabelTopologyRegion],
		lo.FirstOrEmpty(e.Zones), e.Options.ClusterZone, published.DefaultZone)
	plan := node.Labels[corev1.LabelInstanceTypeStable]
	if shape, known := e.Providers.InstanceTypes.Shape(&v1alpha1.UpCloudNodeClass{}, plan, zone); known {
		return &server{Node: shape.Node}, nil
	}
	return nil, nil
}

// today prices the cluster's current nodes. A node is marked as staying if one of its pods has no place in the new
// fleet.
func (e *estimator) today(b *buyer) *Today {
	stays := lo.Assign(e.cluster.stays)
	for uid := range b.unplaced {
		if pod := e.cluster.running[uid]; pod != nil {
			stays[pod.Spec.NodeName] = "a pod of it has no place on a new node"
		}
	}
	return e.priceNodes(stays)
}

// PriceNodes returns what some Nodes cost, whoever manages them.
func PriceNodes(ctx context.Context, config Config, nodes []*corev1.Node) (*Today, error) {
	e := &estimator{Config: config, Workloads: &Workloads{cluster: &cluster{nodes: nodes}}, servers: map[string]server{}}
	if err := e.readServers(ctx); err != nil {
		return nil, err
	}
	return e.priceNodes(nil), nil
}

func (e *estimator) priceNodes(stays map[string]string) *Today {
	today := &Today{Nodes: lo.Map(e.cluster.nodes, func(node *corev1.Node, _ int) CurrentNode {
		current := CurrentNode{
			Name: node.Name, Stays: stays[node.Name],
			Plan: node.Labels[corev1.LabelInstanceTypeStable], Zone: node.Labels[corev1.LabelTopologyZone],
		}
		if s, known := e.servers[node.Name]; known {
			current.Plan, current.Zone = s.Plan.Name, s.Zone
			if price, priced := e.Providers.InstanceTypes.PriceOf(s.Node); priced {
				current.Cost = new(bill.Cost(price).Rounded())
			}
		}
		return current
	})}
	today.Cost = bill.Sum(today.Nodes, knownCost).Rounded()
	return today
}

func knownCost(node CurrentNode) bill.Cost { return lo.FromPtr(node.Cost) }

// saving returns the cost of the replaced nodes less that of the new fleet. It is nil if one of those nodes has no
// known price.
func (e *estimator) saving(today *Today, fleet *Fleet) *Saving {
	going, staying := lo.FilterReject(today.Nodes, func(node CurrentNode, _ int) bool { return node.Stays == "" })
	if unpriced := lo.Filter(going, func(node CurrentNode, _ int) bool { return node.Cost == nil }); len(unpriced) > 0 {
		remedy := "Neither a provider ID nor a hostname picks out one server of this account."
		if e.ListPrices {
			remedy = "Set UPCLOUD_TOKEN to read their plans from the account."
		}
		e.assume("No saving is given, as the price of some of today's nodes (%d) is unknown, such as %s. %s",
			len(unpriced), unpriced[0].Name, remedy)
		return nil
	}
	if today.Hourly == 0 {
		return nil
	}
	if len(staying) == 0 {
		cheapest := lo.MinBy(going, func(a, b CurrentNode) bool { return a.Hourly < b.Hourly })
		e.assume("The saving leaves out the one fixed node that the controller needs to run on. "+
			"The cheapest of today's costs %.2f %s a month.", cheapest.Monthly, e.Providers.InstanceTypes.Currency())
	}
	saved := bill.Sum(going, knownCost).Plus(fleet.Times(-1)).Rounded()
	return &Saving{Cost: saved, Share: saved.ShareOf(today.Cost)}
}
