package upkeep

import (
	"slices"

	"github.com/toolberth/toolberth/events"
)

// OnDuty reports whether a worker is the one to do a chore for the whole fleet: the first of
// the live workers that has the feature which the chore needs, or with "" the first of all.
// Two may think so for a moment, so a chore must do no harm when it is done twice.
func OnDuty(live []events.Worker, worker, feature string) bool {
	for _, w := range live {
		if feature == "" || slices.Contains(w.Features, feature) {
			return w.ID == worker
		}
	}
	return false
}
