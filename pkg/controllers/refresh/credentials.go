package refresh

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const credentialsInterval = 2 * time.Second

// NewCredentials returns the controller that reloads the credentials from a Secret that is mounted at dir. It polls,
// because the kubelet swaps a symbolic link to update the files, which a watch on them would miss.
func NewCredentials(dir string, client *upcloud.Client, record *availability.Record) *Controller {
	var lastProblem string
	load := func(ctx context.Context) error {
		credentials, err := upcloud.CredentialsFromDir(dir)
		if err == nil {
			err = credentials.Validate()
		}
		if err != nil {
			if lastProblem != err.Error() {
				log.FromContext(ctx).Error(err, "keeping the previous UpCloud credentials")
			}
			lastProblem = err.Error()
			return nil
		}
		lastProblem = ""
		if client.SetCredentials(credentials) {
			log.FromContext(ctx).Info("reloaded the UpCloud credentials")
			record.Lift(availability.AboutCredentials)
			record.Recheck()
		}
		return nil
	}
	return &Controller{name: "refresh.credentials", load: load, interval: func() time.Duration { return credentialsInterval }}
}
