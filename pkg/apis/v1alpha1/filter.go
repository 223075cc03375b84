package v1alpha1

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// AnnotationNodeFilter is the NodeFilter that a server was launched with, as JSON. It is missing if the server has none.
const AnnotationNodeFilter = Group + "/node-filter"

// The protocols of a PortRange.
const (
	TCP = "tcp"
	UDP = "udp"
)

// SSHPort is open on the nodes of a class that has SSH keys.
const SSHPort = 22

// NodeFilter is the packet filter that the join step puts on a node. It is fixed for the server's life. Except on
// Talos, every filter also keeps pods from the metadata service.
// +kubebuilder:object:generate=false
type NodeFilter struct {
	// Closed means that the public interfaces accept new connections only on OpenPorts.
	Closed bool `json:"closed,omitempty"`
	// OpenPorts are sorted, and do not overlap.
	OpenPorts []PortRange `json:"openPorts,omitempty"`
	// BehindRules means that UpCloud's firewall has rules for the server too. That firewall is stateless, so the node
	// keeps its outgoing connections on high ports, where the rules can admit the answers.
	BehindRules bool `json:"behindRules,omitempty"`
}

// PortRange is a range of ports of one protocol.
// +kubebuilder:object:generate=false
type PortRange struct {
	Protocol string `json:"protocol"`
	First    int    `json:"first"`
	Last     int    `json:"last"`
}

// Ports returns the range without its protocol.
func (r PortRange) Ports() Ports {
	if r.First == r.Last {
		return Ports(strconv.Itoa(r.First))
	}
	return Ports(fmt.Sprintf("%d-%d", r.First, r.Last))
}

// Range returns the first and the last port.
func (p Ports) Range() (first, last int, err error) {
	from, to, isRange := strings.Cut(string(p), "-")
	if !isRange {
		to = from
	}
	low, lowErr := strconv.ParseUint(from, 10, 16)
	high, highErr := strconv.ParseUint(to, 10, 16)
	if errors.Join(lowErr, highErr) != nil || low == 0 || low > high {
		return 0, 0, fmt.Errorf("%q is not a port from 1 to 65535 or a rising range of them", p)
	}
	return int(low), int(high), nil
}

// MergePorts sorts ranges, and joins those that overlap or touch.
func MergePorts(ranges []PortRange) []PortRange {
	sorted := slices.SortedFunc(slices.Values(ranges), func(a, b PortRange) int {
		return cmp.Or(cmp.Compare(a.Protocol, b.Protocol), cmp.Compare(a.First, b.First))
	})
	var merged []PortRange
	for _, next := range sorted {
		if last := len(merged) - 1; last >= 0 && merged[last].Protocol == next.Protocol && next.First <= merged[last].Last+1 {
			merged[last].Last = max(merged[last].Last, next.Last)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}

// ParseOpenPorts returns the valid entries of spec.openPorts, and an error for the others.
func (s *UpCloudNodeClassSpec) ParseOpenPorts() ([]PortRange, error) {
	var ranges []PortRange
	var problem error
	for i, entry := range s.OpenPorts {
		ports, protocol, _ := strings.Cut(strings.ToLower(entry.String()), "/")
		protocol = cmp.Or(protocol, TCP)
		first, last, err := Ports(ports).Range()
		if err != nil || (protocol != TCP && protocol != UDP) {
			problem = cmp.Or(problem, fmt.Errorf("spec.openPorts[%d]: %q must be a port from 1 to 65535 or a rising range, "+
				"such as 443, 30000-32767 or 51820/udp", i, entry.String()))
			continue
		}
		ranges = append(ranges, PortRange{Protocol: protocol, First: first, Last: last})
	}
	return ranges, problem
}

// NodeFilter returns the filter that a new node gets, or nil if the class's user data passes through.
func (c *UpCloudNodeClass) NodeFilter() *NodeFilter {
	switch {
	case c.Spec.Bootstrap == nil:
		return nil
	case !c.HasPublicInterface():
		return &NodeFilter{}
	case len(c.Spec.FirewallRules) > 0:
		// Edits to the rules apply to running servers, but a node's filter is fixed at launch. So the filter stays open.
		return &NodeFilter{BehindRules: true}
	}
	ports, _ := c.Spec.ParseOpenPorts() // a class with an error launches nothing
	if len(lo.FromPtr(c.Spec.LoginUser).SSHKeys) > 0 && c.Spec.Bootstrap.Talos == nil {
		ports = append(ports, PortRange{Protocol: TCP, First: SSHPort, Last: SSHPort})
	}
	return &NodeFilter{Closed: true, OpenPorts: MergePorts(ports), BehindRules: c.Status.NodePortsBypassFilter && c.Spec.Firewall == nil}
}

func (f *NodeFilter) Opens(protocol string, port int) bool {
	return slices.ContainsFunc(f.OpenPorts, func(r PortRange) bool { return r.Protocol == protocol && r.First <= port && port <= r.Last })
}

// Annotation returns the value of AnnotationNodeFilter, which is empty for no filter.
func (f *NodeFilter) Annotation() string {
	if f == nil {
		return ""
	}
	encoded, _ := json.Marshal(f) //nolint:errchkjson // plain data
	return string(encoded)
}

// NodeFilterOf returns the filter that a NodeClaim's server was launched with, or nil.
func NodeFilterOf(claim *karpv1.NodeClaim) *NodeFilter {
	filter := &NodeFilter{}
	if json.Unmarshal([]byte(claim.Annotations[AnnotationNodeFilter]), filter) != nil {
		return nil
	}
	return filter
}
