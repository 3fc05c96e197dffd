package owned

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"github.com/cenkalti/backoff/v4"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/wake"
)

// Record is a server's record as its owner has it. Its writes are fenced: they fail
// once the record has another owner or epoch. Any goroutine may read it, but only one
// at a time may call Commit or the methods of the outbox.
type Record struct {
	// Key, Tenant and Name never change.
	Key          events.Key
	Tenant, Name string

	env     *Env
	uid     string
	epoch   uint64
	sent    uint64 // the last event that is in the stream
	changed wake.Broadcast

	mu       sync.Mutex
	stored   store.Stored
	settings *Settings
}

// Settings are a record's spec, unsealed. They never change.
type Settings struct {
	Sum    string
	Spec   *events.Spec // nil if the server does not run
	Err    error        // why the spec could not be unsealed, or cannot be used
	Limits events.Limits
	// Parent is the record that a replica has them from, and nil for any other.
	Parent        *events.Record
	parentRemoved bool
}

func openSettings(env *Env, r *events.Record) *Settings {
	s := &Settings{Sum: r.SpecSum, Limits: new(events.Spec).EffectiveLimits()}
	if r.Runs() && !registry.IsReplica(r) {
		s.Spec, s.Err = registry.Spec(env.Key, r)
	}
	if s.Spec != nil && len(s.Spec.Rules) > 0 {
		if err := env.CheckRules(s.Spec); err != nil {
			s.Spec, s.Err = nil, err
		}
	}
	if s.Spec != nil {
		s.Limits = s.Spec.EffectiveLimits()
	}
	return s
}

func newRecord(env *Env, stored store.Stored) *Record {
	r := stored.Record
	o := &Record{Key: r.Key(), Tenant: r.Tenant, Name: r.Name, env: env, uid: r.UID, epoch: r.Epoch}
	o.Observe(stored)
	return o
}

// Current returns the latest record, which must not be changed, and its settings.
func (o *Record) Current() (*events.Record, *Settings) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.stored.Record, o.settings
}

// Limits returns the server's limits as they are now.
func (o *Record) Limits() events.Limits {
	_, settings := o.Current()
	return settings.Limits
}

// NextChange returns a channel that is closed when the record is next replaced.
func (o *Record) NextChange() <-chan struct{} { return o.changed.Next() }

// Log returns a logger that names the server. It is made on each use, since most
// servers never log.
func (o *Record) Log() *slog.Logger { return o.env.Log.With("tenant", o.Tenant, "server", o.Name) }

// Observe takes the record from the worker's mirror, unless it has a later one.
func (o *Record) Observe(stored store.Stored) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if stored.Seq > o.stored.Seq {
		o.replaceLocked(stored)
	} else if r, own := stored.Record, o.stored.Record; stored.Seq == o.stored.Seq && r.UID == own.UID && r.Writes == own.Writes && r.SpecSum == own.SpecSum {
		o.stored = stored // its own write has come back, and one copy of it is enough
	}
}

// adopt takes what the leader has confirmed, unless the mirror has brought
// something later since known. A store restored from a backup can go back.
func (o *Record) adopt(known, stored store.Stored) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if stored.Seq > o.stored.Seq || o.stored.Seq == known.Seq {
		o.replaceLocked(stored)
	}
}

func (o *Record) replaceLocked(stored store.Stored) {
	o.stored = stored
	if r := stored.Record; o.settings == nil || o.settings.Sum != r.SpecSum && !registry.IsReplica(r) {
		o.settings = openSettings(o.env, r)
	}
	o.changed.Send()
}

func (o *Record) known() store.Stored {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.stored
}

// Fence returns why this owner may not write r, or nil.
func (o *Record) Fence(r *events.Record) error {
	switch {
	case r == nil || r.UID != o.uid:
		return o.goneError()
	case r.Owner == o.env.Worker && r.Epoch == o.epoch:
		return nil
	case r.Removed:
		return ErrRemoved
	}
	return ErrFenced
}

// Commit applies change to the record once, by compare-and-swap, and keeps trying
// through an outage. Others write jobs and settings into the record, so a
// conflict rereads it and checks the fence again.
func (o *Record) Commit(ctx context.Context, change func(*events.Record)) error {
	known := o.known()
	mark, swapped := uint64(0), false
	stored, err := o.env.Store.Records.Update(ctx, o.Key, &known, func(r *events.Record) (*events.Record, error) {
		if err := o.Fence(r); err != nil {
			return nil, err
		}
		if swapped && r.Writes >= mark {
			return nil, store.Unchanged // the swap went through, and only its answer was lost
		}
		r.Writes++
		mark, swapped, r.Sent = r.Writes, true, o.sent
		change(r)
		return r, nil
	})
	if err == nil {
		o.adopt(known, stored)
	}
	return err
}

// Reread takes the record from the stream's leader, since the mirror may be behind.
func (o *Record) Reread(ctx context.Context) error {
	known := o.known()
	return store.Retry(ctx, func() error {
		stored, err := o.env.Store.Records.Reread(ctx, o.Key, known.Seq)
		if err != nil {
			o.env.OnStoreError(err)
			return err
		}
		if err := o.Fence(stored.Record); err != nil {
			return backoff.Permanent(err)
		}
		if stored.Record.Format > store.RecordFormat {
			return backoff.Permanent(fmt.Errorf("record %s has format %d: %w", o.Key, stored.Record.Format, store.ErrNewerFormat))
		}
		o.adopt(known, stored)
		return nil
	})
}

// Parent reads the record that keeps the server's approvals and credentials: its own,
// or for a private instance the registered server's. It is nil if that was removed.
func (o *Record) Parent(ctx context.Context) (parent *events.Record, err error) {
	err = store.Retry(ctx, func() error {
		stored, err := o.env.Store.Records.Read(ctx, events.KeyOf(o.Tenant, o.Name))
		parent = stored.Record
		return err
	})
	if parent != nil && parent.Removed {
		parent = nil
	}
	return parent, err
}

// UpdateParent changes the record that Parent returned, and returns it.
func (o *Record) UpdateParent(ctx context.Context, parent *events.Record, change func(*events.Record)) (*events.Record, error) {
	if parent.Key() == o.Key {
		err := o.Commit(ctx, change)
		r, _ := o.Current()
		return r, err
	}
	stored, err := o.env.Store.Records.Update(ctx, parent.Key(), nil, func(r *events.Record) (*events.Record, error) {
		if r == nil || r.Removed || r.UID != parent.UID {
			return nil, ErrRemoved
		}
		change(r)
		return r, nil
	})
	return stored.Record, err
}

// CredentialOwner returns the caller whose own credential a record uses, or "" if it
// uses the server's.
func CredentialOwner(r, parent *events.Record) string {
	// An instance outlives its caller's mark for a moment.
	if r.Private != nil && (parent.Callers[r.Private.Caller] != "" || registry.IsPersonal(r)) {
		return r.Private.Caller
	}
	return ""
}
