//go:build e2e

package e2e

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// stormDraw is the chance that one step uses. It is drawn before the step looks at anything, so that a seed always gives
// the same series.
type stormDraw [3]float64

func stormPick[T any](draw float64, choices ...T) T { return choices[int(draw*float64(len(choices)))] }

func (s *storm) step(number int) {
	type action struct {
		name   string
		weight int
		// run reports whether it found something to act on.
		run func(stormDraw) bool
	}
	actions := lo.FlatMap([]action{
		{"spoiled calls", 14, s.spoilCalls}, {"spoiled creations", 3, s.spoilCreations}, {"listing changes", 3, s.changeListing},
		{"sold-out plans", 1, s.sellOut}, {"reclaims", 2, s.reclaim}, {"servers deleted by hand", 2, s.deleteByHand},
		{"volumes attached by hand", 4, s.attachByHand}, {"copies of root disks", 3, s.copyRootDisk}, {"volume moves", 1, s.moveVolume},
		{"wrong answers", 4, s.misreport}, {"label wipes", 2, s.wipeLabels}, {"Nodes removed by force", 1, s.forceNodeOut}, {"outages", 1, s.outage},
	}, func(a action, _ int) []action { return lo.Times(a.weight, func(int) action { return a }) })
	chosen, killNow := stormPick(s.random.Float64(), actions...), s.random.IntN(10) == 0
	draw := stormDraw{s.random.Float64(), s.random.Float64(), s.random.Float64()}
	switch {
	case number%3 == 0:
		chosen = action{name: "resizes", run: func(draw stormDraw) bool { return s.resize(stormPools[number/3%len(stormPools)], draw) }}
	// Keeping pace with the launches leaves the controller time to work between kills, however slow the machine is.
	case killNow && s.done["kills"]*s.launches < s.kills*len(s.sim.Launched()):
		chosen = action{name: "kills", run: s.kill}
	}
	if chosen.run(draw) {
		s.done[chosen.name]++
	}
	if number%30 == 0 {
		GinkgoWriter.Printf("%s step %d: %s\n", time.Now().Format(time.TimeOnly), number, s.tally())
	}
}

// resize grows a workload, or shrinks it once most of its servers are launched, whether or not they have joined.
// Consolidation stands still while any NodeClaim is unlaunched, so the nodes are often deleted outright.
func (s *storm) resize(name string, draw stormDraw) bool {
	size := lo.Ternary(name == stormPools[0], s.poolSize/3, s.poolSize)
	switch replicas := s.replicas[name]; {
	case replicas <= size/2:
		s.replicas[name] = size - int(draw[0]*float64(size)/3)
		s.needed += s.replicas[name] - replicas
	case lo.CountBy(s.claims(name), func(claim karpv1.NodeClaim) bool { return v1alpha1.IsLive(&claim) }) < replicas*2/3:
		return false
	default:
		s.replicas[name] = int(draw[0] * float64(size) / 5)
		if draw[1] < 0.85 {
			defer s.deleteClaims(name)
		}
	}
	s.apply(workload{name: name, replicas: s.replicas[name], selector: karpv1.NodePoolLabelKey + ": " + name, resources: "requests: {cpu: 1200m}"}.manifest())
	return true
}

func (s *storm) deleteClaims(name string) {
	s.needed += s.replicas[name]
	claims := s.claims(name)
	errs := make([]error, len(claims))
	workqueue.ParallelizeUntil(s.ctx, 20, len(claims), func(i int) { errs[i] = client.IgnoreNotFound(s.Client.Delete(s.ctx, &claims[i])) })
	Expect(errors.Join(errs...)).To(Succeed())
}

// kill strikes at once, or waits a little for a creation or a server's deletion to strike in the middle of.
func (s *storm) kill(draw stormDraw) bool {
	creating := func() bool {
		return slices.ContainsFunc(s.creations(), func(call simulator.Call) bool { return call.Status == 0 && time.Since(call.Time) < time.Second })
	}
	deleting := func() bool {
		return slices.ContainsFunc(s.sim.Servers(), func(server simulator.Server) bool { return server.State == simulator.StatePendingDelete })
	}
	due := stormPick(draw[0], creating, deleting, func() bool { return true })
	for deadline := time.Now().Add(8 * time.Second); !due() && time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
	}
	if creating() {
		s.done["kills during a creation"]++
	}
	s.Controller.Kill()
	s.restart()
	return true
}

