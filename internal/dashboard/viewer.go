package dashboard

import (
	"errors"
	"slices"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
)

// viewer is a caller at the dashboard. Its methods cut things down to what it may see.
type viewer struct{ *access.Caller }

func (v viewer) admin() bool { return v.May(access.SeeWithheld, access.Target{}) }

// knowsTool reports whether a tool may be named in events and diffs. An admin is
// told of those that the server's own filters hide, having to approve them too.
func (v viewer) knowsTool(server string, view events.View, tool string) bool {
	return v.May(access.See, access.Tool(server, tool)) && (v.admin() || view.Offers(tool))
}

// failure returns any error as the viewer may read it.
func (v viewer) failure(err error) error {
	e, ok := errors.AsType[*events.Error](err)
	if !ok {
		return errors.New(v.Reason(err.Error()))
	}
	return v.Failure(e)
}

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
	if whole && (e.More == 0 || v.Tools == nil) {
		shown.More, shown.Breaking = e.More, e.Breaking
	}
	return shown
}
