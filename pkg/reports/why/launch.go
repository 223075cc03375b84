package why

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/reservation"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// Codes for the step at which a node is that is not ready for pods yet.
const (
	NotLaunched    Code = "NotLaunched"
	NotJoined      Code = "NotJoined"
	NotRegistered  Code = "NotRegistered"
	NotInitialized Code = "NotInitialized"
)

const stateDeleted = "deleted"

// Server has the details needed to debug a server whose node does not work.
type Server struct {
	UUID     string `json:"uuid"`
	Hostname string `json:"hostname"`
	// State is UpCloud's word, or "deleted". It is empty if Unread is set.
	State     string       `json:"state,omitempty"`
	Addresses []netip.Addr `json:"addresses,omitempty"`
	// Unread says why the state or the addresses are missing.
	Unread string `json:"unread,omitempty"`
	// Access says how to get at the Logs.
	Access string   `json:"access"`
	Logs   []string `json:"logs"`
}

// serverOf returns nil for a NodeClaim that has none.
func (e *explainer) serverOf(ctx context.Context, claim *karpv1.NodeClaim) *Server {
	uuid, launched := upcloud.ParseProviderID(claim.Status.ProviderID)
	if !launched {
		return nil
	}
	s := &Server{UUID: uuid, Hostname: e.hostname(claim)}
	if e.Client == nil {
		s.Unread = "its state and addresses need UPCLOUD_TOKEN"
	} else if server, err := e.Client.GetServer(ctx, uuid); err == nil {
		s.Hostname, s.State, s.Addresses = server.Hostname, string(server.State), server.Addresses
	} else if upcloud.IsNotFound(err) {
		s.State = stateDeleted
	} else {
		s.Unread = err.Error()
	}
	s.addLogs(&lo.CoalesceOrEmpty(e.classes[claim.Spec.NodeClassRef.Name], &v1alpha1.UpCloudNodeClass{}).Spec)
	return s
}

// isDown is false for a server whose state is unknown.
func (s *Server) isDown() bool {
	return s != nil && slices.Contains([]string{string(upcloud.ServerStopped), string(upcloud.ServerError), stateDeleted}, s.State)
}

func (s *Server) addLogs(spec *v1alpha1.UpCloudNodeClassSpec) {
	address := "ADDRESS"
	if len(s.Addresses) > 0 {
		// A public IPv4 address is the likeliest to be within reach.
		address = lo.FindOrElse(s.Addresses, s.Addresses[0], func(a netip.Addr) bool { return a.Is4() && !a.IsPrivate() }).String()
	}
	const console, cloudInit = "the server's console in UpCloud's control panel", "/var/log/cloud-init-output.log"
	s.Access = console + "; for SSH on later servers, set spec.loginUser.sshKeys"
	if login := lo.FromPtr(spec.LoginUser); len(login.SSHKeys) > 0 {
		s.Access = fmt.Sprintf("ssh %s@%s", cmp.Or(login.Username, "root"), address)
	}
	switch mode := spec.Bootstrap.Mode(); mode {
	case v1alpha1.ModeTalos:
		s.Access = "talosctl, as Talos has no SSH, or " + console
		s.Logs = []string{"talosctl --nodes " + address + " dmesg", "talosctl --nodes " + address + " logs kubelet"}
	case v1alpha1.ModeK3s, v1alpha1.ModeRKE2:
		s.Logs = []string{cloudInit, "systemctl status karpenter-join", "journalctl -u " + string(mode) + "-agent"}
	case v1alpha1.ModeUKS, v1alpha1.ModeKubeadm:
		s.Logs = []string{cloudInit, "systemctl status karpenter-join", "journalctl -u kubelet"}
	default:
		s.Logs = []string{cloudInit}
	}
}

// registrationTimeout is core's, which does not export it.
const registrationTimeout = 15 * time.Minute

// progress describes the first of launch, registration and initialization that a NodeClaim has not finished. The Node
// may be nil.
func (e *explainer) progress(claim *karpv1.NodeClaim, node *corev1.Node) Reason {
	launched := condition(claim, karpv1.ConditionTypeLaunched)
	registered := condition(claim, karpv1.ConditionTypeRegistered)
	const describe = "if that lasts, see the events in `kubectl describe nodeclaim %s`"
	switch {
	case claim.Status.ProviderID == "" && (launched.Reason == "" || launched.Reason == "AwaitingReconciliation"):
		return because(NotLaunched, "it was created at %s, and UpCloud has not given it a server yet",
			e.when(claim.CreationTimestamp.Time)).fixedBy(describe, claim.Name)
	case claim.Status.ProviderID == "":
		return because(NotLaunched, "its launch has not succeeded (%s): %s", launched.Reason, launched.Message).
			fixedBy(describe, claim.Name)
	case node == nil:
		since := lo.Latest(claim.CreationTimestamp.Time, launched.LastTransitionTime.Time)
		deadline := lo.Latest(claim.CreationTimestamp.Time, registered.LastTransitionTime.Time).Add(registrationTimeout)
		return because(NotJoined, "its server was launched at %s and has not joined the cluster; Karpenter gives up on it at %s",
			e.when(since), e.when(deadline)).
			fixedBy("if that lasts, read the log, and check that the server can reach the API server; "+
				"`controller render %s` shows its user data", claim.Spec.NodeClassRef.Name)
	case !registered.IsTrue():
		return because(NotRegistered, "its Node has joined, and Karpenter has not opened it for pods yet: %s",
			cmp.Or(registered.Message, "no reason is given")).fixedBy(describe, claim.Name)
	}
	initialized := condition(claim, karpv1.ConditionTypeInitialized)
	// Core names only the first taint that it finds, which may be ours, and looks for devices only once all are gone.
	if reservation.StageOf(node) != reservation.Open && initialized.Reason == "KnownEphemeralTaintsExist" {
		obstacle := cmp.Or(node.Annotations[v1alpha1.AnnotationWaitingFor], "the controller to open it")
		return because(NotInitialized, "its Node has joined, and is not open to all pods yet: it waits for %s", obstacle).
			fixedBy("wait; if it is not open within five minutes, check that the controller is running")
	}
	return because(NotInitialized, "its Node has joined, and is not ready for pods: %s", cmp.Or(initialized.Message, "no reason is given")).
		fixedBy("if that lasts, check %s", lo.ValueOr(map[string]string{
			"NodeNotReady":              "that the network plugin's pod runs on the node",
			"KnownEphemeralTaintsExist": "that the cloud controller manager runs, and that the node has a private interface",
			"ResourceNotRegistered":     "that the device plugin runs on the node",
			"StartupTaintsExist":        "the program that should remove that taint",
		}, initialized.Reason, "`kubectl describe node "+node.Name+"`"))
}
