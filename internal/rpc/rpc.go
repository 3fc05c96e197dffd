// Package rpc carries requests of any size between callers and workers, over core
// NATS, which never delivers a message twice.
package rpc

import (
	"crypto/rand"
	"strings"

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
	// Inbox, if set, starts the subjects of replies and of large requests, in place of the
	// connection's own inbox prefix. Both ends must have the same.
	Inbox string
}

// Subject returns a subject in the fleet's namespace.
func (l Link) Subject(rest string) string { return string(l.Namespace) + "." + rest }

func (l Link) newInbox() string {
	if l.Inbox == "" {
		return l.Conn.NewInbox()
	}
	return l.Inbox + "." + rand.Text()
}

// inInbox is [InInbox] for a subject that the other end had from newInbox.
func (l Link) inInbox(subject string) bool {
	if l.Inbox == "" {
		return InInbox(subject)
	}
	return strings.HasPrefix(subject, l.Inbox+".") && !strings.ContainsAny(subject, "*> \t\r\n")
}
