package upcloud

import (
	"context"
	"net/url"
	"slices"

	"github.com/samber/lo"
)

type Zone struct {
	ID          string `json:"id"`
	Description string `json:"description"`
}

// ZoneIDs returns the zones' IDs, sorted.
func ZoneIDs(zones []Zone) []string {
	return slices.Sorted(slices.Values(lo.Map(zones, func(zone Zone, _ int) string { return zone.ID })))
}

type Network struct {
	UUID   string `json:"uuid"`
	Name   string `json:"name"`
	Type   string `json:"type"`
	Zone   string `json:"zone"`
	Labels Labels `json:"labels"`
}

// ListZones returns the zones that the account can use.
func (c *Client) ListZones(ctx context.Context) ([]Zone, error) {
	const operation = "list zones"
	zones, err := read(ctx, c, operation, "/zone", at[[]Zone]("zones", "zone"))
	if err == nil && len(zones) == 0 {
		return nil, empty(operation)
	}
	return zones, err
}

// ListPrivateNetworks returns the account's own networks in a zone.
func (c *Client) ListPrivateNetworks(ctx context.Context, zone string) ([]Network, error) {
	const operation = "list networks"
	networks, err := read(ctx, c, operation, "/network/?zone="+url.QueryEscape(zone), at[[]Network]("networks", "network"))
	if err == nil && len(networks) == 0 {
		return nil, empty(operation)
	}
	return slices.DeleteFunc(networks, func(n Network) bool { return n.Type != "private" || n.Zone != zone }), err
}

// ServerGroup spreads servers over hosts.
type ServerGroup struct {
	UUID  string `json:"uuid"`
	Title string `json:"title"`
}

func (c *Client) GetServerGroup(ctx context.Context, uuid string) (ServerGroup, error) {
	return readResource(ctx, c, serverGroupCollection, uuid, call{operation: "get server group"}, at[ServerGroup]("server_group"))
}

func (c *Client) ListServerGroups(ctx context.Context) ([]ServerGroup, error) {
	return readOptional(ctx, c, "list server groups", "/server-group", at[[]ServerGroup]("server_groups", "server_group"))
}
