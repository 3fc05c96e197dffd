package client

import (
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/forward"
	"github.com/toolberth/toolberth/internal/registry"
)

// pickHeaders chooses those of the request's headers that its server is to get. No other enters the bus.
func (req *Request) pickHeaders(r *events.Record) error {
	req.forwarded = nil
	names := registry.ForwardHeaders(r)
	if names == nil || req.Header == nil {
		return nil
	}
	var err error
	if req.forwarded, err = forward.Pick(names, req.Header); err != nil {
		return events.Errorf(events.BadRequest, "%v", err)
	}
	return nil
}
