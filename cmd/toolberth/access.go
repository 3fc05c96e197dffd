package main

import (
	"context"
	"fmt"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/seal"
)

// withKey runs a short-lived command that reads or writes sealed values.
func (a *app) withKey(ctx context.Context, run func(context.Context, *fleet, *seal.Key) error) error {
	return a.withFleet(ctx, func(f *fleet) error {
		key, err := f.sealKey()
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, syncTimeout)
		defer cancel()
		id, err := f.store.State.ReadFleet(ctx)
		if err != nil {
			return err
		}
		if err := id.Admit(key.ID()); err != nil {
			return err
		}
		return run(ctx, f, key)
	})
}

// registered returns a server's record and its endpoint. With a caller's name, the
// server must be shared per caller.
func (f *fleet) registered(ctx context.Context, key *seal.Key, name, caller string) (*events.Record, events.Endpoint, error) {
	var none events.Endpoint
	if err := events.CheckName(name); err != nil {
		return nil, none, usagef("NAME: %w", err)
	}
	stored, err := f.store.Records.Read(ctx, events.KeyOf(f.tenant, name))
	r := stored.Record
	switch {
	case err != nil:
		return nil, none, err
	case r == nil || r.Removed:
		return nil, none, fmt.Errorf("%w: tenant %q has no server %q; `toolberth status` lists its servers", events.UnknownServer, f.tenant, name)
	case r.State == events.Invalid:
		return nil, none, fmt.Errorf("server %q is invalid: %s", name, r.Error)
	case caller != "" && r.Sharing != events.PerCaller:
		return nil, none, fmt.Errorf("callers cannot have credentials of their own for %q: set `sharing: caller` in its entry", name)
	}
	spec, err := registry.Spec(key, r)
	if err != nil {
		return nil, none, err
	}
	return r, spec.Endpoint, nil
}

// audited does an admin act and records how it went. The act may name its object
// in the record.
func (f *fleet) audited(ctx context.Context, r audit.Record, act func(*audit.Record) error) error {
	r.Time, r.Tenant, r.Caller = time.Now(), f.tenant, actor()
	err := act(&r)
	r.Outcome, r.Duration = audit.Outcome(err), events.Duration(time.Since(r.Time))
	if err := audit.Log(ctx, f.store, r); err != nil {
		f.log.Warn("this act is missing from the audit stream", "error", err)
	}
	return err
}
