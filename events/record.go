package events

import (
	"maps"
	"slices"
	"time"
)

// State is where a server stands.
type State string

// The states.
const (
	// Pending is a server that has not been tried yet.
	Pending      State = "pending"
	Ready        State = "ready"
	Reconnecting State = "reconnecting"
	NeedsAuth    State = "needs-auth"
	Invalid      State = "invalid"
	Disabled     State = "disabled"
)

// Record is the truth about one server: its value in the catalog bucket. It is
// only ever written by compare-and-swap.
type Record struct {
	Format int    `json:"v"`
	Tenant string `json:"tenant"`
	Name   string `json:"name"`
	// UID is new each time the name is registered after a removal, unless it was Kept.
	UID string `json:"uid"`

	State State `json:"state"`
	// Since is when State last changed.
	Since time.Time `json:"since,omitzero"`
	Cause Cause     `json:"cause,omitempty"`
	Error string    `json:"error,omitempty"`
	// StaleSince is when the catalog stopped being known to be current.
	StaleSince time.Time `json:"staleSince,omitzero"`
	// Retry is set from an eviction until the server is ready again.
	Retry *Retry `json:"retry,omitempty"`
	// Asleep marks a server that starts on use and has no connection. Its catalog stays on offer.
	Asleep bool `json:"asleep,omitempty"`
	// Users has keyed digests of the sessions that last used a child of such a server,
	// oldest first. Only they are told that a later child has lost their state.
	Users []string `json:"users,omitempty"`
	// Removed marks a tombstone, which its owner purges.
	Removed bool `json:"removed,omitempty"`
	// Kept is set on a tombstone whose server may yet return.
	Kept *Kept `json:"kept,omitempty"`

	// Revision rises with each change of the catalog, and is never reused for
	// this name. Catalog is nil until a listing has succeeded.
	Revision uint64    `json:"revision"`
	Catalog  *Manifest `json:"catalog,omitempty"`
	// Fleets has the IDs of the toolberth fleets that the catalog came through, nearest first.
	Fleets []string `json:"fleets,omitempty"`
	// Held has the sealed catalog that awaits approval, and Approved the one last
	// approved: under "" the server's, and under a caller's name that of a caller
	// with a credential of its own.
	Held     map[string]Manifest `json:"held,omitempty"`
	Approved map[string]Manifest `json:"approved,omitempty"`
	// ApprovedBy names who approved the server's own, until a revision has told of it.
	ApprovedBy string `json:"approvedBy,omitempty"`

	// Events has the latest events. Those up to Sent are in the event stream.
	Events []Event `json:"events,omitempty"`
	Sent   uint64  `json:"sent,omitempty"`

	// Owner is the ID of the worker that may write the server's state. Epoch
	// rises with each new owner or identity, and Writes with each write by an owner.
	Owner  string `json:"owner,omitempty"`
	Epoch  uint64 `json:"epoch"`
	Writes uint64 `json:"writes,omitempty"`
	// Connections counts the connections that have become ready.
	Connections uint64 `json:"connections,omitempty"`

	// DiscoverQueued is set when the discover job of a pending server has arrived.
	DiscoverQueued bool `json:"discoverQueued,omitempty"`
	// Refresh and Reconnect track the explicit jobs of those kinds.
	Refresh   Work `json:"refresh,omitzero"`
	Reconnect Work `json:"reconnect,omitzero"`
	// Refreshed counts the explicit refreshes that succeeded.
	Refreshed uint64 `json:"refreshed,omitempty"`

	Registration
	// Callers has the callers with a credential of their own, each with a mark
	// that changes when the credential does.
	Callers map[string]string `json:"callers,omitempty"`
	// Replicas is kept by the owner of a server that has more than one connection.
	Replicas *Replicas `json:"replicas,omitempty"`
	// Private is set on on-demand servers, private instances and replicas.
	Private *Private `json:"private,omitempty"`
}

// Registration is the part of a record that comes from its [Spec].
type Registration struct {
	// Source says what registered the server, such as a config file's path.
	Source string `json:"source,omitempty"`
	// Target is the URL's origin or the command's base name.
	Target    string            `json:"target,omitempty"`
	Transport Transport         `json:"transport,omitempty"`
	Placement map[string]string `json:"placement,omitempty"`
	Sharing   Sharing           `json:"sharing,omitempty"`
	Hold      bool              `json:"hold,omitempty"`
	// Interactive repeats [Endpoint.Interactive].
	Interactive bool `json:"interactive,omitempty"`
	View        View `json:"view,omitzero"`
	// Tasks repeats [Spec.Tasks].
	Tasks bool `json:"tasks,omitempty"`
	// ConnectionWait repeats [Limits.ConnectionWait], if that is set.
	ConnectionWait Duration `json:"connectionWait,omitempty"`
	// Identity is a keyed digest of the endpoint, empty while the server is
	// invalid or disabled. SpecSum is one of the whole spec.
	Identity string `json:"identity,omitempty"`
	SpecSum  string `json:"specSum,omitempty"`
	// Spec is the sealed [Spec].
	Spec []byte `json:"spec,omitempty"`
}

