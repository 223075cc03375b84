package v1alpha1

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// Node labels that describe the plan. NodePools and pods can select on them.
const (
	LabelInstanceCPU              = Group + "/instance-cpu"
	LabelInstanceMemory           = Group + "/instance-memory"
	LabelInstanceFamily           = Group + "/instance-family"
	LabelInstanceStorageSize      = Group + "/instance-storage-size"
	LabelInstanceStorageTier      = Group + "/instance-storage-tier"
	LabelInstanceGPUCount         = Group + "/instance-gpu-count"
	LabelInstanceGPUModel         = Group + "/instance-gpu-model"
	LabelInstancePublicTrafficOut = Group + "/instance-public-traffic-out"
)

// LabelNodeClass is the label that core puts on the NodeClaims and Nodes of a class.
const LabelNodeClass = Group + "/upcloudnodeclass"

// Labels on UpCloud servers and disks. UpCloud allows 32 characters in a key, and there is one report of it refusing
// dots and slashes, so keys that are not bound by compatibility have neither.
const (
	ServerLabelManagedBy    = "karpenter.sh/managed-by"
	ServerLabelNodePool     = "karpenter.sh/nodepool"
	ServerLabelNodeClaim    = "karpenter.sh/nodeclaim"
	ServerLabelCreatedAt    = "karpenter.sh/created-at"
	ServerLabelNodeClass    = Group + "/nodeclass"
	ServerLabelClusterID    = "karpenter_cluster_id"
	ServerLabelNodeClaimUID = "karpenter_nodeclaim_uid"
	// ServerLabelConfig is a digest of the server's launch settings. It is read if UpCloud's response to the launch is lost.
	ServerLabelConfig = "karpenter_config"
	// ServerLabelHeld marks a quarantined server. It has no NodeClaim, but is kept because many lost theirs at once.
	ServerLabelHeld = "karpenter_held"
	// DiskLabelRootOf holds the hostname of the server that a root disk was made for.
	DiskLabelRootOf = "karpenter_root_of"
)

// IsManagedServerLabel reports whether the controller sets key on servers. UpCloud ignores case in keys.
func IsManagedServerLabel(key string) bool {
	return slices.Contains([]string{
		ServerLabelManagedBy, ServerLabelNodePool, ServerLabelNodeClaim, ServerLabelCreatedAt, ServerLabelNodeClass,
		ServerLabelClusterID, ServerLabelNodeClaimUID, ServerLabelConfig, ServerLabelHeld,
	}, strings.ToLower(key))
}

// Annotations on a NodeClass and its NodeClaims.
const (
	AnnotationHash        = Group + "/upcloudnodeclass-hash"
	AnnotationHashVersion = Group + "/upcloudnodeclass-hash-version"
)

// Annotations on a NodeClaim, which record what its server was given.
const (
	// AnnotationLaunchedWith holds, in JSON, digests of each field of the class that the server cannot change in place.
	AnnotationLaunchedWith = Group + "/launched-with"
	// AnnotationRootDisk is the UUID of the one disk that is deleted with the server.
	AnnotationRootDisk = Group + "/root-disk"
	// AnnotationRootDiskSize is the size in GB of a root disk that was grown for its pods.
	AnnotationRootDiskSize = Group + "/root-disk-size"
	// AnnotationHostname is the hostname of an adopted server, if it is not the one that the NodeClaim would be given.
	AnnotationHostname = Group + "/hostname"
	// AnnotationServerLabels holds the labels that came from spec.labels, in JSON, to tell them from other tools' labels.
	AnnotationServerLabels = Group + "/server-labels"
	// AnnotationPassedOver names the plans and zones that its NodePool allows, and that were held back at its launch.
	AnnotationPassedOver = Group + "/passed-over"
	// AnnotationDeletedBecause is set by the parts of this provider that delete a NodeClaim.
	AnnotationDeletedBecause = Group + "/deleted-because"
	// AnnotationFirewall is a digest of the firewall settings in force.
	AnnotationFirewall = Group + "/firewall"
	// AnnotationNetworks lists the UUIDs of the private networks.
	AnnotationNetworks          = Group + "/networks"
	AnnotationKubernetesVersion = Group + "/kubernetes-version"
	AnnotationUserDataHash      = Group + "/user-data-hash"
	AnnotationHourlyPrice       = Group + "/hourly-price"
	AnnotationCurrency          = Group + "/currency"
	// AnnotationBilling holds, in JSON, the root disk and the addresses that its server is billed for, and
	// what the server costs by the account's latest price list.
	AnnotationBilling = Group + "/billing"
	// AnnotationInterruptionHeld says why a server is parked: it has stopped, and is kept. On a Node it marks a
	// do-not-repair annotation as the controller's.
	AnnotationInterruptionHeld = Group + "/interruption-held"
	// AnnotationQuarantined marks a NodeClaim that is kept without its Node, because many lost theirs at once.
	AnnotationQuarantined = Group + "/quarantined"
	// AnnotationAwaitsInitialization is set at launch and removed once the node has initialised, which a reboot does not undo.
	AnnotationAwaitsInitialization = Group + "/awaits-initialization"
	// AnnotationRoom says, in JSON, what a node's spare room was bought for.
	AnnotationRoom = Group + "/room"
	// AnnotationServerCreated is when UpCloud created the server and began to bill it, in RFC 3339.
	AnnotationServerCreated = Group + "/server-created"
)

