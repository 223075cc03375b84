package upcloud

import (
	"context"
	"encoding/json"
	"net/url"
	"strings"
)

// CustomPlan is the plan of a server that is billed by its cores and its memory.
const CustomPlan = "custom"

// ServerSize is what a server is billed for, apart from the volumes and the floating addresses that are attached to it.
type ServerSize struct {
	Cores, MemoryMiB int
	// DiskGB and DiskTier are those of the root disk.
	DiskGB     int
	DiskTier   string
	PublicIPv4 int
}

// decodeSize returns a zero size for details that it cannot read, so that they do not hide the server itself.
func decodeSize(data []byte) ServerSize {
	var server struct {
		Cores   number `json:"core_number"`
		Memory  number `json:"memory_amount"`
		Devices struct {
			Disks []struct {
				Address string `json:"address"`
				Size    number `json:"storage_size"`
				Tier    string `json:"storage_tier"`
			} `json:"storage_device"`
		} `json:"storage_devices"`
		Networking struct {
			Interfaces struct {
				Entries []struct {
					Type      string `json:"type"`
					Addresses struct {
						Entries []struct {
							Family   string `json:"family"`
							Floating string `json:"floating"`
						} `json:"ip_address"`
					} `json:"ip_addresses"`
				} `json:"interface"`
			} `json:"interfaces"`
		} `json:"networking"`
	}
	if json.Unmarshal(data, &server) != nil {
		return ServerSize{}
	}
	size := ServerSize{Cores: int(server.Cores), MemoryMiB: int(server.Memory)}
	for i, disk := range server.Devices.Disks {
		// UpCloud does not mark the root disk, which is at the first address.
		if i == 0 || strings.EqualFold(disk.Address, "virtio:0") {
			size.DiskGB, size.DiskTier = int(disk.Size), disk.Tier
		}
	}
	for _, nic := range server.Networking.Interfaces.Entries {
		for _, address := range nic.Addresses.Entries {
			if nic.Type == "public" && address.Family == "IPv4" && address.Floating != "yes" {
				size.PublicIPv4++
			}
		}
	}
	return size
}

// ListAllServers returns the account's servers, whatever their labels.
func (c *Client) ListAllServers(ctx context.Context) ([]Server, error) {
	return readPages(ctx, c, paged[Server]{
		operation: "list servers", path: "/server/", query: url.Values{}, size: serversPerPage,
		decode: at[[]Server]("servers", "server"), id: func(s Server) string { return s.UUID },
	})
}

// readServer decodes a server's details into T, for callers that need fields which Server does not have.
func readServer[T any](ctx context.Context, c *Client, uuid string) (T, error) {
	const operation = "get server"
	path, err := resourcePath(operation, "/server", uuid)
	if err != nil {
		var zero T
		return zero, err
	}
	server, err := read(ctx, c, operation, path, at[T]("server"))
	return server, onlyGoneIf(codeServerNotFound, err)
}
