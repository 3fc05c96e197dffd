// Package rpc carries requests of any size between callers and workers, over core
// NATS, which never delivers a message twice.
package rpc

import (
	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/budget"
)

// Link is one fleet's part of a NATS connection.
type Link struct {
	Conn      *nats.Conn
	Namespace events.Namespace
	// Budget, if set, counts the bytes of the requests that are served on the link.
	Budget *budget.Budget
}

// Subject returns a subject in the fleet's namespace.
func (l Link) Subject(rest string) string { return string(l.Namespace) + "." + rest }
