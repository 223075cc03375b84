package drift

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
)

// field is a setting of the class that a server cannot change in place.
type field struct {
	// path is the field's place within spec.
	path string
	// reason is the one for the Drifted condition, if that is not NodeClassDrift.
	reason string
	// written is what the class says, with no default applied. Its JSON form must stay the same from release to release.
	written any
	// result is what the node would get, and whether that is known. It is called only once the field has been edited.
	result func() (any, bool)
	// same, if it is set, decides whether the node is unchanged. asRecorded says whether the result equals the record's.
	same func(asRecorded bool) bool
}

func (n *Node) fields() []field {
	return slices.Concat(n.serverFields(), n.diskFields(), n.networkFields(), n.userDataFields(), n.hostFields(), n.kubeletFields())
}

// fixed is a field whose result takes no work and is always known.
func fixed(path string, written, result any) field {
	return field{path: path, written: written, result: func() (any, bool) { return result, true }}
}

func (n *Node) serverFields() []field {
	spec := &n.Class.Spec
	login := lo.FromPtr(spec.LoginUser)
	// No password is ever set, so an account without keys lets no one in.
	var account string
	if len(login.SSHKeys) > 0 {
		account = cmp.Or(login.Username, "root")
	}
	return []field{
		fixed("bootstrap", spec.Bootstrap.Mode(), spec.Bootstrap.Mode()),
		fixed("serverGroup", spec.ServerGroup, strings.ToLower(spec.ServerGroup)),
		fixed("simpleBackup", spec.SimpleBackup, cmp.Or(spec.SimpleBackup, "no")),
		fixed("timeZone", spec.TimeZone, cmp.Or(spec.TimeZone, "UTC")),
		fixed("hostnamePrefix", spec.HostnamePrefix, spec.HostnamePrefix),
		fixed("loginUser.username", login.Username, account),
		{path: "loginUser.sshKeys", written: nilIfEmpty(login.SSHKeys), result: func() (any, bool) { return keysOf(login.SSHKeys), true }},
		{path: "gpu.timeSlices", written: spec.GPU.TimeSlices, result: func() (any, bool) {
			return lo.FromPtr(n.Shape.Plan).GPUs * spec.GPU.Slices(), n.Shape.Plan != nil
		}},
	}
}

// sshKey splits a line of authorized_keys into its options, the key's type and the key. What follows is a comment.
var sshKey = regexp.MustCompile(`^(?:((?:[^\s"]|"(?:\\.|[^"\\])*")+)\s+)??((?:ssh|ecdsa|sk)-\S+)\s+(\S+)`)

func keysOf(entries []string) []string {
	var keys []string
	for line := range strings.Lines(strings.Join(entries, "\n")) {
		line = strings.TrimSpace(line)
		if match := sshKey.FindStringSubmatch(line); match != nil {
			line = strings.Join(match[1:], " ")
		}
		if line != "" {
			keys = append(keys, line)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (n *Node) diskFields() []field {
	storage := &n.Class.Spec.Storage
	shape := &n.Shape
	known := n.zoneResolved() && shape.Plan != nil
	return []field{
		{
			path: "storage.template", reason: v1alpha1.DriftTemplate, written: storage.Template,
			result: func() (any, bool) { return lo.FromPtr(lo.FromPtr(n.zone()).Template).UUID, n.zoneResolved() },
			// The node's own template is better evidence, and Differences compares that.
			same: func(asRecorded bool) bool { return asRecorded || n.Claim.Status.ImageID != "" },
		},
		{
			path: "storage.size", written: storage.Size, result: func() (any, bool) { return shape.DiskGB, known },
			same: func(asRecorded bool) bool {
				running, _ := instancetype.RecordedBilling(n.Claim)
				grown := v1alpha1.GrownDiskGB(n.Claim)
				wouldGrowAgain := shape.DiskGB <= grown && grown <= max(storage.MaxSize, shape.DiskGB)
				if running.DiskGB > 0 && grown == 0 {
					return shape.DiskGB == running.DiskGB
				}
				return asRecorded || wouldGrowAgain || shape.DiskGB == running.DiskGB
			},
		},
		{
			path: "storage.tier", written: storage.Tier, result: func() (any, bool) { return shape.DiskTier, known },
			// The server's own tier is better evidence, as UpCloud may have refused one between the launch and the record.
			same: func(asRecorded bool) bool {
				if running, _ := instancetype.RecordedBilling(n.Claim); running.DiskTier != "" {
					return shape.DiskTier == running.DiskTier
				}
				return asRecorded
			},
		},
		{path: "storage.encrypted", written: storage.Encrypted, result: func() (any, bool) {
			return instance.Encrypts(n.Class), n.zoneResolved()
		}},
	}
}

func (n *Node) networkFields() []field {
	interfaces := n.Class.Spec.Network.Interfaces
	return []field{
		{
			path: "network.interfaces",
			written: lo.Map(interfaces, func(i v1alpha1.Interface, _ int) []any {
				return []any{i.Type, nilIfEmpty(i.IPFamilies), i.SourceIPFiltering}
			}),
			result: func() (any, bool) {
				var result [][]any
				for _, nic := range instance.InterfaceSpecs(n.Class.Interfaces(), nil) {
					result = append(result, []any{nic.Type, nic.Family, lo.FromPtrOr(nic.SourceIPFiltering, true)})
				}
				return result, len(interfaces) > 0 || n.zoneResolved()
			},
		},
		{
			path: networksPath, reason: v1alpha1.DriftNetwork,
			written: lo.FilterMap(interfaces, func(i v1alpha1.Interface, _ int) (string, bool) { return i.Network, i.Network != "" }),
			result:  func() (any, bool) { return new(lo.FromPtr(n.zone())).NetworkUUIDs(), n.zoneResolved() },
			same: func(asRecorded bool) bool {
				return asRecorded || n.Claim.Annotations[v1alpha1.AnnotationNetworks] == n.zone().NetworkUUIDs()
			},
		},
	}
}

const networksPath = "network.interfaces.network"

func (n *Node) hostFields() []field {
	host := n.Class.Spec.Host
	setting := func(name string, of func(v1alpha1.Host) any) field {
		return field{path: "host." + name, written: of(host), result: func() (any, bool) {
			effect, err := bootstrap.HostEffect(host)
			return of(effect), err == nil
		}}
	}
	return []field{
		setting("registryMirrors", func(h v1alpha1.Host) any { return nilIfEmpty(h.RegistryMirrors) }),
		setting("sandboxImage", func(h v1alpha1.Host) any { return h.SandboxImage }),
		setting("proxy", func(h v1alpha1.Host) any { return h.Proxy }),
		setting("caCertificates", func(h v1alpha1.Host) any { return h.CACertificates }),
	}
}

// nilIfEmpty gives an empty list the JSON form of a missing one.
func nilIfEmpty[T any](list []T) []T {
	if len(list) == 0 {
		return nil
	}
	return list
}
