package rules_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/server/rules"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	stopped, failed, started = upcloud.ServerStopped, upcloud.ServerError, upcloud.ServerStarted
	second, minute           = time.Second, time.Minute

	tooMany   = ": too many servers stopped at once"
	noCredits = ": the UpCloud account has no credits"
)

// expect runs a scenario in a fleet of five healthy on-demand nodes, and then lets more time pass. The wanted verdicts
// are the destructive ones of any pass, and all those of the last pass.
func expect(story func(w *world), then time.Duration, want ...string) {
	GinkgoHelper()
	w := newWorld(5)
	story(w)
	w.run(then)
	Expect(w.verdicts()).To(ConsistOf(want))
}

func spot(m *machine) { m.claim.Labels[karpv1.CapacityTypeLabelKey] = karpv1.CapacityTypeSpot }

var _ = DescribeTable("A server that has really died is replaced within 30 s, whenever it dies", func(state upcloud.ServerState, reason string) {
	for offset := range 30 {
		for _, skew := range []time.Duration{0, -time.Hour, time.Hour} {
			expect(func(w *world) {
				w.m[0].skew = skew
				w.run(time.Duration(offset) * second)
				w.halt(state, 0)
			}, 27*second, "replace interruption m0: "+reason)
		}
	}
},
	Entry("stopped", stopped, "ServerStopped"),
	Entry("in error", failed, "ServerFailed"),
	Entry("being deleted", upcloud.ServerPendingDelete, "ServerVanished"),
	Entry("gone", absent, "ServerVanished"),
)

var _ = DescribeTable("A kubelet that renews its Lease outweighs UpCloud, whenever UpCloud errs", func(state upcloud.ServerState, skew time.Duration) {
	for offset := range 30 {
		expect(func(w *world) {
			w.run(time.Duration(offset) * second)
			w.m[0].server.State, w.m[0].skew = state, skew
		}, 10*minute, "keep interruption m0: KubeletAlive")
	}
},
	Entry("gone", absent, time.Duration(0)),
	Entry("gone, by a slow clock", absent, -time.Hour),
	Entry("in error", failed, time.Duration(0)),
	Entry("in error, by a fast clock", failed, time.Hour),
	Entry("stopped", stopped, time.Duration(0)),
)

var _ = DescribeTable("A claim whose server is in doubt", expect,
	Entry("is left while all is well", func(*world) {}, time.Hour),
	Entry("is left when only the list omits it", func(w *world) { w.halt(absent, 0); w.m[0].lookup = new(started) }, time.Hour),
	Entry("is left when only the list says stopped", func(w *world) { w.halt(stopped, 0); w.m[0].lookup = new(started) }, time.Hour),
	Entry("is left while lookups fail", func(w *world) { w.halt(stopped, 0); w.m[0].lookupFails = true }, time.Hour),
	Entry("is left after one wrong answer, even with no kubelet to speak for it", func(w *world) {
		w.m[0].node = nil
		w.m[0].set(karpv1.ConditionTypeRegistered, metav1.ConditionUnknown, epoch)
		w.m[0].server.State = absent
		w.pass()
		w.m[0].server.State = started
	}, time.Hour),
	Entry("is left in maintenance", func(w *world) { w.halt(upcloud.ServerMaintenance, 0) }, time.Hour),
	Entry("is left while core reboots it", func(w *world) {
		w.m[0].set(karpv1.ConditionTypeRebooting, metav1.ConditionTrue, epoch)
		w.halt(stopped, 0)
	}, time.Hour),
	Entry("is left while it is being deleted", func(w *world) { w.m[0].claim.DeletionTimestamp = new(metav1.NewTime(epoch)); w.halt(stopped, 0) }, time.Hour),
	Entry("is left while it is too new to be listed", func(w *world) {
		w.restart()
		w.m[0].node, w.m[0].claim.Status.NodeName, w.m[0].server.State = nil, "", absent
		w.m[0].set(karpv1.ConditionTypeRegistered, metav1.ConditionUnknown, epoch)
	}, 29*second),
	Entry("is left while its Lease cannot be read and its Node is Ready", func(w *world) { w.m[0].server.State, w.m[0].leaseFails = absent, true }, time.Hour),
	Entry("goes once its Node is Unknown, if its Lease cannot be read", func(w *world) { w.halt(stopped, 0); w.m[0].leaseFails = true },
		75*second, "replace interruption m0: ServerStopped"),
	Entry("goes when its kubelet dies after a long error", func(w *world) { w.m[0].server.State = failed; w.run(5 * minute); w.halt(failed, 0) },
		45*second, "replace interruption m0: ServerFailed"),
	Entry("is left when a token for another account hides the whole fleet", func(w *world) {
		w.m = w.m[:2]
		w.m[0].server.State, w.m[1].server.State = absent, absent
	}, time.Hour, "keep interruption m0: KubeletAlive", "keep interruption m1: KubeletAlive"),
	Entry("goes however many have really vanished", func(w *world) { w.halt(absent, 0, 1) },
		27*second, "replace interruption m0: ServerVanished", "replace interruption m1: ServerVanished"),
)

