package upcloud

import (
	"encoding/json"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// serverJSON is a server in UpCloud's answers, without its passwords. What is not needed to list or delete the server
// is read leniently.
type serverJSON struct {
	UUID     string          `json:"uuid"`
	Hostname string          `json:"hostname"`
	Zone     string          `json:"zone"`
	Plan     string          `json:"plan"`
	State    ServerState     `json:"state"`
	Created  number          `json:"created"`
	Labels   Labels          `json:"labels"`
	Cores    lenient[number] `json:"core_number"`
	Memory   lenient[number] `json:"memory_amount"`
	Devices  struct {
		Disks []struct {
			AttachedDisk
			Size lenient[number] `json:"storage_size"`
			Tier lenient[string] `json:"storage_tier"`
		} `json:"storage_device"`
	} `json:"storage_devices"`
	// Addresses leaves out those on private networks, which only Networking has.
	Addresses  lenient[addressesJSON] `json:"ip_addresses"`
	Networking lenient[struct {
		Interfaces struct {
			Entries []struct {
				Type      string        `json:"type"`
				Addresses addressesJSON `json:"ip_addresses"`
			} `json:"interface"`
		} `json:"interfaces"`
	}] `json:"networking"`
}

type addressesJSON struct {
	Entries []struct {
		Address  string `json:"address"`
		Family   string `json:"family"`
		Floating string `json:"floating"`
	} `json:"ip_address"`
}

func (s *Server) UnmarshalJSON(data []byte) error {
	var wire serverJSON
	if err := json.Unmarshal(data, &wire); err != nil {
		return err
	}
	if !uuidPattern.MatchString(wire.UUID) {
		return errShape
	}
	*s = Server{
		UUID: wire.UUID, Hostname: wire.Hostname, Zone: wire.Zone, Plan: wire.Plan, State: wire.State, Labels: wire.Labels,
		Addresses: wire.addresses(), Size: wire.size(),
	}
	for _, disk := range wire.Devices.Disks {
		s.Disks = append(s.Disks, disk.AttachedDisk)
	}
	if wire.Created > 0 {
		s.Created = time.Unix(int64(wire.Created), 0)
	}
	return nil
}

func (s *serverJSON) addresses() []netip.Addr {
	entries := s.Addresses.value.Entries
	for _, nic := range s.Networking.value.Interfaces.Entries {
		entries = append(entries, nic.Addresses.Entries...)
	}
	var addresses []netip.Addr
	for _, entry := range entries {
		if address, err := netip.ParseAddr(entry.Address); err == nil && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// size is all or nothing, since a part of the size would give a wrong price.
func (s *serverJSON) size() ServerSize {
	if s.Cores.unreadable || s.Memory.unreadable || s.Networking.unreadable {
		return ServerSize{}
	}
	size := ServerSize{Cores: int(s.Cores.value), MemoryMiB: int(s.Memory.value)}
	for i, disk := range s.Devices.Disks {
		if disk.Size.unreadable || disk.Tier.unreadable {
			return ServerSize{}
		}
		if i == 0 || strings.EqualFold(disk.Address, RootDiskAddress) {
			size.DiskGB, size.DiskTier = int(disk.Size.value), disk.Tier.value
		}
	}
	for _, nic := range s.Networking.value.Interfaces.Entries {
		for _, address := range nic.Addresses.Entries {
			if nic.Type == "public" && address.Family == "IPv4" && address.Floating != "yes" {
				size.PublicIPv4++
			}
		}
	}
	return size
}
