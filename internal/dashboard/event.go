package dashboard

import (
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/admin"
)

// event is an event as the page gets it.
type event struct {
	Type     events.Type  `json:"type"`
	Server   string       `json:"server"`
	Time     string       `json:"time"`
	Worker   string       `json:"worker,omitempty"`
	Revision uint64       `json:"revision,omitempty"`
	Added    []string     `json:"added,omitempty"`
	Changed  []string     `json:"changed,omitempty"`
	Removed  []string     `json:"removed,omitempty"`
	More     int          `json:"more,omitempty"`
	Breaking bool         `json:"breaking,omitempty"`
	Cause    events.Cause `json:"cause,omitempty"`
	Error    string       `json:"error,omitempty"`
	// Repeats counts the like failures in a row that this one stands for.
	Repeats int `json:"repeats,omitempty"`
}

func (v viewer) event(e *events.Event, view events.View) event {
	known := admin.VisibleEvent(v.Caller, *e, view)
	return event{
		Type: e.Type, Server: e.Server, Time: stamp(e.Time), Worker: e.Worker, Revision: e.Revision,
		Added: known.Added, Changed: known.Changed, Removed: known.Removed, More: known.More, Breaking: known.Breaking,
		Cause: e.Cause, Error: clip(known.Error, maxLine),
	}
}
