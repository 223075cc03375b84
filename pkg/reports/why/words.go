package why

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/purchase"
)

// maxListed limits the names listed in one message.
const maxListed = 6

func ignoreNoPools(err error) error {
	if errors.Is(err, provisioning.ErrNodePoolsNotFound) {
		return nil
	}
	return err
}

func nameOf(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }

// prefixed returns "" for an empty text, so that an optional part of a message takes its lead-in with it.
func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func plural(number, noun string) string {
	if number == "1" {
		return "1 " + noun
	}
	return number + " " + noun + "s"
}

func listed(names []string) string {
	return some(purchase.Names{Count: len(names), First: names[:min(len(names), maxListed)]})
}

func some(names purchase.Names) string {
	text := strings.Join(names.First, ", ")
	if more := names.Count - len(names.First); more > 0 {
		return fmt.Sprintf("%s and %d more", text, more)
	}
	return text
}

func namesOf(pods []*corev1.Pod) string {
	return some(purchase.NamesOf(lo.Map(pods, func(pod *corev1.Pod, _ int) string { return nameOf(pod) })))
}

func hourly(price float64, currency string) string {
	return strings.TrimSpace(fmt.Sprintf("%.4f %s", price, currency)) + " an hour"
}

func (e *explainer) hourly(price float64) string {
	return hourly(price, e.World.InstanceTypes.Currency())
}

// when gives a time, and how far off it is.
func (e *explainer) when(t time.Time) string {
	left := t.Sub(e.World.Clock.Now())
	format := "%s (in %s)"
	if left < 0 {
		format = "%s (%s ago)"
	}
	return fmt.Sprintf(format, t.UTC().Format(time.RFC3339), duration.HumanDuration(left.Abs()))
}

// figure gives an amount of a resource without its name. It rounds down, so that no plan seems to offer more than it has.
func figure(name corev1.ResourceName, quantity resource.Quantity) string {
	if name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage {
		if mebibytes := math.Floor(quantity.AsApproximateFloat64() / (1 << 20)); mebibytes < 1024 {
			return fmt.Sprintf("%.0fMi", mebibytes)
		}
		return strconv.FormatFloat(math.Floor(quantity.AsApproximateFloat64()/(1<<30)*100)/100, 'f', -1, 64) + "Gi"
	}
	return strconv.FormatFloat(math.Round(quantity.AsApproximateFloat64()*1000)/1000, 'f', -1, 64)
}

// amount gives "6 CPUs" or "8Gi of memory".
func amount(name corev1.ResourceName, quantity resource.Quantity) string {
	text := figure(name, quantity)
	switch name {
	case corev1.ResourceCPU:
		return plural(text, "CPU")
	case v1alpha1.ResourceNVIDIAGPU:
		return plural(text, "GPU")
	case corev1.ResourcePods:
		return plural(text, "pod slot")
	case resources.Node:
		return plural(text, "node")
	case corev1.ResourceMemory:
		return text + " of memory"
	case corev1.ResourceEphemeralStorage:
		return text + " of ephemeral storage"
	default:
		return quantity.String() + " of " + string(name)
	}
}
