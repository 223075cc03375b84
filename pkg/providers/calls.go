package providers

import (
	"cmp"
	"sync"
	"time"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const resultSuccess = "Success"

var failures = []upcloud.Kind{
	upcloud.KindNotFound, upcloud.KindSoldOut, upcloud.KindQuota, upcloud.KindThrottled, upcloud.KindUnavailable,
	upcloud.KindNoCredits, upcloud.KindUnauthorized, upcloud.KindForbidden, upcloud.KindWrongState, upcloud.KindInvalid,
}

// calls counts and times the requests to UpCloud. Its counters start at zero, since a query cannot see the rise of
// one that first appears at 1.
type calls struct {
	operations sync.Map
}

// newCalls exports the counters of launches and deletions at zero, as the first of those may be days away.
func newCalls() *calls {
	c := &calls{}
	for _, operation := range []string{"create server", "stop server", "delete server", "delete storage"} {
		c.export(operation)
	}
	for _, kind := range failures {
		metrics.LaunchFailures.WithLabelValues(string(kind))
	}
	metrics.LaunchFailures.WithLabelValues(string(upcloud.KindTrial))
	return c
}

// observe records one request. The kind is empty on success.
func (c *calls) observe(operation string, kind upcloud.Kind, took time.Duration) {
	c.export(operation)
	metrics.APIRequests.WithLabelValues(operation, cmp.Or(string(kind), resultSuccess)).Inc()
	metrics.APIDuration.WithLabelValues(operation).Observe(took.Seconds())
}

func (c *calls) export(operation string) {
	if _, known := c.operations.LoadOrStore(operation, true); known {
		return
	}
	metrics.APIDuration.WithLabelValues(operation)
	metrics.APIRequests.WithLabelValues(operation, resultSuccess)
	for _, kind := range failures {
		metrics.APIRequests.WithLabelValues(operation, string(kind))
	}
}