// These keep a new node for the pods that it was bought for.
const (
	// AnnotationReservedFor is on a NodeClaim. It holds, in JSON, how many pods of each workload were planned for it.
	AnnotationReservedFor = Group + "/reserved-for"
	// TaintReserved is on a Node that is not open to all pods yet. Its value is the NodeClaim's UID.
	TaintReserved = Group + "/reserved"
	// AnnotationWaitingFor is on such a Node, and says in words what it waits for.
	AnnotationWaitingFor = Group + "/waiting-for"
	// AnnotationHeld marks a Node's cordon as the controller's.
	AnnotationHeld = Group + "/held"
)

// Annotations that mark a Node's do-not-disrupt annotation as the controller's, and say why it is there.
const (
	// AnnotationPaidUntil is on a prepaid node. Its value is the end of the paid hour, in RFC 3339.
	AnnotationPaidUntil = Group + "/paid-until"
	// AnnotationParked is on the Node of a parked server.
	AnnotationParked = Group + "/parked"
)

// AnnotationCordoned marks a Node's cordon as the controller's, for the drain of a server that has no NodeClaim.
const AnnotationCordoned = Group + "/cordoned"

// AnnotationBackoff is a NodePool's record of servers that did not join or ran no pod, in JSON.
const AnnotationBackoff = Group + "/backoff"

// AnnotationMaxHourlyCost on a NodePool caps what its servers cost an hour, in the account's currency, such as "0.50".
const AnnotationMaxHourlyCost = Group + "/max-hourly-cost"

// The timetable of a NodePool or a CapacityBuffer.
const (
	// AnnotationAwake has the hours awake, such as "Mon-Fri 07:00-19:00 Europe/Helsinki".
	AnnotationAwake = Group + "/awake"
	// AnnotationAwakeUntil overrides it until a time in RFC 3339.
	AnnotationAwakeUntil = Group + "/awake-until"
	// TaintAsleep is on the Nodes that a sleeping NodePool still has.
	TaintAsleep = Group + "/asleep"
)

const (
	// AnnotationEvacuate is "true" on a Node that a user wants emptied.
	AnnotationEvacuate = Group + "/evacuate"
	// AnnotationEvacuation says, in JSON, how far that has got.
	AnnotationEvacuation = Group + "/evacuation"
	// AnnotationHandover is on a pod that waits for its successor before it is evicted, or has waited in vain. It holds JSON.
	AnnotationHandover = Group + "/handover"
)

// IsEvacuated reports whether a user wants a Node emptied.
func IsEvacuated(node *corev1.Node) bool { return node.Annotations[AnnotationEvacuate] == "true" }

// TerminationFinalizer keeps a NodeClass until its NodeClaims are gone.
const TerminationFinalizer = Group + "/termination"

// ResourceNVIDIAGPU is advertised by GPU plans. It counts slices if the class has time slices.
const ResourceNVIDIAGPU corev1.ResourceName = "nvidia.com/gpu"

const CSIDriver = "storage.csi.upcloud.com"

// Reasons on a NodeClaim's Drifted condition.
const (
	DriftNodeClass         = "NodeClassDrift"
	DriftZone              = "ZoneDrift"
	DriftTemplate          = "TemplateDrift"
	DriftNetwork           = "NetworkDrift"
	DriftUserData          = "UserDataDrift"
	DriftKubernetesVersion = "KubernetesVersionDrift"
)

func init() {
	karpv1.WellKnownLabels.Insert(
		LabelInstanceCPU, LabelInstanceMemory, LabelInstanceFamily, LabelInstanceStorageSize, LabelInstanceStorageTier,
		LabelInstanceGPUCount, LabelInstanceGPUModel, LabelInstancePublicTrafficOut,
	)
	karpv1.WellKnownResources.Insert(ResourceNVIDIAGPU)
	// UpCloud's CSI driver pins volumes with the bare key "region", whose value is a zone.
	karpv1.NormalizedLabels["region"] = corev1.LabelTopologyZone
}
