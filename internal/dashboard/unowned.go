package dashboard

import "github.com/toolberth/toolberth/events"

// unowned counts the viewer's servers whose worker is gone, by that worker. No event tells of
// them until another worker takes them, since only workers write events.
func (h *hub) unowned(v viewer) map[string]int {
	counts := map[string]int{}
	for s := range h.client.Snapshot().Servers() {
		if s.Status().Cause != events.CauseNoOwner || !v.seesServer(s.Name()) {
			continue
		}
		if r := s.Record(); r.Owner != "" || r.Catalog != nil { // or else it never had one
			counts[r.Owner]++
		}
	}
	return counts
}
