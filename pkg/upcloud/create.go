package upcloud

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	sdktypes "github.com/UpCloudLtd/upcloud-go-api/v8/upcloud"
	"github.com/UpCloudLtd/upcloud-go-api/v8/upcloud/request"
)

// ServerSpec is a server to create. Its JSON form is the request's body.
type ServerSpec struct {
	Hostname     string
	Zone         string
	Plan         string
	Labels       Labels
	Disk         DiskSpec
	Interfaces   []InterfaceSpec
	UserData     string
	Username     string
	SSHKeys      []string
	ServerGroup  string
	Firewall     bool
	SimpleBackup string
	TimeZone     string
}

// DiskSpec is the root disk, a clone of a template.
type DiskSpec struct {
	Template  string
	Title     string
	SizeGB    int
	Tier      string
	Encrypted bool
	Labels    Labels
}

type InterfaceSpec struct {
	Type              string
	Network           string
	Family            string
	SourceIPFiltering *bool
}

// CreateServer sends one request and never repeats it, because UpCloud has no idempotency key. It returns when the
// server has a UUID, long before it has started.
func (c *Client) CreateServer(ctx context.Context, spec *ServerSpec) (Server, error) {
	const operation = "create server"
	answer, err := c.send(ctx, call{operation: operation, method: http.MethodPost, path: "/server", body: spec, secret: spec.UserData})
	if err != nil {
		return Server{}, err
	}
	server, err := unwrap[Server](answer, "server")
	if err != nil {
		return Server{}, unreadable(operation)
	}
	return server, nil
}

// MarshalJSON writes the body of POST /server. The SDK's request cannot label a disk, so the disk is added here.
func (s *ServerSpec) MarshalJSON() ([]byte, error) {
	type withoutEnvelope request.CreateServerRequest
	type labelledDisk struct {
		request.CreateServerStorageDevice
		Labels []sdktypes.Label `json:"labels"`
	}
	var body struct {
		Server struct {
			withoutEnvelope
			StorageDevices struct {
				Disks []labelledDisk `json:"storage_device"`
			} `json:"storage_devices"`
		} `json:"server"`
	}
	body.Server.withoutEnvelope = withoutEnvelope(s.sdkRequest())
	body.Server.StorageDevices.Disks = []labelledDisk{{
		CreateServerStorageDevice: request.CreateServerStorageDevice{
			Action: request.CreateServerStorageDeviceActionClone, Storage: s.Disk.Template, Title: s.Disk.Title,
			Size: s.Disk.SizeGB, Tier: s.Disk.Tier, Encrypted: sdktypes.FromBool(s.Disk.Encrypted),
		},
		Labels: s.Disk.Labels.list(),
	}}
	return json.Marshal(&body)
}

// sdkRequest spells out each setting whose default at UpCloud is unwanted or disputed.
func (s *ServerSpec) sdkRequest() request.CreateServerRequest {
	r := request.CreateServerRequest{
		Hostname:         s.Hostname,
		Title:            s.Hostname,
		Zone:             s.Zone,
		Plan:             s.Plan,
		Labels:           new(sdktypes.LabelSlice(s.Labels.list())),
		UserData:         s.UserData,
		Metadata:         sdktypes.True,
		Firewall:         onOff(s.Firewall),
		PasswordDelivery: request.PasswordDeliveryNone,
		LoginUser:        &request.LoginUser{Username: s.Username, SSHKeys: s.SSHKeys, CreatePassword: "no"},
		SimpleBackup:     cmp.Or(s.SimpleBackup, "no"),
		ServerGroup:      s.ServerGroup,
		TimeZone:         s.TimeZone,
		Networking:       &request.CreateServerNetworking{},
	}
	for i, spec := range s.Interfaces {
		nic := request.CreateServerInterface{
			Index: i + 1, Type: spec.Type, Network: spec.Network, IPAddresses: request.CreateServerIPAddressSlice{{Family: spec.Family}},
		}
		if spec.SourceIPFiltering != nil {
			nic.SourceIPFiltering = sdktypes.FromBool(*spec.SourceIPFiltering)
		}
		r.Networking.Interfaces = append(r.Networking.Interfaces, nic)
	}
	return r
}

func onOff(on bool) string {
	if on {
		return "on"
	}
	return "off"
}
