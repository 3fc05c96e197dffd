// Package reconcile looks after one server: it connects, lists, publishes and evicts.
//
// A [Reconciler] is one loop (loop.go) that rereads the server's record and does what
// is due. What is due is decided by schedule.go, which does no I/O. The work is in
// connect.go, refresh.go and evict.go, and publish.go stores what was listed.
// selfproxy.go refuses a server that leads back to this fleet. For one that starts on
// use, schedule_sleep.go decides and sleep.go does the work.
package reconcile

import (
	"context"
	"log/slog"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/upstream"
	"github.com/toolberth/toolberth/workers/internal/hosts"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// Conn is all that a reconciler knows of a connection.
type Conn interface {
	List(context.Context) (upstream.Listing, error)
	Info() upstream.Info
	// Alive reports whether the server still answers.
	Alive(context.Context) bool
	// Done is closed when the connection has died, and Err then says why.
	Done() <-chan struct{}
	Err() error
}

// Connector keeps one server's connection.
type Connector interface {
	// Connect dials. The new connection replaces the old only if prove succeeds on it.
	Connect(ctx context.Context, r *events.Record, spec *events.Spec, prove func(context.Context, Conn) error) (Conn, error)
	// Open lets calls use the new connection.
	Open()
	// Drop ends a connection that has failed, and Disconnect one that has not.
	Drop()
	Disconnect(drain bool)
	// Sleep ends one that is idle, unless the server's use is no longer as seen.
	Sleep(seen owned.Use) bool
	// Host returns the server's place among those of its host, which may be nil.
	Host() *hosts.Member
}

// record is [owned.Record], as far as the reconciler's decisions need it.
type record interface {
	Current() (*events.Record, *owned.Settings)
	Limits() events.Limits
	NextChange() <-chan struct{}
	Log() *slog.Logger
	Reread(context.Context) error
	Parent(context.Context) (*events.Record, error)
	UpdateParent(ctx context.Context, parent *events.Record, change func(*events.Record)) (*events.Record, error)
	LoginAdvice(context.Context) string
	Commit(context.Context, func(*events.Record)) error
	FindSent(context.Context) error
	SendEvents(context.Context) error
}

// catalogs is [publisher], likewise.
type catalogs interface {
	offer(ctx context.Context, listed *events.Catalog) (offered, error)
	publish(ctx context.Context, o offered, also change) (changed bool, err error)
	candidate() *events.Catalog
	recall(ctx context.Context) (found bool, err error)
	purge(ctx context.Context) error
}

// Options are what all the reconcilers of one worker are given.
type Options struct {
	*owned.Env
	// MayRun reports whether this worker may own a server. Its spec may be nil.
	MayRun func(*events.Record, *events.Spec) bool
	// Claim says why there is no room for a server's catalog of so many bytes, or nil.
	Claim func(r *events.Record, size int) error
	// Fleet returns the ID by which this fleet's gateways name it.
	Fleet func() string
	// OnListing and OnEviction are told of each listing's end, and of each eviction.
	OnListing  func(ctx context.Context, took time.Duration, err error)
	OnEviction func(events.Cause)
}

// Reconciler keeps one server connected and its catalog current. All its state belongs
// to the goroutine that calls Run.
type Reconciler struct {
	opts      *Options
	record    record
	catalogs  catalogs
	connector Connector
	inbox     *owned.Inbox
	gate      *owned.Gate
	usage     *owned.Usage

	schedule  schedule
	outage    outageLog
	conn      Conn           // nil while there is none
	uncounted bool           // conn is not yet among the record's Connections
	staged    *stagedRefresh // nil unless an explicit refresh waits for calls
}

// New returns the reconciler of an owned server.
func New(o *Options, server *owned.Server, connector Connector) *Reconciler {
	return &Reconciler{
		opts: o, record: server.Record, catalogs: newCatalogs(o.Env, server), connector: connector,
		inbox: &server.Inbox, gate: &server.Gate, usage: &server.Usage,
	}
}
