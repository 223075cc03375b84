// Package options reads the controller's settings from flags and the environment, core's included, and reports all
// that is wrong with them at once.
package options

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	envBaseURL           = "UPCLOUD_DEBUG_API_BASE_URL"
	serviceAccountFolder = "/var/run/secrets/kubernetes.io/serviceaccount"
)

// DefaultPackingTimeout is the default of PACKING_TIMEOUT.
const DefaultPackingTimeout = 10 * time.Second

// DefaultSoftSpreadNodes is the default of SOFT_SPREAD_NODES.
const DefaultSoftSpreadNodes = 3

// Options are the provider's settings.
type Options struct {
	ClusterName             string
	ClusterZone             string
	ClusterIdentity         string
	Namespace               string
	VMMemoryOverheadPercent float64
	DisableDryRun           bool
	GarbageCollectionDryRun bool
	CloudControllerManager  bool
	RepairToleration        time.Duration
	InitializationTimeout   time.Duration
	ClientTimeout           time.Duration
	CredentialsDir          string
	BillingHour             time.Duration
	PackingNodeLimit        int
	PackingTimeout          time.Duration
	SoftSpreadNodes         int
	// MaxHourlyCost is the cluster's cap on spend as it was written, or "" for none.
	MaxHourlyCost string

	ApproveKubeletServingCertificates bool
	StartBeforeEvict                  bool

	Credentials upcloud.Credentials
	// CredentialsReload is true when the credentials came from CredentialsDir.
	CredentialsReload bool
	BaseURL           string
	// Catalogue is for a subcommand that runs with no account, and makes no call to UpCloud. No setting fills it.
	Catalogue upcloud.Catalogue
	// Transport takes the place of the network, for tests. No setting fills it.
	Transport http.RoundTripper
	Core      *coreoptions.Options
}

// Karpenter core parses the command line a second time, and would refuse our flags unless they are registered with it.
func init() { coreoptions.Injectables = append(coreoptions.Injectables, ownFlags{}) }

type ownFlags struct{}

func (ownFlags) AddFlags(fs *coreoptions.FlagSet)              { new(Options).addFlags(fs.FlagSet) }
func (ownFlags) Parse(*coreoptions.FlagSet, ...string) error   { return nil }
func (ownFlags) ToContext(ctx context.Context) context.Context { return ctx }

func (o *Options) addFlags(fs *flag.FlagSet) {
	fs.StringVar(&o.ClusterName, "cluster-name", "", "Name that this cluster's servers are labelled with. Required.")
	fs.StringVar(&o.ClusterZone, "cluster-zone", "", "UpCloud zone for NodeClasses that name none. Required.")
	fs.StringVar(&o.ClusterIdentity, "cluster-identity", "",
		"Identity that this cluster's servers and disks are labelled with. "+
			"The default is the UID of the kube-system namespace; set the old one in a restored cluster.")
	fs.StringVar(&o.Namespace, "system-namespace", "",
		"The controller's own namespace, the only one that Secrets are read from. The default is the pod's, or else kube-system.")
	fs.Float64Var(&o.VMMemoryOverheadPercent, "vm-memory-overhead-percent", 0.075,
		"Share of a plan's memory that the kernel is assumed to keep, from 0 up to 1.")
	fs.BoolVar(&o.DisableDryRun, "disable-dry-run", false, "Do not check that a NodeClass's server group exists.")
	fs.BoolVar(&o.GarbageCollectionDryRun, "garbage-collection-dry-run", false,
		"Report orphaned servers, disks and Nodes instead of removing them.")
	fs.BoolVar(&o.CloudControllerManager, "cloud-controller-manager", true,
		"Whether UpCloud's cloud controller manager runs in the cluster and initialises nodes.")
	fs.BoolVar(&o.ApproveKubeletServingCertificates, "approve-kubelet-serving-certificates", false,
		"Approve the serving certificates that our own nodes' kubelets ask for, if their names and addresses are the server's.")
	fs.BoolVar(&o.StartBeforeEvict, "start-before-evict", false,
		"Before a drain evicts the last ready pod of a Deployment that may surge, start its new pod and wait until that is ready.")
	fs.DurationVar(&o.InitializationTimeout, "initialization-timeout", 30*time.Minute,
		"How long a new node that has registered may take to initialise before it is deleted, unless it runs a workload. 0 is for ever.")
	fs.DurationVar(&o.RepairToleration, "repair-toleration", 10*time.Minute,
		"How long a node may be unhealthy before it is repaired, with the NodeRepair feature gate on.")
	fs.DurationVar(&o.ClientTimeout, "upcloud-client-timeout", upcloud.DefaultTimeout,
		"Deadline of each call to UpCloud. Creating a server takes up to 17 s.")
	fs.IntVar(&o.PackingNodeLimit, "packing-node-limit", 0,
		"The most nodes that the cluster may have. Packing buys more nodes for a lower price only while a quarter of it "+
			"stays free. 0 is the limit of the cluster's plan on UKS, and no limit elsewhere.")
	fs.DurationVar(&o.PackingTimeout, "packing-timeout", DefaultPackingTimeout,
		"How long the search for a cheaper fleet may take before the best one so far is used.")
	fs.IntVar(&o.SoftSpreadNodes, "soft-spread-nodes", DefaultSoftSpreadNodes,
		"How many nodes a workload gets that has a soft spread or a preferred anti-affinity by hostname. "+
			"0 is a node for each replica, as in plain Karpenter.")
	fs.StringVar(&o.MaxHourlyCost, "max-hourly-cost", "",
		"The most that the servers of all NodeClaims may cost in an hour, in the account's currency, such as 0.50. "+
			"The default is no cap.")
	fs.DurationVar(&o.BillingHour, "billing-hour", time.Hour, "For tests only: the length of the hour that a simulated account bills by.")
	fs.StringVar(&o.CredentialsDir, "upcloud-credentials-dir", "",
		"Folder with a file UPCLOUD_TOKEN, or files UPCLOUD_USERNAME and UPCLOUD_PASSWORD. "+
			"They are reloaded when they change, and win over the variables of those names.")
}

