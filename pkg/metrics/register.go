package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	crmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
)

// Description is what the manual says of a metric.
type Description struct {
	Name, Help string
	Labels     []string
}

var Descriptions []Description

func register[C prometheus.Collector](collector C, name, help string, labels []string) C {
	crmetrics.Registry.MustRegister(collector)
	Descriptions = append(Descriptions, Description{Name: name, Help: help, Labels: labels})
	return collector
}

func newGauges(name, help string, labels ...string) *prometheus.GaugeVec {
	return register(prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels), name, help, labels)
}

func newCounters(name, help string, labels ...string) *prometheus.CounterVec {
	return register(prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels), name, help, labels)
}

func newHistograms(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	options := prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}
	return register(prometheus.NewHistogramVec(options, labels), name, help, labels)
}
