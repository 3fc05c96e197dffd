package rpc

import (
	"fmt"
	"net/http"

	"github.com/toolberth/toolberth/events"
)

// ErrNoServer returns the refusal of a request for a server that is not registered.
// One that the caller may not see gets the same words.
func ErrNoServer(tenant, server string) *events.Error {
	return events.Errorf(events.UnknownServer, "tenant %q has no server %q", tenant, server)
}

// ErrStale returns the refusal of a call whose pin no longer holds.
func ErrStale(server string) *events.Error {
	return events.Errorf(events.StaleSnapshot, "the catalog of %q has changed or been refreshed since this snapshot; take a new one", server)
}

// ErrDown returns the refusal of a request for a server that has no connection.
func ErrDown(r *events.Record) *events.Error {
	failure := events.Errorf(events.Unavailable, "server %q is %s", r.Name, r.State)
	switch {
	case r.Asleep && r.Retry == nil:
		failure.Message = fmt.Sprintf("server %q is still starting", r.Name)
		return failure
	case r.Asleep && r.State == events.Reconnecting:
		failure.Message = fmt.Sprintf("server %q could not be started", r.Name)
	}
	if r.Error != "" {
		failure.Message += ": " + r.Error
	}
	return failure
}

// Status returns the HTTP status that stands for an error code, in the request
// API's headers and at the dashboard.
func Status(code events.Code) int {
	switch code {
	case events.BadRequest:
		return http.StatusBadRequest
	case events.Denied:
		return http.StatusForbidden
	case events.UnknownServer, events.UnknownTool, events.UnknownTask:
		return http.StatusNotFound
	case events.StaleSnapshot:
		return http.StatusConflict
	case events.TooLarge:
		return http.StatusRequestEntityTooLarge
	case events.Busy:
		return http.StatusTooManyRequests
	case events.Unavailable:
		return http.StatusServiceUnavailable
	}
	return http.StatusBadGateway
}
