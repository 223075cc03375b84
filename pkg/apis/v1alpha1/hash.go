package v1alpha1

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// HashVersion changes whenever Hash would give another result for an unchanged spec. The hash controller then restamps
// NodeClaims instead of letting them drift.
const HashVersion = "v2"

// hashed lists what a server cannot change in place. Empty fields are left out, so that adding one keeps old hashes.
// Selectors, Secrets and versions are compared by what they resolve to instead.
type hashed struct {
	Template       string            `json:"template,omitempty"`
	Size           int               `json:"size,omitempty"`
	Tier           string            `json:"tier,omitempty"`
	Encrypted      bool              `json:"encrypted,omitempty"`
	Mode           Mode              `json:"mode,omitempty"`
	UserData       string            `json:"userData,omitempty"`
	UserDataSecret bool              `json:"userDataSecret,omitempty"`
	Username       string            `json:"username,omitempty"`
	SSHKeys        []string          `json:"sshKeys,omitempty"`
	Interfaces     []hashedInterface `json:"interfaces,omitempty"`
	ServerGroup    string            `json:"serverGroup,omitempty"`
	SimpleBackup   string            `json:"simpleBackup,omitempty"`
	TimeZone       string            `json:"timeZone,omitempty"`
	HostnamePrefix string            `json:"hostnamePrefix,omitempty"`
	Kubelet        Kubelet           `json:"kubelet,omitzero"`
	Host           Host              `json:"host,omitzero"`
	TimeSlices     int               `json:"timeSlices,omitempty"`
}

type hashedInterface struct {
	Type       InterfaceType `json:"type"`
	Network    string        `json:"network,omitempty"`
	Families   []IPFamily    `json:"families"`
	Unfiltered bool          `json:"unfiltered,omitempty"`
}

// Hash digests the settings that make one node differ from another. Spelling out a fixed default does not change it.
// Drift uses it only for a node without AnnotationLaunchedWith. Earlier releases also use it, after a rollback.
func (c *UpCloudNodeClass) Hash() string {
	spec := &c.Spec
	login := lo.FromPtr(spec.LoginUser)
	// Drift compares the template and networks that a node got, so naming the same ones in another way replaces
	// nothing. Only a class without bootstrap can have nodes from before those were recorded.
	hashUUIDs := spec.Bootstrap == nil
	h := hashed{
		Size:           spec.Storage.Size,
		Tier:           spec.Storage.Tier,
		Encrypted:      spec.Storage.Encrypted,
		Mode:           spec.Bootstrap.Mode(),
		UserData:       spec.UserData,
		UserDataSecret: spec.UserDataSecretRef != nil,
		Username:       unlessDefault(login.Username, "root"),
		SSHKeys:        slices.Sorted(slices.Values(login.SSHKeys)),
		ServerGroup:    spec.ServerGroup,
		SimpleBackup:   unlessDefault(spec.SimpleBackup, "no"),
		TimeZone:       unlessDefault(spec.TimeZone, "UTC"),
		HostnamePrefix: spec.HostnamePrefix,
		Kubelet:        canonicalKubelet(spec.Kubelet),
		Host:           canonicalHost(spec.Host),
		TimeSlices:     unlessDefault(spec.GPU.Slices(), 1),
	}
	if hashUUIDs {
		h.Template = spec.Storage.Template
	}
	// The status is left out, so that the hash does not move while a UKS cluster is being looked up.
	for _, i := range (&UpCloudNodeClass{Spec: c.Spec}).Interfaces() {
		entry := hashedInterface{Type: i.Type, Families: i.Families(), Unfiltered: !lo.FromPtrOr(i.SourceIPFiltering, true)}
		if hashUUIDs && i.Type == InterfacePrivate {
			entry.Network = i.Network
		}
		h.Interfaces = append(h.Interfaces, entry)
	}
	return Digest(h)
}

