package dashboard

import (
	"math"
	"time"

	"github.com/toolberth/toolberth/events"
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

// meter turns one server's counters into a series.
type meter struct {
	activity events.Activity
	// owner is who gave the activity, and read when. The counters are that owner's.
	owner string
	read  time.Time
	// series is nil until there is a call, so that idle servers cost no memory.
	series *series
}

// record stores sample number n. Without an answer it is empty, and the calls
// missed are spread over the time that has passed once there is one.
func (m *meter) record(n int, now time.Time, owner string, a events.Activity, answered bool) {
	var p point
	if answered {
		was := m.activity
		if owner == m.owner && !m.read.IsZero() && a.Calls >= was.Calls && a.Failures >= was.Failures && a.Busy >= was.Busy {
			seconds := now.Sub(m.read).Seconds()
			p = point{
				float32(float64(a.Calls-was.Calls) / seconds),
				float32(float64(a.Failures-was.Failures) / seconds),
				float32((a.Busy - was.Busy).Std().Seconds() * 1000 / seconds),
			}
		}
		m.activity, m.owner, m.read = a, owner, now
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
