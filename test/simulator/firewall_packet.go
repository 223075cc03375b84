package simulator

import (
	"net/netip"
	"strconv"
)

// Packet is one packet on a server's public or utility interface. The firewall does not see private networks.
type Packet struct {
	Direction, Protocol string
	Source, Destination netip.AddrPort
	ICMPType            int
}

// Admits reports whether a server's firewall lets a packet pass now. It is stateless, so the first rule in force that
// matches decides, whatever passed before. A packet that matches no rule passes. The rules that UpCloud itself puts on a
// trial account are modelled by ReachesAPIServer only.
func (s *Simulator) Admits(uuid string, packet Packet) bool {
	defer s.lock()()
	srv := s.servers[uuid]
	if srv == nil || !srv.Firewall {
		return srv != nil
	}
	for _, rule := range srv.rulesInForce() {
		if rule.matches(packet) {
			return rule.Action == "accept"
		}
	}
	return true
}

func (r FirewallRule) matches(p Packet) bool {
	allows := func(wanted, actual string) bool { return wanted == "" || wanted == actual }
	return r.Direction == p.Direction && allows(r.Family, familyOf(p.Source.Addr().String())) &&
		allows(r.Protocol, p.Protocol) && allows(r.ICMPType, strconv.Itoa(p.ICMPType)) &&
		addressWithin(p.Source.Addr(), r.SourceAddressStart, r.SourceAddressEnd) &&
		addressWithin(p.Destination.Addr(), r.DestinationAddressStart, r.DestinationAddressEnd) &&
		portWithin(p.Source.Port(), r.SourcePortStart, r.SourcePortEnd) &&
		portWithin(p.Destination.Port(), r.DestinationPortStart, r.DestinationPortEnd)
}

func addressWithin(address netip.Addr, start, end string) bool {
	first, _ := netip.ParseAddr(start)
	last, _ := netip.ParseAddr(end)
	return start == "" || first.Compare(address) <= 0 && address.Compare(last) <= 0
}

func portWithin(port uint16, start, end string) bool {
	first, _ := strconv.Atoi(start)
	last, _ := strconv.Atoi(end)
	return start == "" || first <= int(port) && int(port) <= last
}
