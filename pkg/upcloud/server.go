package upcloud

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	sdktypes "github.com/UpCloudLtd/upcloud-go-api/v8/upcloud"
	"github.com/UpCloudLtd/upcloud-go-api/v8/upcloud/request"
)

// ServerState is the state of a server.
type ServerState string

// The states of a server.
const (
	// ServerMaintenance covers any operation in progress, creation included.
	ServerMaintenance   ServerState = "maintenance"
	ServerStarted       ServerState = "started"
	ServerStopped       ServerState = "stopped"
	ServerError         ServerState = "error"
	ServerPendingDelete ServerState = "pending_delete"
)

const (
	codeServerNotFound = "SERVER_NOT_FOUND"
	serversPerPage     = 1000
	// StopTimeout is how long the operating system gets to flush its disks before the power is cut.
	StopTimeout = 30 * time.Second
)

// Server is a cloud server. The passwords in UpCloud's answers are never decoded.
type Server struct {
	UUID     string
	Hostname string
	Zone     string
	Plan     string
	State    ServerState
	Created  time.Time
	Labels   Labels
	// Disks is empty in a list.
	Disks []AttachedDisk
	// Size has no disk and no addresses in a list.
	Size ServerSize
}

// AttachedDisk is a disk as its server describes it.
type AttachedDisk struct {
	UUID    string `json:"storage"`
	Title   string `json:"storage_title"`
	Address string `json:"address"`
	Labels  Labels `json:"labels"`
}

// UnmarshalJSON reads a list entry or a server's details.
func (s *Server) UnmarshalJSON(data []byte) error {
	var wire struct {
		UUID     string      `json:"uuid"`
		Hostname string      `json:"hostname"`
		Zone     string      `json:"zone"`
		Plan     string      `json:"plan"`
		State    ServerState `json:"state"`
		Created  number      `json:"created"`
		Labels   Labels      `json:"labels"`
		Devices  struct {
			Disks []AttachedDisk `json:"storage_device"`
		} `json:"storage_devices"`
	}
	if err := json.Unmarshal(data, &wire); err != nil {
		return err
	}
	if !uuidPattern.MatchString(wire.UUID) {
		return errShape
	}
	*s = Server{UUID: wire.UUID, Hostname: wire.Hostname, Zone: wire.Zone, Plan: wire.Plan, State: wire.State, Labels: wire.Labels, Disks: wire.Devices.Disks}
	s.Size = decodeSize(data)
	if wire.Created > 0 {
		s.Created = time.Unix(int64(wire.Created), 0)
	}
	return nil
}

// ListServers asks for the servers with a label. Callers check the label again, as a dropped filter returns them all.
func (c *Client) ListServers(ctx context.Context, key, value string) ([]Server, error) {
	return readPages(ctx, c, paged[Server]{
		operation: "list servers", path: "/server/", query: url.Values{"label": {key + "=" + value}}, size: serversPerPage,
		decode: at[[]Server]("servers", "server"), id: func(s Server) string { return s.UUID },
	})
}

// GetServer returns a server's details.
func (c *Client) GetServer(ctx context.Context, uuid string) (Server, error) {
	const operation = "get server"
	path, err := resourcePath(operation, "/server", uuid)
	if err != nil {
		return Server{}, err
	}
	server, err := read(ctx, c, operation, path, at[Server]("server"))
	return server, onlyGoneIf(codeServerNotFound, err)
}

// StopServer begins an orderly shutdown, which turns hard after StopTimeout.
func (c *Client) StopServer(ctx context.Context, uuid string) error {
	return c.changeServer(ctx, uuid, call{
		operation: "stop server", method: http.MethodPost, path: "/stop",
		body: request.StopServerRequest{StopType: request.ServerStopTypeSoft, Timeout: StopTimeout},
	})
}

// RestartServer begins an orderly restart, which turns hard after StopTimeout.
func (c *Client) RestartServer(ctx context.Context, uuid string) error {
	return c.changeServer(ctx, uuid, call{
		operation: "restart server", method: http.MethodPost, path: "/restart",
		// "destroy" is UpCloud's word for cutting the power.
		body: request.RestartServerRequest{StopType: request.ServerStopTypeSoft, Timeout: StopTimeout, TimeoutAction: request.RestartTimeoutActionDestroy},
	})
}

// DeleteServer deletes a stopped server and keeps its disks. There is no way here to delete them with it, because
// UpCloud would take attached volumes too.
func (c *Client) DeleteServer(ctx context.Context, uuid string) error {
	return c.changeServer(ctx, uuid, call{operation: "delete server", method: http.MethodDelete})
}

// SetServerLabels replaces all of a server's labels.
func (c *Client) SetServerLabels(ctx context.Context, uuid string, labels Labels) error {
	return c.changeServer(ctx, uuid, call{
		operation: "label server", method: http.MethodPut,
		body: request.ModifyServerRequest{Labels: new(sdktypes.LabelSlice(labels.list()))},
	})
}

// changeServer sends a call whose path is relative to the server's.
func (c *Client) changeServer(ctx context.Context, uuid string, change call) error {
	path, err := resourcePath(change.operation, "/server", uuid)
	if err != nil {
		return err
	}
	change.path = path + change.path
	_, err = c.send(ctx, change)
	return onlyGoneIf(codeServerNotFound, err)
}
