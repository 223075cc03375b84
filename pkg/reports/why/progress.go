package why

import (
	"cmp"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// registrationTimeout is core's, which does not export it.
const registrationTimeout = 15 * time.Minute

// progress describes the first of launch, registration and initialization that a NodeClaim has not finished. The Node
// may be nil.
func (q *inquiry) progress(claim *karpv1.NodeClaim, node *corev1.Node) Reason {
	launched := condition(claim, karpv1.ConditionTypeLaunched)
	registered := condition(claim, karpv1.ConditionTypeRegistered)
	const describe = "if that lasts, see the events in `kubectl describe nodeclaim %s`"
	switch {
	case claim.Status.ProviderID == "" && (launched.Reason == "" || launched.Reason == "AwaitingReconciliation"):
		return because(NotLaunched, "it was created at %s, and UpCloud has not given it a server yet",
			q.when(claim.CreationTimestamp.Time)).fixedBy(describe, claim.Name)
	case claim.Status.ProviderID == "":
		return because(NotLaunched, "its launch has not succeeded (%s): %s", launched.Reason, launched.Message).
			fixedBy(describe, claim.Name)
	case node == nil:
		since := lo.Latest(claim.CreationTimestamp.Time, launched.LastTransitionTime.Time)
		deadline := lo.Latest(claim.CreationTimestamp.Time, registered.LastTransitionTime.Time).Add(registrationTimeout)
		return because(NotJoined, "its server was launched at %s and has not joined the cluster; Karpenter gives up on it at %s",
			q.when(since), q.when(deadline)).
			fixedBy("if that lasts, read the log, and check that the server can reach the API server; "+
				"`controller render %s` shows its user data", claim.Spec.NodeClassRef.Name)
	case !registered.IsTrue():
		return because(NotRegistered, "its Node has joined, and Karpenter has not opened it for pods yet: %s",
			cmp.Or(registered.Message, "no reason is given")).fixedBy(describe, claim.Name)
	}
	initialized := condition(claim, karpv1.ConditionTypeInitialized)
	return because(NotInitialized, "its Node has joined, and is not ready for pods: %s", cmp.Or(initialized.Message, "no reason is given")).
		fixedBy("if that lasts, check %s", lo.ValueOr(map[string]string{
			"NodeNotReady":              "that the network plugin's pod runs on the node",
			"KnownEphemeralTaintsExist": "that the cloud controller manager runs, and that the node has a private interface",
			"ResourceNotRegistered":     "that the device plugin runs on the node",
			"StartupTaintsExist":        "the program that should remove that taint",
		}, initialized.Reason, "`kubectl describe node "+node.Name+"`"))
}
