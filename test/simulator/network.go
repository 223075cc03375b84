package simulator

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// The types of a network and of an interface.
const (
	NetworkPublic  = "public"
	NetworkUtility = "utility"
	NetworkPrivate = "private"
)

const (
	ipv4 = "IPv4"
	ipv6 = "IPv6"
)

// Interface is a server's network interface.
type Interface struct {
	Index               int
	Type, Network       string
	Addresses           []string // when seeding, "IPv4" or "IPv6" asks for a free one, and so does none
	NoSourceIPFiltering bool
}

// Network describes a private network.
type Network struct {
	UUID, Name, Zone string
	CIDR             string // 172.16.0.0/16 if empty
	DefaultRoute     bool
	Labels           map[string]string
}

type network struct {
	Network
	kind   string
	prefix netip.Prefix
	used   map[netip.Addr]bool
}

// AddNetwork adds a private network and returns its UUID.
func (s *Simulator) AddNetwork(spec Network) string {
	defer s.lock()()
	return s.addNetwork(NetworkPrivate, spec).UUID
}

// RemoveNetwork deletes a network, whatever is attached to it.
func (s *Simulator) RemoveNetwork(uuid string) {
	defer s.lock()()
	s.networks = slices.DeleteFunc(s.networks, func(n *network) bool { return n.UUID == uuid })
}

func (s *Simulator) addNetwork(kind string, spec Network) *network {
	spec.UUID, spec.CIDR, spec.Labels = cmp.Or(spec.UUID, s.uuid("03")), cmp.Or(spec.CIDR, "172.16.0.0/16"), copyLabels(spec.Labels)
	n := &network{Network: spec, kind: kind, prefix: netip.MustParsePrefix(spec.CIDR).Masked(), used: map[netip.Addr]bool{}}
	s.networks = append(s.networks, n)
	return n
}

// addSharedNetworks takes public addresses from the ranges set aside for benchmarks and documentation.
func (s *Simulator) addSharedNetworks(zone string, i int) {
	for _, cidr := range []string{fmt.Sprintf("198.%d.%d.0/20", 18+i/16%2, i%16*16), fmt.Sprintf("2001:db8:%x::/64", i+1)} {
		s.addNetwork(NetworkPublic, Network{Name: "Public " + cidr, Zone: zone, CIDR: cidr, DefaultRoute: true})
	}
	cidr := fmt.Sprintf("10.%d.0.0/16", i+1)
	s.addNetwork(NetworkUtility, Network{Name: "Private " + cidr, Zone: zone, CIDR: cidr})
}

func (s *Simulator) network(uuid string) (*network, error) {
	if i := slices.IndexFunc(s.networks, func(n *network) bool { return n.UUID == uuid }); i >= 0 {
		return s.networks[i], nil
	}
	return find[network](nil, "network", uuid)
}

func familyOf(address string) string {
	if address == ipv6 || strings.Contains(address, ":") {
		return ipv6
	}
	return ipv4
}

func (srv *server) publicAddresses(family string) (public []string) {
	for _, nic := range srv.Interfaces {
		for _, address := range nic.Addresses {
			if nic.Type == NetworkPublic && familyOf(address) == family {
				public = append(public, address)
			}
		}
	}
	return public
}

// connect gives every interface its index, network and addresses, or else takes none.
func (s *Simulator) connect(srv *server) error {
	var done []Interface
	for i, nic := range srv.Interfaces {
		wanted := nic.Addresses
		if len(wanted) == 0 {
			wanted = []string{ipv4}
		}
		nic.Index, nic.Addresses = cmp.Or(nic.Index, i+1), nil
		n, err := s.networkFor(nic, srv.Zone, familyOf(wanted[0]))
		if slices.ContainsFunc(done, func(other Interface) bool { return other.Index == nic.Index }) {
			err = conflict("INTERFACE_EXISTS", "The interface %d is given twice.", nic.Index)
		}
		for ; err == nil && len(wanted) > 0; wanted = wanted[1:] {
			var address string
			address, err = n.take(wanted[0])
			nic.Network, nic.Addresses = n.UUID, append(nic.Addresses, address)
		}
		if done = append(done, nic); err != nil {
			s.releaseAddresses(done)
			return err
		}
	}
	srv.Interfaces = done
	return nil
}

