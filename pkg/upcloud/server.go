package upcloud

import (
	"context"
	"encoding/json"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	sdktypes "github.com/UpCloudLtd/upcloud-go-api/v8/upcloud"
	"github.com/UpCloudLtd/upcloud-go-api/v8/upcloud/request"
)

type ServerState string

const (
	// ServerMaintenance covers any operation in progress, creation included.
	ServerMaintenance   ServerState = "maintenance"
	ServerStarted       ServerState = "started"
	ServerStopped       ServerState = "stopped"
	ServerError         ServerState = "error"
	ServerPendingDelete ServerState = "pending_delete"
)

const (
	serversPerPage = 1000
	// StopTimeout is how long the operating system gets to flush its disks before the power is cut.
	StopTimeout = 30 * time.Second
	// CustomPlan is the plan of a server that is billed by its cores and its memory.
	CustomPlan = "custom"
	// RootDiskAddress is where a server's first disk is attached. UpCloud marks the root disk in no other way.
	RootDiskAddress = "virtio:0"
)

// Server is a cloud server. An entry of a list has no disks and no addresses, and its Size counts neither.
type Server struct {
	UUID     string
	Hostname string
	Zone     string
	Plan     string
	State    ServerState
	Created  time.Time
	Labels   Labels
	Disks    []AttachedDisk
	// Addresses include floating ones.
	Addresses []netip.Addr
	// Size is zero if any part of it could not be read.
	Size ServerSize
}

// AttachedDisk is a disk as its server describes it.
type AttachedDisk struct {
	UUID    string `json:"storage"`
	Title   string `json:"storage_title"`
	Address string `json:"address"`
	Labels  Labels `json:"labels"`
}

// ServerSize is what a server is billed for, apart from the volumes and the floating addresses that are attached to it.
type ServerSize struct {
	Cores, MemoryMiB int
	// DiskGB and DiskTier are those of the root disk.
	DiskGB     int
	DiskTier   string
	PublicIPv4 int
}

// ListServers asks for the servers with a label. Callers check the label again, as a dropped filter returns them all.
func (c *Client) ListServers(ctx context.Context, key, value string) ([]Server, error) {
	return c.listServers(ctx, url.Values{"label": {key + "=" + value}})
}

// ListAllServers returns the account's servers, whatever their labels.
func (c *Client) ListAllServers(ctx context.Context) ([]Server, error) {
	return c.listServers(ctx, url.Values{})
}

func (c *Client) listServers(ctx context.Context, query url.Values) ([]Server, error) {
	return readPages(ctx, c, paged[Server]{
		operation: "list servers", path: "/server/", query: query, size: serversPerPage,
		decode: at[[]Server]("servers", "server"), id: func(s Server) string { return s.UUID },
	})
}

func (c *Client) GetServer(ctx context.Context, uuid string) (Server, error) {
	return readResource(ctx, c, serverCollection, uuid, call{operation: "get server"}, at[Server]("server"))
}

// StopServer begins an orderly shutdown, which turns hard after StopTimeout.
func (c *Client) StopServer(ctx context.Context, uuid string) error {
	return c.change(ctx, serverCollection, uuid, call{
		operation: "stop server", method: http.MethodPost, path: "/stop",
		body: request.StopServerRequest{StopType: request.ServerStopTypeSoft, Timeout: StopTimeout},
	})
}

// RestartServer begins an orderly restart, which turns hard after StopTimeout.
func (c *Client) RestartServer(ctx context.Context, uuid string) error {
	return c.change(ctx, serverCollection, uuid, call{
		operation: "restart server", method: http.MethodPost, path: "/restart",
		// "destroy" is UpCloud's word for cutting the power.
		body: request.RestartServerRequest{
			StopType: request.ServerStopTypeSoft, Timeout: StopTimeout, TimeoutAction: request.RestartTimeoutActionDestroy,
		},
	})
}

// DeleteServer deletes a stopped server and keeps its disks. There is no way here to delete them with it, because
// UpCloud would take attached volumes too.
func (c *Client) DeleteServer(ctx context.Context, uuid string) error {
	return c.change(ctx, serverCollection, uuid, call{operation: "delete server", method: http.MethodDelete})
}

// SetServerLabels replaces all of a server's labels.
func (c *Client) SetServerLabels(ctx context.Context, uuid string, labels Labels) error {
	return c.change(ctx, serverCollection, uuid, call{
		operation: "label server", method: http.MethodPut,
		body: request.ModifyServerRequest{Labels: new(sdktypes.LabelSlice(labels.list()))},
	})
}

// FirewallRule is a rule in UpCloud's own form.
type FirewallRule = sdktypes.FirewallRule

func (c *Client) SetFirewall(ctx context.Context, uuid string, on bool) error {
	return c.change(ctx, serverCollection, uuid, call{
		operation: "set firewall", method: http.MethodPut, body: request.ModifyServerRequest{Firewall: onOff(on)},
	})
}

// SetFirewallRules replaces all of a server's rules in one step.
func (c *Client) SetFirewallRules(ctx context.Context, uuid string, rules []FirewallRule) error {
	body, err := json.Marshal(request.CreateFirewallRulesRequest{FirewallRules: append(request.FirewallRuleSlice{}, rules...)})
	if err != nil {
		return err
	}
	return c.change(ctx, serverCollection, uuid, call{
		operation: "set firewall rules", method: http.MethodPut, path: "/firewall_rule", body: json.RawMessage(body),
	})
}
