package dashboard

import (
	"slices"

	"github.com/toolberth/toolberth/events"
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
	whole := true
	known := func(tools []string) []string {
		kept := slices.DeleteFunc(slices.Clone(tools), func(tool string) bool { return !v.knowsTool(e.Server, view, tool) })
		whole = whole && len(kept) == len(tools)
		return kept
	}
	shown := event{
		Type: e.Type, Server: e.Server, Time: stamp(e.Time), Worker: e.Worker, Revision: e.Revision,
		Added: known(e.Added), Changed: known(e.Changed), Removed: known(e.Removed),
		Cause: e.Cause, Error: clip(v.Reason(e.Error), maxLine),
	}
	// These two sum up all the tools, so they would tell of hidden ones.
	if whole && (e.More == 0 || v.SeesEveryTool()) {
		shown.More, shown.Breaking = e.More, e.Breaking
	}
	return shown
}
