package rules

import "time"

// Subject is what a verdict is about. All values except Interruption are metric labels.
type Subject string

const (
	// Interruption is a NodeClaim whose server may not be running.
	Interruption Subject = "interruption"
	Claim        Subject = "nodeclaim"
	Server       Subject = "server"
	Node         Subject = "node"
	Disk         Subject = "disk"
)

type Action string

// The actions that destroy nothing.
const (
	Keep Action = "keep"
	// Park keeps a stopped server from repair and consolidation, and Unpark ends that.
	Park   Action = "park"
	Unpark Action = "unpark"
	// Quarantine marks a server without a NodeClaim, or a NodeClaim without a Node, as one that a person must decide on.
	Quarantine Action = "quarantine"
	// Readmit takes back a NodeClaim whose Node has returned.
	Readmit Action = "readmit"
)

// The actions that destroy.
const (
	// Replace deletes a NodeClaim and its pods with no drain. It is only for a server whose kubelet is dead.
	Replace Action = "replace"
	// Drain evicts an orphan's pods within their disruption budgets, and then removes it.
	Drain Action = "drain"
	// Remove deletes the subject. Core drains a NodeClaim's Node first.
	Remove Action = "remove"
)

type Reason string

// Why a NodeClaim is deleted, or kept against UpCloud's answer. The values are event reasons and metric labels.
const (
	ServerStopped    Reason = "ServerStopped"
	ServerFailed     Reason = "ServerFailed"
	ServerVanished   Reason = "ServerVanished"
	KubeletAlive     Reason = "KubeletAlive"
	NodeLost         Reason = "NodeLost"
	NeverInitialized Reason = "NeverInitialized"
)

// Why a server is parked. The values are stored on its NodeClaim.
const (
	TooManyStopped Reason = "too many servers stopped at once"
	NoCredits      Reason = "the UpCloud account has no credits" //nolint:gosec // money, not a credential
)

// The state of a server, disk or Node without a NodeClaim, or of a NodeClaim without a Node. The values are metric
// labels.
const (
	Removing     Reason = "removing"
	Draining     Reason = "draining"
	DryRun       Reason = "dry_run"
	Quarantined  Reason = "held"
	Stranger     Reason = "stranger"
	Unidentified Reason = "unidentified"
	Kept         Reason = "kept"
)

// Verdict is what to do about one subject. For a disk or another cluster's server, the Machine has only a UUID.
type Verdict struct {
	*Machine
	Subject Subject
	Action  Action
	Reason  Reason
}

// MustBeConfirmed reports whether a verdict must be confirmed against the API server, as the cache may be stale.
func (v Verdict) MustBeConfirmed() bool {
	return v.Action == Replace || v.Action == Drain || v.Action == Remove || v.Action == Readmit
}

type Policy struct {
	// DryRun reports the orphans that would be removed, and removes none.
	DryRun bool
	// InitializationTimeout is how long a registered node has to initialise for the first time. Zero is for ever.
	InitializationTimeout time.Duration
}

type Outcome struct {
	// Verdicts has no entry for a machine that needs neither an action nor a report.
	Verdicts []Verdict
	// Parked counts the parked servers that have not been started again.
	Parked int
	// Recheck is when another pass could confirm or clear a suspected fault, or zero.
	Recheck time.Time
	// Memory is for the next pass.
	Memory Memory
}
