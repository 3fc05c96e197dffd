// Package metrics has what the worker's and the gateway's Prometheus metrics share.
//
// Every label's values are fixed here or by the caller in advance. So no name of a
// server, tool, tenant or caller can become a label, every series exists from the
// start, and counting looks nothing up and allocates nothing.
package metrics

import (
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/toolberth/toolberth/events"
)

const (
	prefix = "toolberth_"
	// Other stands for any value of a label that was not given in advance.
	Other = "other"
)

// buckets reach from a call within the process to one at its time limit.
var buckets = []float64{.001, .005, .025, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 600}

// CallOutcomes returns the given outcomes, followed by the error codes.
func CallOutcomes(first ...string) []string {
	for _, code := range []events.Code{
		events.ServerError, events.OutcomeUnknown, events.Unavailable, events.Busy, events.Denied,
		events.UnknownServer, events.UnknownTool, events.StaleSnapshot, events.TooLarge, events.BadRequest,
	} {
		first = append(first, string(code))
	}
	return first
}

// Set is the metrics of one part of a process. Make them all before registering it.
type Set struct {
	counted []prometheus.Collector
	read    []*prometheus.Desc
	// Read, if set, reports the gauges and totals on each scrape.
	Read func(Report)
}

// Register adds the set to r, until undo is called. With a nil r it does nothing.
func (s *Set) Register(r prometheus.Registerer) (undo func(), err error) {
	if r == nil {
		return func() {}, nil
	}
	if err := r.Register(s); err != nil {
		return func() {}, fmt.Errorf("registering metrics: %w; to share a registry, tell its users apart with prometheus.WrapRegistererWith", err)
	}
	return func() { r.Unregister(s) }, nil
}

// Describe implements [prometheus.Collector].
func (s *Set) Describe(descs chan<- *prometheus.Desc) {
	for _, c := range s.counted {
		c.Describe(descs)
	}
	for _, desc := range s.read {
		descs <- desc
	}
}

// Collect implements [prometheus.Collector].
func (s *Set) Collect(out chan<- prometheus.Metric) {
	for _, c := range s.counted {
		c.Collect(out)
	}
	if s.Read != nil {
		s.Read(out)
	}
}

// Reading declares a metric whose value [Set.Read] reports.
func (s *Set) Reading(name, help string, labels ...string) *prometheus.Desc {
	desc := prometheus.NewDesc(prefix+name, help, labels, nil)
	s.read = append(s.read, desc)
	return desc
}

// Report takes the readings of one scrape.
type Report chan<- prometheus.Metric

// Gauge reports a value that can fall.
func (r Report) Gauge(desc *prometheus.Desc, value float64, labels ...string) {
	r <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

// Total reports a count that is kept elsewhere.
func (r Report) Total(desc *prometheus.Desc, value uint64) {
	r <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value))
}

// Series has one series for each value of a label.
type Series[T any] struct {
	values []string
	series []T // one longer than values, for Other
}

func newSeries[T any](values []string, with func(...string) T) Series[T] {
	s := Series[T]{values: values}
	for _, value := range append(slices.Clone(values), Other) {
		s.series = append(s.series, with(value))
	}
	return s
}

// Of returns a value's series. The usual value should have been given first.
func (s Series[T]) Of(value string) T {
	if i := slices.Index(s.values, value); i >= 0 {
		return s.series[i]
	}
	return s.series[len(s.values)]
}

// Counters declares a counter with one label.
func (s *Set) Counters(name, help, label string, values ...string) Series[prometheus.Counter] {
	vec := prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, []string{label})
	s.counted = append(s.counted, vec)
	return newSeries(values, vec.WithLabelValues)
}

// Timer is a histogram of durations.
type Timer struct{ observer prometheus.Observer }

// Observe counts one duration. A negative one, from clocks that differ, counts as zero.
func (t Timer) Observe(d time.Duration) { t.observer.Observe(max(d, 0).Seconds()) }

// Timer declares a histogram of durations.
func (s *Set) Timer(name, help string) Timer {
	h := prometheus.NewHistogram(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets})
	s.counted = append(s.counted, h)
	return Timer{h}
}

// Timers declares a histogram of durations with one label.
func (s *Set) Timers(name, help, label string, values ...string) Series[Timer] {
	vec := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets}, []string{label})
	s.counted = append(s.counted, vec)
	return newSeries(values, func(value ...string) Timer { return Timer{vec.WithLabelValues(value...)} })
}
