package live

// The unknowns, worded as in docs/reference/limits.md.
const (
	unknownListing      = "Whether a new server is listed at once"
	unknownLists        = "How lists are cut short and filtered"
	unknownDiskLabels   = "Whether disk labels in a create request are kept"
	unknownCopies       = "Whether clones and backups inherit labels"
	unknownLabelKeys    = "Whether label keys may have dots and slashes"
	unknownLogin        = "Whether a server may have neither an SSH key nor a password"
	unknownCreating     = "Whether a server can be changed while it is being created"
	unknownThrottles    = "The limit on simultaneous creations, and any rate limit"
	unknownTiers        = "Which disk tiers Starter, Developer and Cloud Native plans take"
	unknownCodes        = "The error codes for a retired plan and a GPU quota"
	unknownDiscontinued = "Whether discontinued plans still launch"
	unknownHour         = "Whether a billed hour counts from a server's creation or by the clock"
	unknownShapes       = "The shape of the stock and usage answers"
	unknownError        = "How to remove a server in state `error`"
	unknownUserData     = "The size limit of user data"
	unknownFirewall     = "How long firewall rules take to apply"
	unknownRegistry     = "Whether `registry.k8s.io` answers UpCloud's addresses"
	unknownTrial        = "How a trial account shows, and what it refuses"
	unknownDebt         = "Whether an account may run below zero"
	unknownIPFilter     = "Whether nodes are exempt from a UKS cluster's IP filter"
	unknownExcluded     = "Whether UKS deletes a Node that is excluded from load balancers"
	unknownUKS          = "How UKS treats servers outside its node groups"

	billing = "Documented billing"
	timings = "Timings"
	catalog = "Public images"
)

// question is one thing that a run tries to learn.
type question struct {
	unknown, text string
	// how is the method. A question that no run can settle has whyNot instead.
	how, whyNot string
}

// questions are in the order of the report.
var questions []*question

func add(q *question) *question {
	questions = append(questions, q)
	return q
}

func ask(unknown, text, how string) *question {
	return add(&question{unknown: unknown, text: text, how: how})
}