func (s *storm) spoilCalls(draw stormDraw) bool {
	fault := stormPick(draw[0],
		simulator.Fault{Drop: true}, simulator.Fault{Drop: true, After: true},
		simulator.Fault{Status: http.StatusServiceUnavailable}, simulator.Fault{Status: http.StatusInternalServerError, After: true},
		simulator.Fault{Status: http.StatusBadGateway, Format: simulator.NotJSON}, simulator.Fault{Status: http.StatusNotFound, Format: simulator.NotJSON},
		simulator.Fault{Status: http.StatusTooManyRequests, Format: simulator.Problem, RetryAfter: time.Second},
	)
	target := stormPick(draw[1],
		[2]string{http.MethodGet, "/server"}, [2]string{http.MethodGet, "/server/*"}, [2]string{http.MethodGet, "/storage/*"}, [2]string{http.MethodGet, ""},
		[2]string{http.MethodPost, "/server/*/stop"}, [2]string{http.MethodDelete, "/server/*"}, [2]string{http.MethodDelete, "/storage/*"},
	)
	fault.Method, fault.Path, fault.Times = target[0], target[1], stormPick(draw[2], 1, 2, 3)
	s.sim.Inject(fault)
	return true
}

func (s *storm) spoilCreations(draw stormDraw) bool {
	lost, failed := simulator.Fault{Drop: true, After: true}, simulator.Fault{Status: http.StatusInternalServerError, After: true}
	fault := stormPick(draw[0], lost, lost, lost, failed, failed, failed,
		simulator.Fault{Hang: simulator.Forever, After: true}, simulator.Fault{Status: http.StatusServiceUnavailable},
		simulator.Fault{Status: http.StatusTooManyRequests, RetryAfter: time.Second}, simulator.Fault{Status: http.StatusConflict, Code: "SERVER_CREATING_LIMIT_REACHED"},
	)
	fault.Method, fault.Path, fault.Times = http.MethodPost, "/server", stormPick(draw[1], 1, 2, 3)
	s.sim.Inject(fault)
	return true
}

// changeListing at times hides new servers for longer than the controller looks for them.
func (s *storm) changeListing(draw stormDraw) bool {
	s.sim.Configure(func(c *simulator.Config) {
		c.Delays.Listing = time.Duration(stormPick(draw[0], 0, 0, 0, 2, 2, 5, 10, 45)) * time.Second
		c.Facts.IgnoreLabelFilter = draw[1] < 0.5
	})
	return true
}

// sellOut spares the dearest plan, so that there is always something to launch.
func (s *storm) sellOut(draw stormDraw) bool {
	s.sim.SetSoldOut(stormPick(draw[0], stormPlans[:len(stormPlans)-1]...), stormPick(draw[1], stormZones...), draw[2] < 0.7)
	return true
}

// victim picks a started server of one of the pools.
func (s *storm) victim(draw float64, pools ...string) (simulator.Server, bool) {
	servers := lo.Filter(s.sim.Servers(), func(server simulator.Server, _ int) bool {
		return server.State == simulator.StateStarted && slices.Contains(pools, server.Labels[v1alpha1.ServerLabelNodePool])
	})
	if len(servers) == 0 {
		return simulator.Server{}, false
	}
	return stormPick(draw, servers...), true
}

func (s *storm) reclaim(draw stormDraw) bool {
	server, found := s.victim(draw[0], "spot")
	return s.lost(found && server.Plan == "GPU-SPOT-8xCPU-64GB-1xL4" && s.sim.ReclaimServer(server.UUID) == nil)
}

func (s *storm) deleteByHand(draw stormDraw) bool {
	server, found := s.victim(draw[0], append([]string{"data-2"}, stormPools...)...)
	return s.lost(found && s.sim.DeleteServer(server.UUID) == nil)
}

func (s *storm) lost(lost bool) bool {
	s.needed += lo.Ternary(lost, 1, 0)
	return lost
}