// Digest is a short, stable digest of a value's JSON form.
func Digest[T any](value T) string {
	encoded, _ := json.Marshal(value) //nolint:errchkjson // callers pass plain data
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:12])
}

// unlessDefault returns the zero value in place of the default, so that it is left out of the hash.
func unlessDefault[T comparable](value, defaultValue T) T {
	if value == defaultValue {
		return lo.Empty[T]()
	}
	return value
}

// canonicalHost ignores the order of sets, and the images to pull, which only warm a node up.
func canonicalHost(h Host) Host {
	h.PrePullImages = nil
	h.RegistryMirrors = slices.SortedFunc(slices.Values(h.RegistryMirrors), func(a, b RegistryMirror) int {
		return strings.Compare(a.Registry, b.Registry)
	})
	h.CACertificates = strings.Join(strings.Fields(h.CACertificates), " ")
	if h.Proxy != nil {
		h.Proxy = &Proxy{URL: h.Proxy.URL, NoProxy: slices.Sorted(slices.Values(h.Proxy.NoProxy))}
	}
	return h
}

func canonicalKubelet(k Kubelet) Kubelet {
	k, rest, _ := k.Fold() // a class with an error launches nothing
	k.Config = canonicalConfig(rest)
	if lo.FromPtr(k.ImageGCHighThresholdPercent) == DefaultImageGCHighThresholdPercent {
		k.ImageGCHighThresholdPercent = nil
	}
	if lo.FromPtr(k.ImageGCLowThresholdPercent) == DefaultImageGCLowThresholdPercent {
		k.ImageGCLowThresholdPercent = nil
	}
	if lo.FromPtr(k.MaxPods) == DefaultMaxPods {
		k.MaxPods = nil
	}
	if lo.FromPtr(k.CPUCFSQuota) {
		k.CPUCFSQuota = nil
	}
	k.SystemReserved = canonicalQuantities(k.SystemReserved)
	k.KubeReserved = canonicalQuantities(k.KubeReserved)
	defaults := canonicalQuantities(DefaultEvictionHard())
	isDefault := func(signal string, level Threshold) bool { return level == defaults[signal] }
	k.EvictionHard = canonicalQuantities(lo.OmitBy(canonicalQuantities(k.EvictionHard), isDefault))
	k.EvictionSoft = canonicalQuantities(k.EvictionSoft)
	k.EvictionSoftGracePeriod = canonicalPeriods(k.EvictionSoftGracePeriod)
	if len(k.ClusterDNS) == 0 {
		k.ClusterDNS = nil
	}
	return k
}

// canonicalConfig takes settings from Fold, which sorts their keys and drops their spacing. It makes 90s equal 1m30s.
func canonicalConfig(settings map[string]json.RawMessage) *runtime.RawExtension {
	if len(settings) == 0 {
		return nil
	}
	for name, value := range settings {
		if period := (metav1.Duration{}); period.UnmarshalJSON(value) == nil {
			settings[name], _ = period.MarshalJSON()
		}
	}
	encoded, _ := json.Marshal(settings) //nolint:errchkjson // each value is JSON already
	return &runtime.RawExtension{Raw: encoded}
}

// canonicalPeriods makes 90s equal 1m30s.
func canonicalPeriods(values map[string]GracePeriod) map[string]GracePeriod {
	if len(values) == 0 {
		return nil
	}
	return lo.MapValues(values, func(value GracePeriod, _ string) GracePeriod {
		if period, err := time.ParseDuration(string(value)); err == nil {
			return GracePeriod(period.String())
		}
		return value
	})
}

// canonicalQuantities makes 1024Mi equal 1Gi.
func canonicalQuantities[V ~string](values map[string]V) map[string]V {
	if len(values) == 0 {
		return nil
	}
	return lo.MapValues(values, func(value V, _ string) V {
		if quantity, err := ParseQuantity(string(value)); err == nil {
			return V(resource.NewMilliQuantity(quantity.MilliValue(), resource.DecimalSI).String())
		}
		return value
	})
}