var _ = DescribeTable("Servers that stop together", expect,
	Entry("are parked", func(w *world) { w.halt(stopped, 0, 1) }, time.Hour, "park interruption m0"+tooMany, "park interruption m1"+tooMany),
	Entry("are parked although one is confirmed before the other", func(w *world) { w.halt(stopped, 0); w.run(14 * second); w.halt(failed, 1) },
		time.Hour, "park interruption m0"+tooMany, "park interruption m1"+tooMany),
	Entry("are parked although one answer clears one of them", func(w *world) {
		w.halt(stopped, 0, 1)
		w.run(17 * second)
		w.m[1].server.State = started
		w.run(second)
		w.m[1].server.State = stopped
	}, time.Hour, "park interruption m0"+tooMany, "park interruption m1"+tooMany),
	Entry("do not include one that a single answer accused", func(w *world) {
		w.halt(stopped, 0)
		w.m[1].server.State = failed
		w.run(15 * second)
		w.m[1].server.State = started
	}, 12*second, "replace interruption m0: ServerStopped"),
	Entry("are parked from the second, when a minute apart", func(w *world) { w.halt(stopped, 0); w.run(minute); w.halt(stopped, 1) },
		time.Hour, "replace interruption m0: ServerStopped", "park interruption m1"+tooMany),
	Entry("are replaced when far apart", func(w *world) { w.halt(stopped, 0); w.run(6 * minute); w.halt(stopped, 1) },
		minute, "replace interruption m0: ServerStopped", "replace interruption m1: ServerStopped"),
	Entry("are replaced up to a fifth of the fleet", func(w *world) { *w = *newWorld(10); w.halt(stopped, 0, 1) },
		27*second, "replace interruption m0: ServerStopped", "replace interruption m1: ServerStopped"),
	Entry("are replaced if they are spot servers", func(w *world) { spot(w.m[0]); spot(w.m[1]); w.halt(stopped, 0, 1) },
		27*second, "replace interruption m0: ServerStopped", "replace interruption m1: ServerStopped"),
	Entry("do not include one whose kubelet is alive", func(w *world) { w.halt(stopped, 0); w.m[1].server.State = failed },
		minute, "replace interruption m0: ServerStopped", "keep interruption m1: KubeletAlive"),
	Entry("keep the brake on past its window and a restart", func(w *world) {
		w.halt(stopped, 0, 1)
		w.run(time.Hour)
		w.m[1].claim, w.m[1].node, w.m[1].server.State = nil, nil, absent
		w.restart()
		w.halt(stopped, 2)
	}, minute, "park interruption m0"+tooMany, "park interruption m2"+tooMany),
	Entry("stay parked while they boot", func(w *world) {
		w.halt(stopped, 0, 1)
		w.run(time.Hour)
		w.m[0].server.State, w.m[1].server.State = upcloud.ServerMaintenance, started
	}, 14*minute, "park interruption m0"+tooMany, "park interruption m1"+tooMany),
	Entry("stay parked while Ready is left over from before the stop", func(w *world) {
		w.halt(stopped, 0, 1)
		w.run(20 * second)
		w.m[0].server.State = started
	}, 29*second, "park interruption m0"+tooMany, "park interruption m1"+tooMany),
	Entry("stay parked through a wrong answer", func(w *world) {
		w.halt(stopped, 0, 1)
		w.run(time.Hour)
		w.m[0].server.State, w.m[1].server.State = absent, started
		w.pass()
		w.m[0].server.State, w.m[1].server.State = stopped, stopped
	}, minute, "park interruption m0"+tooMany, "park interruption m1"+tooMany),
	Entry("are unparked one by one as their kubelets return", func(w *world) { w.halt(stopped, 0, 1); w.run(time.Hour); w.revive(0) },
		minute, "park interruption m1"+tooMany),
	Entry("are left to repair if they run and never come back", func(w *world) { w.halt(stopped, 0, 1); w.run(minute); w.m[0].server.State = started },
		16*minute, "park interruption m1"+tooMany),
	Entry("are replaced if they are deleted while parked", func(w *world) { w.halt(stopped, 0, 1); w.run(minute); w.m[0].server.State = absent },
		27*second, "replace interruption m0: ServerVanished", "park interruption m1"+tooMany),
)

