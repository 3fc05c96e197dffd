package config

import (
	"math"

	"github.com/toolberth/toolberth/events"
)

// replicas reads a count or "all".
func (e *entry) replicas(f field) events.ReplicaCount {
	word := e.word(f)
	if !f.is(scalar) {
		return 0
	}
	if fold(word) == "all" {
		return events.AllWorkers
	}
	n, ok := number(word)
	if !ok || n < 1 || n > float64(events.MaxReplicas) || n != math.Trunc(n) {
		e.fail(f, `must be a whole number from 1 to %d, or "all"`, events.MaxReplicas)
		return 0
	}
	return events.ReplicaCount(n)
}
