package reconcile

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// sleep stops a server that starts on use, unless it has been used since it was seen
// idle. The record says so only once the child has gone. Events of why it stopped come first.
func (rc *Reconciler) sleep(ctx context.Context, seen owned.Use, why ...events.Event) error {
	if !rc.connector.Sleep(seen) {
		return nil
	}
	rc.conn = nil
	rc.usage.ForgetConn()
	rc.schedule.slept()
	rc.record.Log().Debug("server is asleep")
	return rc.record.Commit(ctx, func(r *events.Record) {
		if !registry.MaySleep(r) { // it has been changed meanwhile
			return
		}
		if r.State == events.Reconnecting && r.Retry == nil {
			registry.SetState(r, events.Ready, "", "", time.Now())
		}
		r.Asleep, r.StaleSince = true, time.Time{}
		registry.Emit(r, time.Now(), append(why, events.Event{Type: events.Slept})...)
	})
}

// sleepAfterDeath leaves a server whose connection ended by itself to the next call.
func (rc *Reconciler) sleepAfterDeath(ctx context.Context, cause error) error {
	rc.unstage()
	failure, now := failureOf(cause), time.Now()
	rc.opts.OnEviction(failure.Cause)
	rc.record.Log().Warn("server stopped; the next call starts it", "cause", failure.Cause, "error", failure.Message)
	soonest := rc.schedule.readySince.Add(forwardEvery) // or a subscriber would restart it without pause
	err := rc.sleep(ctx, owned.Use{}, events.Event{Type: events.Evicted, Cause: failure.Cause, Error: failure.Message, Attempt: 1, NextTry: now.UTC()})
	rc.schedule.forwardAt = soonest
	return err
}

// resume takes over a server that may sleep, from the store. It is listed only if the
// store has lost its catalog.
func (rc *Reconciler) resume(ctx context.Context) error {
	found, err := rc.catalogs.recall(ctx)
	if err != nil || found {
		return err
	}
	return rc.record.Commit(ctx, func(r *events.Record) { registry.ListAgain(r, time.Now()) })
}

// saveUsers adds those who have begun to use the child to the registered server's record.
func (rc *Reconciler) saveUsers(ctx context.Context, users []string) error {
	return rc.editParent(ctx,
		func(parent *events.Record) bool {
			return !slices.Equal(parent.Users, owned.WithUsers(parent.Users, users...))
		},
		func(parent *events.Record) { parent.Users = owned.WithUsers(parent.Users, users...) })
}

// relistParent has a sleeping server listed again when one of its instances lists
// something else. It takes no calls itself, so nothing else would ever wake it.
func (rc *Reconciler) relistParent(ctx context.Context, r *events.Record, listed *events.Catalog) error {
	if r.Private == nil || r.Private.Caller == "" {
		return nil
	}
	return rc.editParent(ctx,
		func(parent *events.Record) bool {
			return parent.Asleep && parent.Catalog != nil && owned.CredentialOwner(r, parent) == "" &&
				!slices.Contains([]string{parent.Catalog.Digest, parent.Held[""].Digest}, listed.Digest())
		},
		func(parent *events.Record) { registry.ListAgain(parent, time.Now()) })
}

// editParent changes the registered server's record, if it is there and needs it.
func (rc *Reconciler) editParent(ctx context.Context, needs func(*events.Record) bool, edit func(*events.Record)) error {
	parent, err := rc.record.Parent(ctx)
	if err != nil || parent == nil || !needs(parent) {
		return err
	}
	_, err = rc.record.UpdateParent(ctx, parent, func(parent *events.Record) {
		if needs(parent) {
			edit(parent)
		}
	})
	if errors.Is(err, owned.ErrRemoved) { // the loop hears of that in its own way
		return nil
	}
	return err
}