// Kept is what a removed server needs to return with its secrets, approvals and history.
type Kept struct {
	Until time.Time `json:"until"`
	// Identity is the one that it must return with, and Catalog its last.
	Identity string    `json:"identity"`
	Catalog  *Manifest `json:"catalog,omitempty"`
}

// Private describes a record that no tenant watches.
type Private struct {
	Handle string `json:"handle"`
	// Caller is the only caller of a private instance. It is empty for an
	// on-demand server and for a replica.
	Caller string `json:"caller,omitempty"`
	// Origin identifies the registration and credential that an instance or a
	// replica was made from. It ends when they change.
	Origin string `json:"origin,omitempty"`
	// Worker is set on a local client's instance, which ends if it has any other owner.
	Worker string `json:"worker,omitempty"`
	// PID is the process on that worker's machine with which the instance ends, if any.
	PID int `json:"pid,omitempty"`
}

// Retry is the backoff of an evicted server.
type Retry struct {
	Attempt int       `json:"attempt"`
	NextTry time.Time `json:"nextTry"`
	// Queued is set when the reconnect job has arrived.
	Queued bool `json:"queued,omitempty"`
}

// Work tracks explicit jobs of one kind. Asked rises with each, to at least
// the job's sequence in its stream, and Done follows when the work has ended.
type Work struct {
	Asked uint64 `json:"asked"`
	Done  uint64 `json:"done"`
	// Job identifies the last job that raised Asked, so that it cannot do so twice.
	Job string `json:"job,omitempty"`
	// Error is how the work last ended, if it failed.
	Error *Error `json:"error,omitempty"`
}

// Pending reports whether work was asked for and is not done.
func (w Work) Pending() bool { return w.Asked > w.Done }

// Manifest describes a stored catalog.
type Manifest struct {
	Digest    string `json:"digest"`
	Tools     int    `json:"tools"`
	Prompts   int    `json:"prompts,omitempty"`
	Resources int    `json:"resources,omitempty"`
	Templates int    `json:"templates,omitempty"`
	Skipped   int    `json:"skipped,omitempty"`
	Body      Body   `json:"body"`
}

// Body locates a catalog's gzip chunks, at "<Key>.0" and on, in the bodies bucket.
type Body struct {
	Key    string `json:"key"`
	Chunks int    `json:"chunks"`
	// Size is the length of the JSON, and Sum the SHA-256 of the joined chunks.
	Size int    `json:"size"`
	Sum  string `json:"sum"`
}

// Key returns the record's key in the catalog bucket.
func (r *Record) Key() Key {
	if r.Private != nil {
		return PrivateKey(r.Private.Handle)
	}
	return KeyOf(r.Tenant, r.Name)
}

// Stale reports whether the record has a catalog that may be out of date.
func (r *Record) Stale() bool { return r.Catalog != nil && !r.StaleSince.IsZero() }

// Runs reports whether the server should have a connection.
func (r *Record) Runs() bool { return !r.Removed && r.Identity != "" }

// Clone returns a copy that shares no memory with r.
func (r *Record) Clone() *Record {
	c := *r
	c.Retry, c.Catalog, c.Private = clonePointer(r.Retry), clonePointer(r.Catalog), clonePointer(r.Private)
	if r.Kept != nil {
		c.Kept = new(*r.Kept)
		c.Kept.Catalog = clonePointer(r.Kept.Catalog)
	}
	c.Refresh.Error, c.Reconnect.Error = clonePointer(r.Refresh.Error), clonePointer(r.Reconnect.Error)
	c.Held, c.Approved, c.Callers, c.Placement = maps.Clone(r.Held), maps.Clone(r.Approved), maps.Clone(r.Callers), maps.Clone(r.Placement)
	c.View, c.Spec, c.Events = r.View.clone(), slices.Clone(r.Spec), slices.Clone(r.Events)
	c.Fleets, c.Users = slices.Clone(r.Fleets), slices.Clone(r.Users)
	c.Replicas = r.Replicas.clone()
	for i := range c.Events {
		e := &c.Events[i]
		e.Added, e.Changed, e.Removed = slices.Clone(e.Added), slices.Clone(e.Changed), slices.Clone(e.Removed)
		e.Body, e.Review = clonePointer(e.Body), e.Review.clone()
	}
	return &c
}

func clonePointer[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}