func (s *Simulator) networkFor(nic Interface, zone, family string) (*network, error) {
	if nic.Type != NetworkPrivate && nic.Network == "" {
		for _, n := range s.networks {
			if n.Zone == zone && n.kind == nic.Type && familyOf(n.CIDR) == family {
				return n, nil
			}
		}
		return nil, valid(false, "family")
	}
	n, err := s.network(nic.Network)
	if err != nil {
		return nil, cmp.Or(present(nic.Network != "", "network"), err)
	}
	if n.Zone != zone {
		return nil, conflict("ZONE_MISMATCH", "Cannot find the network %s from the zone '%s'.", n.UUID, zone)
	}
	return n, valid(n.kind == nic.Type, "network_type")
}

// take reserves the wanted address or, given a family, the lowest free one after the gateway.
func (n *network) take(wanted string) (string, error) {
	if familyOf(wanted) != familyOf(n.CIDR) {
		return "", refuse(http.StatusBadRequest, "DUAL_STACK_INTERFACE", "The network %s has no %s addresses.", n.UUID, familyOf(wanted))
	}
	address, err := netip.ParseAddr(wanted)
	if wanted == ipv4 || wanted == ipv6 {
		for address = n.prefix.Addr().Next().Next(); n.used[address]; {
			address = address.Next()
		}
		if !n.prefix.Contains(address.Next()) {
			return "", conflict("IP_ADDRESS_RESOURCES_UNAVAILABLE", "The network %s has no free addresses.", n.UUID)
		}
	} else if err != nil || !n.prefix.Contains(address) || n.used[address] {
		return "", valid(false, "ip_address")
	}
	n.used[address] = true
	return address.String(), nil
}

func (s *Simulator) releaseAddresses(interfaces []Interface) {
	for _, nic := range interfaces {
		n, err := s.network(nic.Network)
		if err != nil {
			continue
		}
		for _, text := range nic.Addresses {
			address, _ := netip.ParseAddr(text)
			delete(n.used, address)
		}
	}
}

func (s *Simulator) networkDetails(n *network) object {
	subnet := object{
		"address": n.CIDR, "family": familyOf(n.CIDR), "gateway": n.prefix.Addr().Next().String(),
		"dhcp": "yes", "dhcp_default_route": yesNo(n.DefaultRoute),
	}
	if n.kind == NetworkUtility {
		subnet["dhcp_routes"] = []string{"10.0.0.0/8"}
	}
	details := object{
		"uuid": n.UUID, "name": n.Name, "type": n.kind, "zone": n.Zone, "labels": wireLabels(n.Labels),
		"ip_networks": object{"ip_network": []object{subnet}},
	}
	if len(n.used) > 0 {
		attached := slices.DeleteFunc(s.sortedServers(), func(srv *server) bool {
			return !slices.ContainsFunc(srv.Interfaces, func(nic Interface) bool { return nic.Network == n.UUID })
		})
		details["servers"] = object{"server": each(attached, func(srv *server) object { return object{"uuid": srv.UUID, "title": srv.Title} })}
	}
	return details
}

func (s *Simulator) listNetworks(r request) (reply, error) {
	networks := slices.DeleteFunc(slices.Clone(s.networks), func(n *network) bool {
		return cmp.Or(r.query.Get("zone"), n.Zone) != n.Zone || !s.config.Facts.matchLabels(n.Labels, r.query)
	})
	// No default limit applies: a recorded list has 177 entries.
	networks, err := page(networks, r.query, maxListLimit, Facts{NoDefaultListLimit: true})
	if err != nil {
		return reply{}, err
	}
	return ok(object{"networks": object{"network": each(networks, s.networkDetails)}})
}

func (s *Simulator) getNetwork(r request) (reply, error) {
	n, err := s.network(r.id)
	if err != nil {
		return reply{}, err
	}
	return ok(object{"network": s.networkDetails(n)})
}
