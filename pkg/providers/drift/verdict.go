package drift

import (
	"slices"
	"strings"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/join"
)

// Difference is one way in which a new node would differ.
type Difference struct {
	// Field is a path in the class. It is only "spec" for a node that has no Record.
	Field string
	// Reason is one of the v1alpha1.Drift constants.
	Reason string
}

// reasons are in order of precedence.
var reasons = []string{
	v1alpha1.DriftNodeClass, v1alpha1.DriftZone, v1alpha1.DriftTemplate,
	v1alpha1.DriftNetwork, v1alpha1.DriftUserData, v1alpha1.DriftKubernetesVersion,
}

// Verdict returns the reason and the message for the node's Drifted condition, which are empty if it has not drifted.
func (n *Node) Verdict(clusterZone string) (reason, message string) {
	differences, certain := n.Differences(clusterZone)
	if len(differences) > 0 {
		fields := lo.Map(differences, func(d Difference, _ int) string { return d.Field })
		return differences[0].Reason, "a new node would differ in " + strings.Join(fields, ", ")
	}
	// A restart or a failed lookup does not undo an earlier verdict.
	earlier := n.Claim.StatusConditions(status.WithObservedOnly()).Get(karpv1.ConditionTypeDrifted)
	if !certain && earlier.IsTrue() && slices.Contains(reasons, earlier.Reason) {
		return earlier.Reason, earlier.Message
	}
	return "", ""
}

// Differences returns each way in which a new node would differ. What is unknown counts as unchanged, and makes the
// answer uncertain.
func (n *Node) Differences(clusterZone string) (differences []Difference, certain bool) {
	if record := RecordOf(n.Claim); record != nil {
		differences, certain = n.Compare(record)
	} else {
		differences, certain = n.compareHashes()
	}
	differences = lo.Uniq(slices.Concat(differences, n.openPorts(differences), n.compareResolved(clusterZone)))
	slices.SortStableFunc(differences, func(a, b Difference) int {
		return slices.Index(reasons, a.Reason) - slices.Index(reasons, b.Reason)
	})
	return differences, certain
}

// Unedited reports whether the class and its Secret still have the hashes that the NodeClaim carries.
func (n *Node) Unedited() bool {
	differences, certain := n.compareHashes()
	return certain && len(differences) == 0
}

// compareHashes is all that can be told of a node from an earlier release, until it has been given a Record.
func (n *Node) compareHashes() (differences []Difference, certain bool) {
	annotations := n.Claim.Annotations
	if annotations[v1alpha1.AnnotationHashVersion] != v1alpha1.HashVersion {
		return nil, false
	}
	if annotations[v1alpha1.AnnotationHash] != n.Class.Hash() {
		differences = append(differences, Difference{Field: "spec", Reason: v1alpha1.DriftNodeClass})
	}
	if differs(annotations[v1alpha1.AnnotationUserDataHash], n.Class.Status.UserDataHash) {
		differences = append(differences, Difference{Field: "spec.userDataSecretRef", Reason: v1alpha1.DriftUserData})
	}
	return differences, true
}

// compareResolved compares the zone, template, networks and Kubernetes version of the launch with those that the
// class resolves to now. These drift a node without any edit of the class.
func (n *Node) compareResolved(clusterZone string) []Difference {
	var differences []Difference
	claim := n.Claim
	zone := n.zone()
	wanted := n.Class.WantedZones(clusterZone)
	id := claim.Labels[corev1.LabelTopologyZone]
	if id != "" && len(wanted) > 0 && !slices.Contains(wanted, id) {
		differences = append(differences, Difference{Field: "spec.zones", Reason: v1alpha1.DriftZone})
	}
	if zone.Usable() && differs(claim.Status.ImageID, zone.Template.UUID) {
		differences = append(differences, Difference{Field: "spec.storage.template", Reason: v1alpha1.DriftTemplate})
	}
	if zone.Usable() && differs(claim.Annotations[v1alpha1.AnnotationNetworks], zone.NetworkUUIDs()) {
		differences = append(differences, Difference{Field: "spec." + networksPath, Reason: v1alpha1.DriftNetwork})
	}
	if n.versionDiffers() {
		differences = append(differences, Difference{Field: "status.kubernetesVersion", Reason: v1alpha1.DriftKubernetesVersion})
	}
	return differences
}

func differs(then, now string) bool { return then != "" && now != "" && then != now }

// versionDiffers follows the control plane only upwards, since API servers answer with both versions during an upgrade.
func (n *Node) versionDiffers() bool {
	then, errThen := version.ParseSemantic(n.Claim.Annotations[v1alpha1.AnnotationKubernetesVersion])
	now, errNow := version.ParseSemantic(n.Class.Status.KubernetesVersion)
	if errThen != nil || errNow != nil {
		return false
	}
	if n.Class.Spec.Bootstrap.PinnedVersion() != "" {
		return then.String() != now.String()
	}
	return join.Older(then, now)
}

// openPorts compares the open ports of a node whose packet filter closes all others. A node without such a filter does
// not drift, and an edit of firewallRules replaces no node. SSH's port is ignored if the keys differ, which explains it.
func (n *Node) openPorts(earlier []Difference) []Difference {
	has, wanted := lo.FromPtr(v1alpha1.NodeFilterOf(n.Claim)), lo.FromPtr(n.Class.NodeFilter())
	if _, err := n.Class.Spec.ParseOpenPorts(); err != nil || !has.Closed || !wanted.Closed {
		return nil
	}
	var ignored []v1alpha1.PortRange
	if slices.ContainsFunc(earlier, func(d Difference) bool { return d.Field == "spec.loginUser.sshKeys" }) {
		ignored = []v1alpha1.PortRange{{Protocol: v1alpha1.TCP, First: v1alpha1.SSHPort, Last: v1alpha1.SSHPort}}
	}
	open := v1alpha1.MergePorts(slices.Concat(has.OpenPorts, ignored))
	if slices.Equal(open, v1alpha1.MergePorts(slices.Concat(wanted.OpenPorts, ignored))) {
		return nil
	}
	return []Difference{{Field: "spec.openPorts", Reason: v1alpha1.DriftNodeClass}}
}