// NewFlagSet returns every flag, core's too, and the Options that Load fills from them.
func NewFlagSet(name string) (*flag.FlagSet, *Options) {
	fs := flag.NewFlagSet(name, flag.ContinueOnError)
	fs.SetOutput(io.Discard)
	o := &Options{Core: &coreoptions.Options{}}
	o.addFlags(fs)
	o.Core.AddFlags(&coreoptions.FlagSet{FlagSet: fs})
	return fs, o
}

// Variable returns the environment variable that a flag falls back to.
func Variable(flagName string) string { return strings.ToUpper(strings.ReplaceAll(flagName, "-", "_")) }

// Load reads the environment and then args. It returns flag.ErrHelp if they ask for help.
func (o *Options) Load(fs *flag.FlagSet, args []string) error {
	var problems []error
	fs.VisitAll(func(f *flag.Flag) { problems = append(problems, setFromEnv(f)) })
	if err := fs.Parse(args); errors.Is(err, flag.ErrHelp) {
		return err
	} else if err != nil {
		problems = append(problems, fmt.Errorf("%w; see --help", err))
	} else if fs.NArg() > 0 {
		problems = append(problems, fmt.Errorf("unexpected argument %q; see --help", fs.Arg(0)))
	}
	o.BaseURL = os.Getenv(envBaseURL)
	podNamespace, _ := os.ReadFile(serviceAccountFolder + "/namespace") // absent outside a cluster
	o.Namespace = cmp.Or(o.Namespace, strings.TrimSpace(string(podNamespace)), o.Core.LeaderElectionNamespace, "kube-system")
	problems = slices.Concat(problems, o.validate(), []error{
		o.loadCredentials(), upcloud.ValidateBaseURL(o.BaseURL),
		// Core's Parse discards the text of the gates, so it comes last.
		checkGates(fs.Lookup("feature-gates").Value.String()), o.Core.Parse(&coreoptions.FlagSet{FlagSet: fs}),
	})
	return errors.Join(problems...)
}

// setFromEnv sets a flag from its variable. It reports a value that cannot be read, for which core would take the default.
func setFromEnv(f *flag.Flag) error {
	variable := Variable(f.Name)
	text := os.Getenv(variable)
	if text == "" {
		return nil
	}
	expected := "a number"
	if getter, ok := f.Value.(flag.Getter); ok {
		if _, isDuration := getter.Get().(time.Duration); isDuration {
			expected = "a duration with a unit, such as 30s"
		}
	}
	if _, isBool := f.Value.(interface{ IsBoolFlag() bool }); isBool {
		expected = "true or false"
		if value, err := strconv.ParseBool(text); err == nil {
			text = strconv.FormatBool(value)
		}
	}
	if f.Value.Set(text) != nil {
		// A failed Set zeroes the value, which would be reported as a second problem.
		_ = f.Value.Set(f.DefValue)
		return fmt.Errorf("%s is %q, and must be %s", variable, text, expected)
	}
	return nil
}

func (o *Options) loadCredentials() error {
	o.Credentials = upcloud.CredentialsFromEnv()
	if o.CredentialsDir == "" {
		return o.Credentials.Validate()
	}
	mounted, err := upcloud.CredentialsFromDir(o.CredentialsDir)
	if err != nil {
		return fmt.Errorf("UPCLOUD_CREDENTIALS_DIR: %w", err)
	}
	if mounted != (upcloud.Credentials{}) || o.Credentials == (upcloud.Credentials{}) {
		o.Credentials = mounted
		o.CredentialsReload = true
		if err := mounted.Validate(); err != nil {
			return fmt.Errorf("%w (as keys of the Secret mounted at %s)", err, o.CredentialsDir)
		}
	}
	return o.Credentials.Validate()
}
