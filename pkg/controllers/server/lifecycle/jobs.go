package lifecycle

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	// cloudJobs leaves room for polls and launches under the client's rate limit.
	cloudJobs = 25
	// jobWait is how long a pass waits for its jobs before it goes on without them.
	jobWait = time.Second
)

// jobs carries out verdicts in the background, so that a call that hangs for one server delays no other.
type jobs struct {
	running        sync.Map
	cloud, cluster errgroup.Group
	started        []chan struct{}
}

func newJobs() *jobs {
	j := &jobs{}
	j.cloud.SetLimit(cloudJobs)
	return j
}

// start leaves a job to a later pass if its last run has not ended, or if too many are calling UpCloud.
func (j *jobs) start(ctx context.Context, name string, callsUpCloud bool, run func(context.Context) error) {
	if _, running := j.running.LoadOrStore(name, true); running {
		return
	}
	group := &j.cluster
	if callsUpCloud {
		group = &j.cloud
	}
	done := make(chan struct{})
	started := group.TryGo(func() error {
		defer close(done)
		defer j.running.Delete(name)
		logFailure(ctx, "deal with "+name, run(ctx))
		return nil
	})
	if !started {
		j.running.Delete(name)
		return
	}
	j.started = append(j.started, done)
}

// wait gives the jobs that were just started a moment to end.
func (j *jobs) wait() {
	timeout, cancel := context.WithTimeout(context.Background(), jobWait)
	defer cancel()
	for _, done := range j.started {
		select {
		case <-done:
		case <-timeout.Done():
		}
	}
	j.started = nil
}

// logFailure logs an error. No more handling is needed, as the next pass tries again.
func logFailure(ctx context.Context, what string, err error) {
	switch {
	case err == nil || ctx.Err() != nil:
	case upcloud.KindOf(err) != "":
		log.FromContext(ctx).Info("could not "+what+", and will try again", "error", err.Error())
	default:
		log.FromContext(ctx).Error(err, "could not "+what)
	}
}