var _ = DescribeTable("With no credits", expect,
	Entry("even a spot server is parked", func(w *world) { spot(w.m[0]); w.credits = rules.CreditsOut; w.halt(stopped, 0) }, time.Hour, "park interruption m0"+noCredits),
	Entry("one wrong or failed answer unparks nothing", func(w *world) {
		spot(w.m[0])
		w.halt(stopped, 0)
		for _, answer := range []rules.Credits{rules.CreditsLeft, rules.CreditsUnknown} {
			w.credits = rules.CreditsOut
			w.run(minute)
			w.credits = answer
			w.pass()
		}
		w.credits = rules.CreditsOut
	}, minute, "park interruption m0"+noCredits),
	Entry("one wrong answer as the stop is confirmed replaces nothing", func(w *world) {
		spot(w.m[0])
		w.halt(stopped, 0)
		w.credits = rules.CreditsOut
		w.run(17 * second)
		w.credits = rules.CreditsLeft
		w.run(second)
		w.credits = rules.CreditsOut
	}, minute, "park interruption m0"+noCredits),
	Entry("by one wrong answer, nothing is parked", func(w *world) {
		w.halt(stopped, 0)
		w.run(15 * second)
		w.credits = rules.CreditsOut
		w.run(3 * second)
		w.credits = rules.CreditsLeft
	}, 10*second, "replace interruption m0: ServerStopped"),
	Entry("a spot server is replaced once there are some", func(w *world) {
		spot(w.m[0])
		w.credits = rules.CreditsOut
		w.halt(stopped, 0)
		w.run(minute)
		w.credits = rules.CreditsLeft
	}, 30*second, "replace interruption m0: ServerStopped"),
	Entry("a quarantined server stays", func(w *world) {
		w.m[0].claim, w.m[0].server.Labels[v1alpha1.ServerLabelHeld], w.credits = nil, "true", rules.CreditsOut
		w.halt(stopped, 0)
	}, time.Hour, "quarantine server m0: held"),
)

func loseNodes(w *world) { w.m[0].node, w.m[1].node, w.m[2].node = nil, nil, nil }

