package dashboard

import (
	"math"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
)

// samples is how many points a plot has.
const samples = 60

// point is one sample: calls, failures and busy milliseconds, each a second.
type point struct{ calls, failures, busy float32 }

// series is a ring of points. Sample number n is at n%samples.
type series [samples]point

func (s *series) add(other *series) {
	if other == nil {
		return
	}
	for i, p := range other {
		s[i] = point{s[i].calls + p.calls, s[i].failures + p.failures, s[i].busy + p.busy}
	}
}

// reading is a server's counters at one time.
type reading struct {
	// source names the workers whose counters these are. Readings of two sources cannot be compared.
	source          string
	time            time.Time
	calls, failures uint64
	busy            time.Duration
}

// answers is what the workers said when they were all asked once.
type answers struct {
	activities map[string]events.Activity
	// workers names those who were asked, and partial says that some did not answer.
	workers string
	partial bool
	time    time.Time
}

// reading returns a server's counters, or nil if some may be missing. Those of a server with replicas or instances
// are a sum over workers, and one worker's absence and return would otherwise show as a burst of calls.
func (all answers) reading(r *events.Record) *reading {
	a, whole := all.activities[r.Name]
	source := r.Owner
	if r.Sharing != "" || registry.HasReplicas(r) || registry.IsLocal(r) {
		source, whole = all.workers, whole && !all.partial
	}
	if !whole {
		return nil
	}
	return &reading{source, all.time, a.Calls, a.Failures, a.Busy.Std()}
}

// since returns the rates between an earlier reading and this one, which are zero if the counters have started again.
func (r reading) since(was reading) point {
	if r.source != was.source || was.time.IsZero() || r.calls < was.calls || r.failures < was.failures || r.busy < was.busy {
		return point{}
	}
	seconds := r.time.Sub(was.time).Seconds()
	return point{
		float32(float64(r.calls-was.calls) / seconds),
		float32(float64(r.failures-was.failures) / seconds),
		float32((r.busy - was.busy).Seconds() * 1000 / seconds),
	}
}

// meter turns one server's counters into a series.
type meter struct {
	activity events.Activity
	// base is the last whole reading, from which the next rate is taken.
	base reading
	// series is nil until there is a call, so that idle servers cost no memory.
	series *series
}

// record stores sample number n. Without a reading it is empty, and the calls
// missed are spread over the time that has passed once there is one.
func (m *meter) record(n int, r *reading) {
	var p point
	if r != nil {
		p, m.base = r.since(m.base), *r
	}
	if m.series == nil && p.calls > 0 {
		m.series = new(series)
	}
	if m.series != nil {
		m.series[n%samples] = p
	}
}

// traffic is a series as the page gets it, oldest first.
type traffic struct {
	Calls    []float64 `json:"calls"`
	Failures []float64 `json:"failures"`
	Busy     []float64 `json:"busy"`
}

// traffic returns the series after taken samples, or nil if there is none. Sample
// 0 is left out, since it only set the counters' starting point.
func (s *series) traffic(taken int) *traffic {
	if s == nil || taken < 2 {
		return nil
	}
	round := func(x float32) float64 { return math.Round(float64(x)*1000) / 1000 }
	t := new(traffic)
	for n := max(1, taken-samples); n < taken; n++ {
		p := s[n%samples]
		t.Calls, t.Failures, t.Busy = append(t.Calls, round(p.calls)), append(t.Failures, round(p.failures)), append(t.Busy, round(p.busy))
	}
	return t
}