var (
	qListed = ask(unknownListing, "Is a new server listed as soon as its creation is answered?", "Listed the servers straight after a creation.")

	qServerLimit  = ask(unknownLists, "Is a list of servers cut short when no limit is given?", "Counted the entries with and without a limit.")
	qStorageLimit = ask(unknownLists, "Is a list of storages cut short when no limit is given?", "Counted the templates with and without a limit.")
	qListLabels   = ask(unknownLists, "Do the entries of a server list carry labels?", "Read the new server's entry.")
	qFilter       = ask(unknownLists, "Does a label filter leave out other servers?", "Filtered by a value that the server lacks.")
	qFilterCase   = ask(unknownLists, "Does a label filter ignore the case of values?", "Filtered by the server's value in upper case.")

	qDiskLabels   = ask(unknownDiskLabels, "Does a disk keep the labels given at its server's creation?", "Read the disk once the server had started.")
	qCloneLabels  = ask(unknownCopies, "Does a clone inherit labels?", "Cloned a labelled disk and read the clone.")
	qBackupLabels = ask(unknownCopies, "Does a backup inherit labels?", "Backed up a labelled disk and read the backup.")
	qLabelKeys    = ask(unknownLabelKeys, "Are dots and slashes allowed in label keys?", "Set the label "+dottedLabel+" on a server and read it back.")
	qLogin        = ask(unknownLogin, "Is a server with no SSH key and no password accepted?", "Asked for one, and on a refusal for the same with a key.")

	qEarlyLabels = ask(unknownCreating, "Can a server be labelled while it is being created?", "Set labels in state maintenance.")
	qEarlyRules  = ask(unknownCreating, "Can firewall rules be set while a server is being created?", "Set rules in state maintenance.")

	qCreationLimit = ask(unknownThrottles, "How many creations may run at once?", "Sent up to three creations together.")
	qRateLimit     = ask(unknownThrottles, "Is there a rate limit?", "Watched this run's calls for a 429.")

	qStarterTiers     = askTiers("Starter")
	qDeveloperTiers   = askTiers("Developer")
	qCloudNativeTiers = askTiers("Cloud Native")

	qUnknownPlan  = ask(unknownCodes, "Does a plan that is not in the catalogue launch?", "Asked for "+noSuchPlan+".")
	_             = add(&question{unknown: unknownCodes, text: "Which code refuses a GPU over the quota?", whyNot: "a request that was accepted would buy a GPU server"})
	qDiscontinued = ask(unknownDiscontinued, "Does a discontinued plan launch?", "Asked for the cheapest one that is not a Developer plan.")

	qHour = ask(unknownHour, "Does a billed hour count from a server's creation, or by the clock?",
		"Kept a server for some minutes over a full hour, and read its hours in the billing summary once a later server showed there.")

	qUsage = ask(unknownShapes, "Does the account's usage come in the expected form?", "Read it with the controller's client.")
	qStock = ask(unknownShapes, "Does the GPU stock come in the expected form?", "Read it with the controller's client.")
	_      = add(&question{unknown: unknownError, text: "Can a server in error be stopped or deleted?", whyNot: "no call is known that puts a server in that state safely"})

	qUserData      = ask(unknownUserData, "How much user data is accepted, up to 96 KiB?", "Offered less and less, until a creation was accepted.")
	qMoreUserData  = ask(unknownUserData, "Is more than 96 KiB of user data accepted?", "Offered 256 KiB, then 128 KiB.")
	qUserDataWhole = ask(unknownUserData, "Does the accepted user data reach the server whole?", "The user data was a script that told its own size.")

	qFirewall = ask(unknownFirewall, "How long do firewall rules take to apply?",
		"Closed a port that answered and opened it again, and connected to it until each change showed.")
	qRegistry = ask(unknownRegistry, "Does registry.k8s.io answer a server?", "The server asked for the pause image's manifest from its public IPv4 address.")

	qTrial         = ask(unknownTrial, "Is this a trial account?", "Read trial_mode in the account.")
	qTrialRules    = ask(unknownTrial, "Can a trial account set firewall rules?", "Set rules on a started server.")
	qTrialFirewall = ask(unknownTrial, "Can a trial account create a server with its firewall off?", "Asked for one.")

	qDebtField = ask(unknownDebt, "Does the account show an allowance for debt?", "Read max_debt in the account.")
	qDebt      = ask(unknownDebt, "Does a server launch with a balance of zero or less?", "Asked for one while the balance was that low.")

	_ = add(&question{unknown: unknownIPFilter, text: "Do servers outside the node groups pass the IP filter?", whyNot: "it takes a UKS cluster"})
	_ = add(&question{unknown: unknownExcluded, text: "Does a Node with that label outlast its boot?", whyNot: "it takes a UKS cluster"})
	_ = add(&question{unknown: unknownUKS, text: "Do they count towards the node limit and outlast an upgrade?", whyNot: "it takes a UKS cluster and an upgrade"})

	qBill = ask(billing, "Is a disk over the plan's bundle billed in full, as documented?",
		"Divided the attached disk's hourly charge in the billing summary by the price of a GB.")

	qCreateTime  = ask(timings, "How long does a creation call take?", "From the request to its answer.")
	qBootTime    = ask(timings, "How long does a new server take to start?", "From the request until the state was started.")
	qRefusalTime = ask(timings, "How long does a refusal take?", "From the request for a plan that does not exist to its answer.")
	qStopTime    = ask(timings, "How long does a server take to stop?", "From a soft stop until the state was stopped.")
	qStartTime   = ask(timings, "How long does a stopped server take to start?", "From the request until the state was started.")
	qRemoveTime  = ask(timings, "How long does removing a server and its disk take?", "From the stop until both were gone.")

	qGPUImages = ask(catalog, "Which are the public GPU images?", "Listed the templates.")
	qUKSImages = ask(catalog, "Which are the public UKS images?", "Listed the templates.")
)

// askTiers has a question for each tier.
func askTiers(family string) map[string]*question {
	byTier := map[string]*question{}
	for _, tier := range tiers {
		byTier[tier] = ask(unknownTiers, "Does a "+family+" plan take the tier "+tier+"?", "Asked for the family's cheapest plan with such a disk, and read the disk.")
	}
	return byTier
}
