// Package owned is what a worker holds for a server that it owns: the fenced record
// with its event outbox, and the state through which the server's reconciler and its
// calls meet. It runs no goroutine.
package owned

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/upstream"
	"github.com/toolberth/toolberth/internal/wake"
)

// Why ownership of a server ends.
var (
	ErrFenced   = errors.New("the record has another owner or identity")
	ErrRemoved  = errors.New("the server was removed")
	ErrHandOver = errors.New("the server is being handed over")
)

// Env is what all the servers of one worker are given.
type Env struct {
	Worker string // its ID
	Store  *store.Store
	Key    *seal.Key
	Log    *slog.Logger
	// CheckRules reports why a spec's rules cannot be used, which makes its server invalid.
	CheckRules func(*events.Spec) error
	// OnStoreError is told of failed requests, which may show that the store is gone.
	OnStoreError func(error)
}

// Server is the state that one server's reconciler, connections and calls share. It
// lasts for one epoch of the record. A new owner, a new identity and a removal each
// raise the epoch, so it has one endpoint, and nothing of it outlives those changes.
type Server struct {
	Record  *Record
	Catalog Catalog
	Inbox   Inbox
	Gate    Gate
	Usage   Usage
	Exit    Exit
	// Memory is what successive connections remember, such as a child's stderr.
	Memory upstream.Memory
}

// New returns the state of a server whose record names this worker.
func New(env *Env, stored store.Stored) *Server {
	s := &Server{Record: newRecord(env, stored)}
	s.Inbox.wake = wake.NewSignal()
	s.Gate.emptied, s.Inbox.Rechecks.asked = s.Inbox.wake, s.Inbox.wake
	s.Usage.lastUsed, s.Usage.noted = time.Now(), s.Inbox.wake
	s.Exit.retired = make(chan struct{})
	s.Exit.replaced, s.Exit.replace = context.WithCancel(context.Background())
	return s
}

// Exit tells calls that ownership is ending.
type Exit struct {
	retired  chan struct{}
	replaced context.Context
	replace  context.CancelFunc
}

// Retire says that the server takes no more calls here. It is called once.
func (e *Exit) Retire() { close(e.retired) }

// Retired is closed by Retire.
func (e *Exit) Retired() <-chan struct{} { return e.retired }

// Replace says that a successor can take the calls that are queued here.
func (e *Exit) Replace() { e.replace() }

// Replaced ends with Replace.
func (e *Exit) Replaced() context.Context { return e.replaced }

// OnDemand reports whether a record is of a server that an agent brought along.
func OnDemand(r *events.Record) bool {
	return r.Private != nil && r.Private.Caller == "" && !registry.IsReplica(r)
}

// Unavailable is [rpc.ErrDown], with the time at which to try again. The caller of an
// instance whose personal credential is refused is asked to connect again instead.
func Unavailable(r *events.Record) *events.Error {
	// A child that dislikes its key usually exits before it has listed.
	if r.Private != nil && registry.IsPersonal(r) && (r.State == events.NeedsAuth || r.Cause == events.CauseExited && r.Catalog == nil) {
		return registry.ErrNotConnected(r, r.Private.Caller, r.Error)
	}
	failure := rpc.ErrDown(r)
	failure.RetryAfter = events.Duration(time.Second)
	if r.Retry != nil {
		failure.RetryAfter = max(failure.RetryAfter, events.Duration(time.Until(r.Retry.NextTry).Round(time.Second)))
	}
	return failure
}
