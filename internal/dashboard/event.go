package dashboard

import (
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/admin"
)

// event is an event as the page gets it.
type event struct {
	Type     events.Type `json:"type"`
	Server   string      `json:"server"`
	Time     string      `json:"time"`
	Worker   string      `json:"worker,omitempty"`
	Revision uint64      `json:"revision,omitempty"`
	From     string      `json:"from,omitempty"`
	admin.Update
	Cause events.Cause `json:"cause,omitempty"`
	Error string       `json:"error,omitempty"`
	// Repeats counts the like failures in a row that this one stands for.
	Repeats int `json:"repeats,omitempty"`
}

func (v viewer) event(e *events.Event, view events.View) event {
	known := admin.VisibleEvent(v.Caller, *e, view)
	return event{
		Type: e.Type, Server: e.Server, Time: stamp(e.Time), Worker: e.Worker, Revision: e.Revision,
		From: e.From, Update: admin.UpdateOf(&known),
		Cause: e.Cause, Error: clip(known.Error, maxLine),
	}
}
