package instance

import (
	"time"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap/kubelet"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// Origin is what a server was launched from. Drift compares it with what its class would launch now.
type Origin struct {
	Hash              string               `json:"hash"`
	Template          string               `json:"template"`
	Networks          string               `json:"networks,omitempty"`
	KubernetesVersion string               `json:"kubernetesVersion,omitempty"`
	UserDataHash      string               `json:"userDataHash,omitempty"`
	Firewall          bool                 `json:"firewall,omitempty"`
	Filter            *v1alpha1.NodeFilter `json:"filter,omitempty"`
}

func originOf(class *v1alpha1.UpCloudNodeClass, zone string) Origin {
	origin := Origin{
		Hash: class.Hash(), KubernetesVersion: class.Status.KubernetesVersion, UserDataHash: class.Status.UserDataHash,
		Firewall: class.FirewallOn(), Filter: class.NodeFilter(),
	}
	if status := class.Status.Zone(zone); status.Usable() {
		origin.Template, origin.Networks = status.Template.UUID, status.NetworkUUIDs()
	}
	return origin
}

// originOfServer is for a server whose launch went unrecorded. It reports whether the server's label confirms the origin.
func originOfServer(class *v1alpha1.UpCloudNodeClass, server *upcloud.Server) (origin Origin, confirmed bool) {
	origin = originOf(class, server.Zone)
	label := server.Labels[v1alpha1.ServerLabelConfig]
	if label == v1alpha1.Digest(origin) {
		return origin, true
	}
	// An earlier release may have launched it, with no filter and so with no rules to back one up.
	origin.Filter = nil
	origin.Firewall = len(class.Spec.FirewallRules) > 0 || lo.FromPtr(class.Spec.Firewall)
	return origin, label == v1alpha1.Digest(origin)
}

// Annotations record the origin on a NodeClaim.
func (o Origin) Annotations() map[string]string {
	return map[string]string{
		v1alpha1.AnnotationHash:              o.Hash,
		v1alpha1.AnnotationHashVersion:       v1alpha1.HashVersion,
		v1alpha1.AnnotationNetworks:          o.Networks,
		v1alpha1.AnnotationKubernetesVersion: o.KubernetesVersion,
		v1alpha1.AnnotationUserDataHash:      o.UserDataHash,
		v1alpha1.AnnotationFirewall:          v1alpha1.FirewallWithoutRules(o.Firewall),
		v1alpha1.AnnotationNodeFilter:        o.Filter.Annotation(),
	}
}

// Node is what a NodeClaim's user data is rendered for.
func Node(
	types *instancetype.Provider, class *v1alpha1.UpCloudNodeClass, claim *karpv1.NodeClaim, shape *instancetype.Shape,
) bootstrap.Node {
	return bootstrap.Node{
		Hostname:      Hostname(class.Spec.HostnamePrefix, claim),
		InstanceType:  shape.Plan.Name,
		Zone:          shape.Zone,
		ClaimLabels:   claim.Labels,
		Labels:        lo.Assign(types.Labels(shape.Plan.Name, shape.Zone), claim.Labels),
		Taints:        claim.Spec.Taints,
		StartupTaints: claim.Spec.StartupTaints,
		Kubelet:       kubelet.Resolve(class.Spec.Kubelet, shape.Plan.Cores, shape.Plan.MemoryMiB),
		Interfaces:    class.Interfaces(),
		Host:          class.Spec.Host,
		Filter:        lo.FromPtr(class.NodeFilter()),

		RequireUserDataSuccess: class.Spec.RequireUserDataSuccess,
	}
}

// ServerSpec is the creation request for a NodeClaim, without its user data. The shape's zone must be usable.
func (c Cluster) ServerSpec(
	class *v1alpha1.UpCloudNodeClass, claim *karpv1.NodeClaim, shape *instancetype.Shape, now time.Time,
) *upcloud.ServerSpec {
	spec := &class.Spec
	zone := class.Status.Zone(shape.Zone)
	name := Hostname(spec.HostnamePrefix, claim)
	login := lo.FromPtr(spec.LoginUser)
	return &upcloud.ServerSpec{
		Hostname: name,
		Zone:     shape.Zone,
		Plan:     shape.Plan.Name,
		Labels: lo.Assign(UserLabels(class), c.serverLabels(claim, now), upcloud.Labels{
			v1alpha1.ServerLabelConfig: v1alpha1.Digest(originOf(class, shape.Zone)),
		}),
		Disk: upcloud.DiskSpec{
			Template: zone.Template.UUID, Title: rootDiskTitle(name), SizeGB: shape.DiskGB, Tier: requestedTier(class, shape),
			Encrypted: Encrypts(class), Labels: c.diskLabels(claim, name, now),
		},
		Interfaces:   InterfaceSpecs(class.Interfaces(), zone.Networks),
		Username:     login.Username,
		SSHKeys:      login.SSHKeys,
		ServerGroup:  spec.ServerGroup,
		Firewall:     class.FirewallOn(),
		SimpleBackup: spec.SimpleBackup,
		TimeZone:     spec.TimeZone,
	}
}

// Encrypts reports whether a new root disk is encrypted, as the class or its UKS cluster may ask.
func Encrypts(class *v1alpha1.UpCloudNodeClass) bool {
	return class.Spec.Storage.Encrypted || lo.FromPtr(class.Status.UKS).EncryptedStorage
}

// UserLabels are the labels that a class asks for on its servers, less any that could not be set.
func UserLabels(class *v1alpha1.UpCloudNodeClass) upcloud.Labels {
	labels := upcloud.Labels{}
	for key, value := range class.Spec.Labels {
		if !v1alpha1.IsManagedServerLabel(key) && upcloud.ValidateLabel(key, string(value)) == nil {
			labels[key] = string(value)
		}
	}
	return labels
}

// InterfaceSpecs gives a dual-stack interface's IPv6 address an interface of its own, since UpCloud allows one family on
// each. Those go last, so that the others keep their indexes.
func InterfaceSpecs(interfaces []v1alpha1.Interface, networks []v1alpha1.PrivateNetwork) []upcloud.InterfaceSpec {
	specs := make([]upcloud.InterfaceSpec, len(interfaces))
	for i, nic := range interfaces {
		families := nic.Families()
		specs[i] = upcloud.InterfaceSpec{Type: string(nic.Type), Family: string(families[0]), SourceIPFiltering: nic.SourceIPFiltering}
		for _, family := range families[1:] {
			extra := specs[i]
			extra.Family = string(family)
			specs = append(specs, extra)
		}
		if nic.Type == v1alpha1.InterfacePrivate && len(networks) > 0 {
			specs[i].Network = networks[0].UUID
			networks = networks[1:]
		}
	}
	return specs
}
