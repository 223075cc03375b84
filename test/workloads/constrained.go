package workloads

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Zones are those that a Scenario may use.
var Zones = []string{"fi-hel1", "fi-hel2", "se-sto1"}

// Scenario is one NodePool, and all that runs in it.
type Scenario struct {
	Catalogue  Catalogue
	Zones      []string
	Limits     corev1.ResourceList
	DaemonSets []DaemonSetPod
	Services   []Service
}

// DaemonSetPod is what a DaemonSet runs on each node.
type DaemonSetPod struct {
	MilliCPU, MemoryMiB int64
	// Critical gives it the priority class system-node-critical, where it otherwise has none.
	Critical bool
}

// Service is a group of pods with the same constraints.
type Service struct {
	Name string
	Group
	Rule     Rule
	HostPort int32
	// VolumeZones gives each pod a volume, in each of these zones in turn.
	VolumeZones []string
	// HighPriority lets the pods preempt those that have no priority class.
	HighPriority bool
	// Late pods come while the nodes for the others boot.
	Late bool
}

// RuleKind is a way in which pods depend on where others are.
type RuleKind string

// The kinds of Rule.
const (
	Affinity     RuleKind = "affinity"
	AntiAffinity RuleKind = "anti-affinity"
	Spread       RuleKind = "spread"
)

// Rule relates a Service's pods to those of Target, which may be itself. The zero value is no rule.
type Rule struct {
	Kind        RuleKind
	TopologyKey string
	Required    bool
	Target      string
	MaxSkew     int32
}

// Constrained draws 3 to 6 services with affinity, spread, host ports, volumes and priorities, and up to two DaemonSets. Half of the
// pools have a limit. It leaves out the mixes in which luck decides whether a pod can run at all, which no two runs would agree on.
func Constrained(seed int64) Scenario {
	random := rand.New(rand.NewPCG(uint64(seed), 2))
	s := Scenario{Catalogue: pick(random, Catalogues...), Zones: Zones[:1+random.IntN(len(Zones))]}
	for range random.IntN(3) {
		s.DaemonSets = append(s.DaemonSets, DaemonSetPod{
			MilliCPU: pick[int64](random, 50, 200, 400), MemoryMiB: pick[int64](random, 64, 256, 512), Critical: random.IntN(3) == 0,
		})
	}
	for range 3 + random.IntN(4) {
		s.Services = append(s.Services, s.drawService(random))
	}
	// Which pods a limit leaves out would depend on when the late ones come.
	if random.IntN(2) == 0 {
		s.Limits = s.drawLimit(random)
	} else if last := &s.Services[len(s.Services)-1]; !last.follows() {
		last.Late = random.IntN(2) == 0
	}
	return s
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (s Scenario) drawService(random *rand.Rand) Service {
	service := Service{Name: fmt.Sprintf("service-%d", len(s.Services)), Group: pick(random, commonShapes()...)}
	service.Rule = s.drawRule(random, service.Name)
	service.HighPriority = random.IntN(4) == 0
	service.Count = 1 + random.IntN(16)
	if service.follows() {
		// A port or a volume could rule out every node that the target has.
		service.Count = 1 + random.IntN(3)
		return service
	}
	switch random.IntN(6) {
	case 0:
		service.HostPort = pick[int32](random, 80, 443)
	case 1:
		service.VolumeZones = s.Zones
		service.Count += random.IntN(8)
	}
	if service.HostPort != 0 || (service.Rule.Required && service.Rule.Kind == AntiAffinity && service.Rule.Target == service.Name) {
		// Each of these pods needs a node.
		service.Count = 1 + random.IntN(4)
	}
	return service
}

func (s Scenario) drawRule(random *rand.Rand, self string) Rule {
	rule := Rule{
		Kind:        pick(random, "", Affinity, Affinity, AntiAffinity, Spread),
		TopologyKey: pick(random, corev1.LabelHostname, corev1.LabelHostname, corev1.LabelTopologyZone),
		Required:    random.IntN(3) > 0,
		Target:      self,
	}
	// A pod that shuns one which follows a third could take every place that the follower has.
	targets := lo.Reject(s.Services, func(other Service, _ int) bool { return other.follows() })
	switch {
	case rule.Kind == "" || (rule.Kind == Affinity && len(targets) == 0):
		return Rule{}
	case rule.Kind == Spread:
		rule.MaxSkew = 1 + random.Int32N(3)
	case rule.Kind == Affinity:
		rule.Target = pick(random, targets...).Name
	case rule.TopologyKey == corev1.LabelHostname && len(targets) > 0 && random.IntN(2) == 0:
		// Only by hostname, as the other's pods could happen to be in every zone.
		rule.Target = pick(random, targets...).Name
	}
	return rule
}

// follows reports whether the pods can run only beside those of another Service.
func (s Service) follows() bool { return s.Rule.Kind == Affinity && s.Rule.Required }

// drawLimit limits nodes, or allows 0.8 to 1.6 times the CPU or memory that the pods request, with a little for the system.
func (s Scenario) drawLimit(random *rand.Rand) corev1.ResourceList {
	share := 0.8 + 0.8*random.Float64()
	switch random.IntN(4) {
	case 0:
		return corev1.ResourceList{"nodes": *resource.NewQuantity(2+random.Int64N(5), resource.DecimalSI)}
	case 1:
		mib := lo.SumBy(s.Services, func(service Service) int64 { return int64(service.Count) * service.MemoryMiB })
		return corev1.ResourceList{corev1.ResourceMemory: *resource.NewQuantity((4+int64(share*float64(mib)/1024))<<30, resource.BinarySI)}
	default:
		milli := lo.SumBy(s.Services, func(service Service) int64 { return int64(service.Count) * service.MilliCPU })
		return corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(2+int64(share*float64(milli)/1000), resource.DecimalSI)}
	}
}

func (s Scenario) String() string {
	lines := []string{fmt.Sprintf("%s plans in %s", s.Catalogue.Name, strings.Join(s.Zones, ", "))}
	for name, limit := range s.Limits {
		lines = append(lines, fmt.Sprintf("limit: %s %s", limit.String(), name))
	}
	for _, pod := range s.DaemonSets {
		lines = append(lines, fmt.Sprintf("DaemonSet: %+v", pod))
	}
	for _, service := range s.Services {
		lines = append(lines, service.String())
	}
	return strings.Join(lines, "\n")
}

func (s Service) String() string {
	parts := []string{fmt.Sprintf("%s: %d of %dm and %dMi", s.Name, s.Count, s.MilliCPU, s.MemoryMiB)}
	if s.Rule.Kind != "" {
		parts = append(parts, fmt.Sprintf("%+v", s.Rule))
	}
	if s.HostPort != 0 {
		parts = append(parts, fmt.Sprint("host port ", s.HostPort))
	}
	if len(s.VolumeZones) > 0 {
		parts = append(parts, "a volume each")
	}
	if s.HighPriority {
		parts = append(parts, "high priority")
	}
	if s.Late {
		parts = append(parts, "late")
	}
	return strings.Join(parts, ", ")
}