var _ = DescribeTable("A claim without its Node", expect,
	Entry("waits for its kubelet", func(w *world) { w.m[0].node = nil }, 3*minute),
	Entry("goes after three minutes", func(w *world) { w.m[0].node = nil }, 4*minute, "remove nodeclaim m0: NodeLost"),
	Entry("stays in a dry run", func(w *world) { w.m[0].node, w.policy.DryRun = nil, true }, time.Hour, "keep nodeclaim m0: dry_run"),
	Entry("stays if it has yet to register", func(w *world) {
		w.m[0].node = nil
		w.m[0].set(karpv1.ConditionTypeRegistered, metav1.ConditionUnknown, epoch)
	}, time.Hour),
	Entry("is quarantined as one of three", loseNodes, time.Hour, "quarantine nodeclaim m0: held", "quarantine nodeclaim m1: held", "quarantine nodeclaim m2: held"),
	Entry("stays quarantined when the first of the three is back, and after a restart", func(w *world) {
		loseNodes(w)
		w.run(15 * second)
		w.m[0].node = newMachine(0).node
		w.restart()
	}, time.Hour, "quarantine nodeclaim m1: held", "quarantine nodeclaim m2: held"),
	Entry("is quarantined although the first of the three is back before any pass", func(w *world) {
		loseNodes(w)
		w.m[0].node = newMachine(0).node
		w.m[0].node.Labels = nil
		w.run(15 * second)
		w.m[0].node = newMachine(0).node
	}, time.Hour, "quarantine nodeclaim m1: held", "quarantine nodeclaim m2: held"),
	Entry("is registered again when its kubelet makes a new Node", func(w *world) { w.m[0].node.Labels = nil }, 15*second, "readmit nodeclaim m0: "),
)

func loseClaims(w *world) { w.m[0].claim, w.m[1].claim, w.m[2].claim = nil, nil, nil }

// unused makes the first machine a server that has never had a claim or a Node.
func unused(w *world) *machine {
	w.restart()
	w.m[0].claim, w.m[0].node = nil, nil
	return w.m[0]
}

var _ = DescribeTable("A server without a claim", expect,
	Entry("is removed if it has no Node", func(w *world) { unused(w) }, 15*second, "remove server m0: removing"),
	Entry("is drained if its kubelet is alive", func(w *world) { w.m[0].claim = nil }, minute, "drain server m0: draining"),
	Entry("is drained if its kubelet is alive and not Ready", func(w *world) {
		w.m[0].claim, w.m[0].node.Status.Conditions[0].Status = nil, corev1.ConditionFalse
	}, minute, "drain server m0: draining"),
	Entry("is drained although UpCloud says that it has stopped", func(w *world) { w.m[0].claim, w.m[0].server.State = nil, stopped }, 2*minute, "drain server m0: draining"),
	Entry("is removed if it has really stopped", func(w *world) { w.m[0].claim = nil; w.halt(stopped, 0) }, minute, "remove server m0: removing"),
	Entry("stays in a dry run", func(w *world) { unused(w); w.policy.DryRun = true }, time.Hour, "keep server m0: dry_run"),
	Entry("stays if it has no identity", func(w *world) { delete(unused(w).server.Labels, v1alpha1.ServerLabelClusterID) }, time.Hour, "keep server m0: unidentified"),
	Entry("stays if it has another identity", func(w *world) { unused(w).server.Labels[v1alpha1.ServerLabelClusterID] = "other" }, time.Hour, "keep server m0: stranger"),
	Entry("stays while its launch is in flight", func(w *world) { w.m[0].claim.Status = karpv1.NodeClaimStatus{} }, time.Hour),
	Entry("stays for a restored claim of its name", func(w *world) { w.m[0].claim.Status, w.m[0].claim.UID = karpv1.NodeClaimStatus{}, "new" }, time.Hour),
	Entry("is removed if it is a second server of a launched claim", func(w *world) { unused(w).server.Labels = w.m[1].server.Labels }, 15*second, "remove server m0: removing"),
	Entry("is quarantined as one of three that worked", loseClaims, time.Hour, "quarantine server m0: held", "quarantine server m1: held", "quarantine server m2: held"),
	Entry("is quarantined although the three show up in two passes", func(w *world) { w.m[0].claim = nil; w.run(15 * second); loseClaims(w) },
		time.Hour, "quarantine server m0: held", "quarantine server m1: held", "quarantine server m2: held"),
	Entry("is quarantined although one list omits it as its Node goes", func(w *world) {
		loseClaims(w)
		loseNodes(w)
		w.m[0].server.State = absent
		w.pass()
		w.m[0].server.State = started
	}, time.Hour, "quarantine server m0: held", "quarantine server m1: held", "quarantine server m2: held"),
	Entry("leaves quarantine only by stopping, even after a restart", func(w *world) {
		loseClaims(w)
		w.run(minute)
		loseNodes(w)
		w.restart()
		w.halt(stopped, 0)
		w.m[1].server.State, w.m[1].lookup = stopped, new(started)
	}, time.Hour, "remove server m0: removing", "quarantine server m1: held", "quarantine server m2: held"),
	Entry("has not worked if its launch was given up", func(w *world) { w.restart(); w.m[0].given = true; loseClaims(w) },
		minute, "drain server m0: draining", "drain server m1: draining", "drain server m2: draining"),
	Entry("is removed until its disk is gone too", func(w *world) {
		unused(w).server.State = absent
		w.deletions = map[string]bool{w.m[0].server.UUID: false}
	}, 15*second, "remove server m0: removing"),
)

