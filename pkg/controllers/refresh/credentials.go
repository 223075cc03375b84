package refresh

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const credentialsInterval = 2 * time.Second

// Credentials reloads the credentials from a mounted Secret. It polls, because the kubelet swaps a symbolic link to
// update the files, which a watch on them would miss.
type Credentials struct {
	dir          string
	client       *upcloud.Client
	availability *availability.Record
	lastProblem  string
}

// NewCredentials returns the reloader for the files in dir.
func NewCredentials(dir string, client *upcloud.Client, record *availability.Record) *Credentials {
	return &Credentials{dir: dir, client: client, availability: record}
}

// Name identifies the reloader in logs.
func (*Credentials) Name() string { return "refresh.credentials" }

// Register adds the reloader to a manager.
func (c *Credentials) Register(_ context.Context, m manager.Manager) error { return m.Add(c) }

// NeedLeaderElection is false, so that a standby takes over with current credentials.
func (*Credentials) NeedLeaderElection() bool { return false }

// Start polls until ctx ends.
func (c *Credentials) Start(ctx context.Context) error {
	wait.UntilWithContext(log.IntoContext(ctx, log.FromContext(ctx).WithValues("controller", c.Name())), c.reload, credentialsInterval)
	return nil
}

func (c *Credentials) reload(ctx context.Context) {
	credentials, err := upcloud.CredentialsFromDir(c.dir)
	if err == nil {
		err = credentials.Validate()
	}
	if err != nil {
		if c.lastProblem != err.Error() {
			log.FromContext(ctx).Error(err, "keeping the previous UpCloud credentials")
		}
		c.lastProblem = err.Error()
		return
	}
	c.lastProblem = ""
	if c.client.SetCredentials(credentials) {
		log.FromContext(ctx).Info("reloaded the UpCloud credentials")
		c.availability.Lift(availability.AboutCredentials)
		c.availability.Recheck()
	}
}
