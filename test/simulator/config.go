package simulator

import (
	"cmp"
	"maps"
	"time"
)

// Config describes the account. Profile and Seed are read by New only; Configure may change the rest at any time.
type Config struct {
	Profile Profile
	Seed    int64            // for UUIDs, fault probabilities and shuffling
	Now     func() time.Time // the clock for states and the bill; answers are still held in real time

	Token              string
	Username, Password string // basic authentication is refused while Username is empty
	Currency           string
	Hour               time.Duration // the length of a billed hour
	Trial              bool          // the account is in trial mode
	MaxDebt            float64       // how far below zero the balance may go, which some accounts are said to be allowed
	UKSNodeLimit       int           // what the production plan of UKS is listed with; 0 is the documented 120

	Delays        Delays
	Quotas        Quotas // entries left out are generous
	CreationLimit CreationLimit
	Facts         Facts
}

func (c Config) withDefaults() Config {
	c.Token = cmp.Or(c.Token, "ucat_simulated")
	c.Currency = cmp.Or(c.Currency, "EUR")
	c.Hour = cmp.Or(c.Hour, time.Hour)
	quotas := generousQuotas()
	maps.Copy(quotas, c.Quotas)
	c.Quotas = quotas
	if c.Now == nil {
		c.Now = time.Now
	}
	return c
}

// Profile selects the catalogue.
type Profile string

const (
	// Published holds only plans and zones that UpCloud has published.
	Published Profile = ""
	// Synthetic pads the catalogue with invented plans and prices, to 174 plans in all 15 zones.
	Synthetic Profile = "synthetic"
)

// Delays says how long things take.
type Delays struct {
	Latency       time.Duration // added to every answer
	Create        time.Duration // POST /server; the server exists from the start of it
	Boot          time.Duration // from the end of that POST until started
	Start         time.Duration // from stopped until started, also within a restart
	SoftStop      time.Duration // cut short by the request's timeout
	HardStop      time.Duration
	Listing       time.Duration // from acceptance until lists show a new server and its disks
	PendingDelete time.Duration // from DELETE until the server answers 404
	DiskBusy      time.Duration // how long disks stay in maintenance after their server has gone
	Copy          time.Duration // a clone, backup or template in the making
	FirewallRules time.Duration // from the answer until new rules filter packets; unknown, and said to be one to two minutes
}

// RealDelays are the middle of what recordings and third parties' logs show. Start is a guess.
func RealDelays() Delays {
	return Delays{
		Latency: 200 * time.Millisecond, Create: 12 * time.Second, Boot: 77 * time.Second, Start: 20 * time.Second,
		SoftStop: 90 * time.Second, HardStop: 18 * time.Second,
	}
}

// Scaled multiplies every delay.
func (d Delays) Scaled(factor float64) Delays {
	for _, delay := range []*time.Duration{
		&d.Latency, &d.Create, &d.Boot, &d.Start, &d.SoftStop, &d.HardStop, &d.Listing, &d.PendingDelete, &d.DiskBusy, &d.Copy,
		&d.FirewallRules,
	} {
		*delay = time.Duration(float64(*delay) * factor)
	}
	return d
}

// CreationLimit is the threshold of SERVER_CREATING_LIMIT_REACHED, which UpCloud does not publish.
type CreationLimit struct {
	Max          int  // 0 is no limit
	UntilStarted bool // a creation counts until its server has started, not only while its POST lasts
}

// Facts switches behaviour that is unknown or in doubt. The zero value is what is documented, or else the likelier side.
type Facts struct {
	NoDefaultListLimit    bool // a list without limit is whole, not 25 entries
	StorageListMaxLimit   int  // the largest limit of a storage list; 0 is 1000, as for servers
	ClampListLimit        bool // a larger limit gives a shorter page, not a 400
	IgnoreLabelFilter     bool
	ListWithoutLabels     bool // server list entries lack labels
	LabelValuesIgnoreCase bool
	ShufflePlans          bool

	TemplatesWithoutType    bool // templates lack template_type, as in the older recordings
	TemplatesWithoutCreated bool // private templates lack created, like public ones

	TrialFirewallOffAccepted  bool // a trial account may create a server whose firewall is off
	UKSVersionLagsUpgrade     bool // a cluster shows its old version until an upgrade has finished, not the new one from the start
	CloudNativeRefusesMaxIOPS bool // as one third party reports, against UpCloud's product pages

	UKSFilterExemptsNetwork  bool // any server on a cluster's network passes its IP filter, as its node groups' servers do
	TrialLimitsPrivateRoutes bool // a trial's limit on ports also holds on the utility network and through a NAT gateway

	StarterRefusesMaxIOPS    bool
	DiscontinuedPlansRefused bool
	IgnoreDiskLabels         bool // disk labels in a create request are dropped silently
	FirewallOnByDefault      bool // as documented; every recording shows off
	PasswordByDefault        bool // create_password is yes when left out, as documented, even for a cloud-init template
	UserDataLimit            int  // in bytes; 0 is no limit

	CopiesInheritLabels  bool // clones, backups and templates take their source's labels
	SystemLabelsAccepted bool // PUT /storage may repeat labels that start with an underscore
	SystemLabelsReplaced bool // PUT /storage removes such labels when they are left out

	BillByTheClock bool // each hour of the clock that a resource touches is billed, not each hour begun since its creation
	// A charge is documented to have labels, but the example shows them for servers only.
	DiskChargesWithoutLabels bool

	FirewallRulesInMaintenance bool // accepted; they were refused in 2020
	ModifyInMaintenance        bool // PUT /server is accepted
	StartedWhileStopping       bool // a stopping server shows started, not maintenance
	StoppedDuringRestart       bool // a restarting server shows stopped for Delays.Start
	DeletableInError           bool // a server in error can be stopped and deleted

	TierRefusal         Refusal // a tier that the plan refuses; 409 TIER_INVALID if unset
	PlanRefusal         Refusal // an unknown or refused plan; 400 PLAN_INVALID if unset
	GPUQuotaRefusal     Refusal // 403 GPU_LIMIT_REACHED if unset
	PlanQuotaRefusal    Refusal // 403 PLAN_LIMIT_REACHED if unset
	AntiAffinityRefusal Refusal // 409 SERVER_RESOURCES_UNAVAILABLE_FOR_STRICT_AA if unset
}
