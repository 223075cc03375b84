package kubelet

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	kubeletv1 "k8s.io/kubelet/config/v1beta1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

const (
	specPath   = "spec.kubelet"
	configPath = specPath + ".config"
)

// refused are the settings that config may not have, each with the reason and the fix.
var refused = map[string]string{
	"providerID":               "the join sets it to each server's own; remove it",
	"registerNode":             "a node must register itself; remove it",
	"registerWithTaints":       "the join sets it; use the NodePool's taints or startupTaints",
	"cgroupDriver":             "the join sets it to match the container runtime; remove it",
	"containerRuntimeEndpoint": "the join sets it to the runtime that it prepares; remove it",
	"authentication":           "the join sets it, with the cluster's client CA; remove it",
	"rotateCertificates":       "the join decides how the node's credentials are renewed; remove it",
	"runOnce":                  "the kubelet would exit instead of joining; remove it",
	"reservedSystemCPUs":       "plans differ in their CPUs, so no list suits all; use spec.kubelet.systemReserved.cpu",
}

var (
	reservable = []string{"cpu", "memory", "ephemeral-storage", "pid"}
	signals    = []string{signalMemory, signalDisk, "nodefs.inodesFree", "imagefs.available", "imagefs.inodesFree", "pid.available"}
)

// Validate finds values that a kubelet would refuse, or that would break the join or mislead the scheduler. The CRD
// checks most fields, but not config, and not objects that were stored before it did.
func Validate(spec v1alpha1.Kubelet) error {
	folded, _, clashes := spec.Fold()
	errs := []error{checkFields(specPath, &spec), checkImageGC(&folded)}
	config, err := decodeConfig(&spec)
	if config == nil {
		return errors.Join(append(errs, err)...)
	}
	return errors.Join(append(errs, clashes, checkFoldedKeys(&spec, &folded), checkSettings(config), checkManagers(config, &folded))...)
}

// decodeConfig returns nil for a config that is empty or has an error.
func decodeConfig(spec *v1alpha1.Kubelet) (*kubeletv1.KubeletConfiguration, error) {
	values, err := spec.ConfigValues()
	if len(values) == 0 {
		return nil, err
	}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(refused)) {
		if _, given := values[name]; given {
			errs = append(errs, fmt.Errorf("%s.%s cannot be set: %s", configPath, name, refused[name]))
			delete(values, name)
		}
	}
	if err := errors.Join(append(errs, checkType(configPath, values, reflect.TypeFor[kubeletv1.KubeletConfiguration]()))...); err != nil {
		return nil, err
	}
	config := &kubeletv1.KubeletConfiguration{}
	encoded, err := json.Marshal(values)
	if err == nil {
		err = json.Unmarshal(encoded, config)
	}
	if err != nil {
		return nil, at(configPath, err)
	}
	return config, nil
}

func checkFields(path string, spec *v1alpha1.Kubelet) error {
	reserved := func(value v1alpha1.Quantity) error {
		_, err := v1alpha1.ParseQuantity(string(value))
		return err
	}
	errs := []error{
		checkEach(path+".systemReserved", spec.SystemReserved, reserved),
		checkEach(path+".kubeReserved", spec.KubeReserved, reserved),
		checkEach(path+".evictionHard", spec.EvictionHard, checkThreshold),
		checkEach(path+".evictionSoft", spec.EvictionSoft, checkThreshold),
		checkEach(path+".evictionSoftGracePeriod", spec.EvictionSoftGracePeriod, func(value v1alpha1.GracePeriod) error {
			if period, err := time.ParseDuration(string(value)); err != nil || period < 0 {
				return fmt.Errorf("%q is not a duration such as 90s", value)
			}
			return nil
		}),
		between(path+".imageGCHighThresholdPercent", spec.ImageGCHighThresholdPercent, 0, 100),
		between(path+".imageGCLowThresholdPercent", spec.ImageGCLowThresholdPercent, 0, 100),
	}
	for i, address := range spec.ClusterDNS {
		if _, err := netip.ParseAddr(address); err != nil {
			errs = append(errs, fmt.Errorf("%s.clusterDNS[%d]: %q is not an IP address", path, i, address))
		}
	}
	return errors.Join(errs...)
}

// checkFoldedKeys checks the keys of spec.kubelet.config that also exist as fields of spec.kubelet, by the rules that
// the CRD has for those fields.
func checkFoldedKeys(spec, folded *v1alpha1.Kubelet) error {
	given, _, _ := (&v1alpha1.Kubelet{Config: spec.Config}).Fold()
	errs := []error{
		checkFields(configPath, &given),
		checkKeys("systemReserved", given.SystemReserved, reservable),
		checkKeys("kubeReserved", given.KubeReserved, reservable),
		checkKeys("evictionHard", given.EvictionHard, signals),
		checkKeys("evictionSoft", given.EvictionSoft, signals),
		checkEach(configPath+".evictionHard", given.EvictionHard, checkNotZero),
		checkEach(configPath+".evictionSoft", given.EvictionSoft, checkNotZero),
	}
	for _, signal := range slices.Sorted(maps.Keys(given.EvictionSoft)) {
		errs = append(errs, refuseIf(!lo.HasKey(folded.EvictionSoftGracePeriod, signal),
			"evictionSoft[%s] needs an entry in evictionSoftGracePeriod", signal))
	}
	for _, signal := range slices.Sorted(maps.Keys(given.EvictionSoftGracePeriod)) {
		errs = append(errs, refuseIf(!lo.HasKey(folded.EvictionSoft, signal),
			"evictionSoftGracePeriod[%s] needs an entry in evictionSoft", signal))
	}
	return errors.Join(errs...)
}

func checkImageGC(folded *v1alpha1.Kubelet) error {
	if high, low := imageGCThresholds(folded); high <= low {
		return fmt.Errorf("%s.imageGCHighThresholdPercent (%d) must be above imageGCLowThresholdPercent (%d); "+
			"set both, as the defaults are %d and %d",
			specPath, high, low, v1alpha1.DefaultImageGCHighThresholdPercent, v1alpha1.DefaultImageGCLowThresholdPercent)
	}
	return nil
}

func checkThreshold[V ~string](value V) error {
	_, err := thresholdOf(v1alpha1.Threshold(value), 0)
	return err
}

func checkNotZero(value v1alpha1.Threshold) error {
	if quantity, err := v1alpha1.ParseQuantity(string(value)); err == nil && quantity.IsZero() {
		return errors.New("the kubelet refuses a quantity of 0; write 0% to turn the signal off")
	}
	return nil
}

func checkEach[V ~string](path string, values map[string]V, check func(V) error) error {
	return errors.Join(lo.Map(slices.Sorted(maps.Keys(values)), func(key string, _ int) error {
		return at(path+"["+key+"]", check(values[key]))
	})...)
}

func checkKeys[V any](name string, values map[string]V, known []string) error {
	return errors.Join(lo.Map(slices.Sorted(maps.Keys(values)), func(key string, _ int) error {
		return refuseIf(!slices.Contains(known, key), "%s[%s] is unknown; the keys are %s", name, key, strings.Join(known, ", "))
	})...)
}

// refuseIf returns an error if wrong is true. The message must start with a setting's name, as it is prefixed with
// "spec.kubelet.config.".
func refuseIf(wrong bool, format string, arguments ...any) error {
	if !wrong {
		return nil
	}
	return errors.New(configPath + "." + fmt.Sprintf(format, arguments...))
}

func between(path string, value *int32, least, most int32) error {
	if value != nil && (*value < least || *value > most) {
		return fmt.Errorf("%s must be from %d to %d", path, least, most)
	}
	return nil
}