var _ = DescribeTable("A Node without a claim or a server", expect,
	Entry("is removed", func(w *world) { w.m[0].claim = nil; w.halt(absent, 0) }, 27*second, "remove node m0: removing"),
	Entry("is removed at once if we deleted its server", func(w *world) { w.m[0].claim, w.deletions = nil, map[string]bool{w.m[0].server.UUID: true} },
		15*second, "remove node m0: removing"),
	Entry("stays while its kubelet is alive", func(w *world) { w.m[0].claim, w.m[0].server.State = nil, absent }, time.Hour),
	Entry("stays if a lookup finds its server", func(w *world) { w.m[0].claim, w.m[0].lookup = nil, new(stopped); w.halt(absent, 0) }, time.Hour),
	Entry("stays if it is not ours", func(w *world) { w.m[0].claim, w.m[0].node.Labels = nil, nil; w.halt(absent, 0) }, time.Hour),
	Entry("stays in a dry run", func(w *world) { w.m[0].claim, w.policy.DryRun = nil, true; w.halt(absent, 0) }, time.Hour, "keep node m0: dry_run"),
)

// uninitialised makes the first machine one that this release launched, and that has only just registered.
func uninitialised(w *world) *machine {
	w.m[0].claim.Annotations[v1alpha1.AnnotationAwaitsInitialization] = "true"
	w.m[0].set(karpv1.ConditionTypeInitialized, metav1.ConditionUnknown, w.now)
	return w.m[0]
}

var _ = DescribeTable("A node that does not initialise", expect,
	Entry("has its time", func(w *world) { uninitialised(w) }, 29*minute),
	Entry("is then removed", func(w *world) { uninitialised(w) }, 31*minute, "remove nodeclaim m0: NeverInitialized"),
	Entry("stays while it runs a workload", func(w *world) { uninitialised(w).busy = true }, time.Hour),
	Entry("stays with do-not-repair", func(w *world) { uninitialised(w).node.Annotations[karpv1.DoNotRepairAnnotationKey] = "true" }, time.Hour),
	Entry("stays with no deadline", func(w *world) { uninitialised(w); w.policy.InitializationTimeout = 0 }, time.Hour),
	Entry("stays if it has initialised before, or an earlier release launched it", func(w *world) { clear(uninitialised(w).claim.Annotations) }, time.Hour),
)

var _ = DescribeTable("A disk without a claim", func(dryRun bool, want string) {
	expect(func(w *world) {
		w.policy.DryRun, w.disks = dryRun, &instance.LooseDisks{Orphans: []upcloud.Storage{{UUID: "root"}}, Copies: []upcloud.Storage{{UUID: "clone"}}}
	}, 15*second, want, "keep disk clone: kept")
},
	Entry("goes to teardown unless it is a copy", false, "remove disk root: removing"),
	Entry("is only inspected in a dry run", true, "remove disk root: dry_run"),
)
