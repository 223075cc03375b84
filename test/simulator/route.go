package simulator

import (
	"cmp"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// trialPorts are those that UpCloud's firewall page lets a trial account's servers connect to.
var trialPorts = []string{"53", "80", "123", "443", "8080"}

// ReachesAPIServer reports whether a server that is in no node group can connect to a Kubernetes API server. The URL in
// a UKS cluster's kubeconfig counts as that cluster's public address, even if it is on loopback.
func (s *Simulator) ReachesAPIServer(uuid, endpoint string) bool {
	defer s.lock()()
	srv := s.servers[uuid]
	target, err := url.Parse(endpoint)
	if srv == nil || err != nil {
		return false
	}
	address, _ := netip.ParseAddr(target.Hostname())
	public := !address.IsPrivate() && !address.IsLoopback()
	for _, c := range s.clusters {
		if strings.Contains(c.Kubeconfig, endpoint) {
			public = true
			if !s.passesIPFilter(srv, c) {
				return false
			}
		}
	}
	if !s.config.Trial || slices.Contains(trialPorts, cmp.Or(target.Port(), "443")) {
		return true
	}
	switch {
	case public && len(srv.publicAddresses(ipv4)) > 0:
		return false
	case !public && slices.ContainsFunc(srv.Interfaces, func(nic Interface) bool { return nic.Type == NetworkPrivate }):
		// The firewall does not see private networks.
		return true
	default:
		return !s.config.Facts.TrialLimitsPrivateRoutes
	}
}

func (s *Simulator) passesIPFilter(srv *server, c *UKSCluster) bool {
	source := c.GatewayAddress
	for _, nic := range srv.Interfaces {
		if nic.Network == c.Network && s.config.Facts.UKSFilterExemptsNetwork {
			return true
		}
		if nic.Type == NetworkPublic && familyOf(nic.Addresses[0]) == ipv4 {
			source = nic.Addresses[0]
		}
	}
	address, _ := netip.ParseAddr(source)
	return c.IPFilter == nil || slices.ContainsFunc(c.IPFilter, func(entry string) bool {
		block, err := netip.ParsePrefix(entry)
		return entry == source || err == nil && (block.Contains(address) || block.Bits() == 0 && block.Addr().Is4())
	})
}
