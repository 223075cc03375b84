package metrics

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
)

// Snapshot is a gauge whose series are all replaced at once. None outlives its subject, and no scrape sees half of an
// update.
type Snapshot struct {
	desc    *prometheus.Desc
	samples atomic.Pointer[Samples]
}

// Samples collects the next values of a Snapshot.
type Samples []sample

type sample struct {
	value  float64
	labels []string
}

// Add appends a value. Its labels are in the order of the declaration, and must differ from those of the other values.
func (s *Samples) Add(value float64, labels ...string) {
	*s = append(*s, sample{value: value, labels: labels})
}

func (s *Samples) AddBool(value bool, labels ...string) {
	if value {
		s.Add(1, labels...)
	} else {
		s.Add(0, labels...)
	}
}

func newSnapshot(name, help string, labels ...string) *Snapshot {
	s := &Snapshot{desc: prometheus.NewDesc(name, help, labels, nil)}
	s.Replace(nil)
	register(s, name, help, labels)
	return s
}

// Replace publishes the samples in place of all earlier ones.
func (s *Snapshot) Replace(samples Samples) { s.samples.Store(&samples) }

func (s *Snapshot) Describe(out chan<- *prometheus.Desc) { out <- s.desc }

func (s *Snapshot) Collect(out chan<- prometheus.Metric) {
	for _, sample := range *s.samples.Load() {
		metric, err := prometheus.NewConstMetric(s.desc, prometheus.GaugeValue, sample.value, sample.labels...)
		if err != nil {
			metric = prometheus.NewInvalidMetric(s.desc, err)
		}
		out <- metric
	}
}