// working picks a node that has been in service for a while, so that its kubelet can speak for it.
func (s *storm) working(draw float64) (rigNode, bool) {
	claims := lo.Filter(slices.Concat(s.claims("steady"), s.claims("data-1"), s.claims(stormPools[0])), func(claim karpv1.NodeClaim, _ int) bool {
		return v1alpha1.IsLive(&claim) && claim.StatusConditions().IsTrue(karpv1.ConditionTypeInitialized) && s.hasNode(claim.Status.NodeName)
	})
	if len(claims) == 0 {
		return rigNode{}, false
	}
	claim := stormPick(draw, claims...)
	server, found := s.sim.Server(strings.TrimPrefix(claim.Status.ProviderID, "upcloud:////"))
	return rigNode{claim: claim, server: server}, found
}

// misreport lies about a running server for one poll or for several.
func (s *storm) misreport(draw stormDraw) bool {
	node, found := s.working(draw[0])
	state := stormPick(draw[1], simulator.Absent, simulator.Absent, simulator.StateError)
	return found && s.sim.Misreport(node.server.UUID, state, stormPick(draw[2], 16*time.Second, 45*time.Second)) == nil
}

func (s *storm) wipeLabels(draw stormDraw) bool {
	node, found := s.working(draw[0])
	return found && s.sim.SetServerLabels(node.server.UUID, map[string]string{"team": "tagger"}) == nil
}

// forceNodeOut follows the advice to restart the kubelet. It is for the steady nodes, whose claims no step deletes.
func (s *storm) forceNodeOut(draw stormDraw) bool {
	node := stormPick(draw[0], s.steady...)
	if !s.hasNode(node.name()) || !lo.HasKey(s.node(node.name()).Labels, karpv1.NodeInitializedLabelKey) {
		return false
	}
	s.forceOut(node.name())
	return s.Nodes.RestartKubelet(node.name()) == nil
}

// outage is a fault that lasts: creations whose result cannot be seen, a zone that fails them, or one endpoint out of use.
func (s *storm) outage(draw stormDraw) bool {
	for _, fault := range stormPick(draw[0],
		[]simulator.Fault{
			{Method: http.MethodPost, Path: "/server", Status: http.StatusGatewayTimeout, After: true},
			{Method: http.MethodGet, Path: "/server", Status: http.StatusGatewayTimeout},
		},
		[]simulator.Fault{{Method: http.MethodGet, Path: "/device/availability", Status: http.StatusServiceUnavailable, RetryAfter: 5 * time.Minute}},
		[]simulator.Fault{{Method: http.MethodPost, Path: "/server", Zone: stormPick(draw[2], stormZones...), Status: http.StatusInternalServerError}},
		[]simulator.Fault{{Method: http.MethodGet, Path: "/price", Status: http.StatusForbidden}},
	) {
		time.AfterFunc(stormPick(draw[1], 5*time.Second, 20*time.Second), s.sim.Inject(fault))
	}
	return true
}

// attachByHand attaches a disk that Kubernetes knows nothing of, so that it is still there when its server is deleted.
func (s *storm) attachByHand(draw stormDraw) bool {
	server, found := s.victim(draw[0], append([]string{"spot"}, stormPools...)...)
	if !found {
		return false
	}
	disk := s.sim.AddVolume(server.Zone, "data", 10)
	s.foreign.Insert(disk)
	return s.sim.AttachDisk(server.UUID, disk) == nil
}

func (s *storm) copyRootDisk(draw stormDraw) bool {
	server, found := s.victim(draw[0], stormPools...)
	if !found {
		return false
	}
	root := server.Disks[0]
	s.foreign.Insert(s.sim.SeedDisk(stormPick(draw[1],
		simulator.Disk{Title: "clone of " + root.Title, Labels: root.Labels},
		simulator.Disk{Title: root.Title, Labels: root.Labels, Type: simulator.DiskBackup, Origin: root.UUID},
		simulator.Disk{Title: root.Title, Labels: root.Labels, Type: simulator.DiskTemplate},
	)))
	return true
}

func (s *storm) moveVolume(draw stormDraw) bool {
	s.deleteClaims(stormPick(draw[0], "data-1", "data-2"))
	return true
}
