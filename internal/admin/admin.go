// Package admin is what operators do to a fleet, whichever front door they use.
//
// Every act is in one caller's name. It is authorized here, and leaves one record in
// the audit stream: the client writes that of a registration or an approval, a worker
// that of a job, and this package those of tokens and credentials.
package admin

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/store"
)

// authorize is [access.Authorize] with a result that is safe to return as an error.
func authorize(caller *access.Caller, action access.Action, target access.Target) error {
	if refusal := access.Authorize(caller, action, target); refusal != nil {
		return refusal
	}
	return nil
}

// authorizeList returns the tenant whose items a list has: the caller's, or "" for all.
func authorizeList(caller *access.Caller, action access.Action, allTenants bool) (tenant string, err error) {
	if err := authorize(caller, action, access.Target{}); err != nil {
		return "", err
	}
	if allTenants {
		return "", authorize(caller, access.SeeAllTenants, access.Target{})
	}
	return caller.Tenant, nil
}

// auditor writes one caller's acts to the audit stream.
type auditor struct {
	caller *access.Caller
	store  *store.Store
	log    *slog.Logger
}

// record writes how an act that began then has ended.
func (a auditor) record(ctx context.Context, r audit.Record, began time.Time, outcome error) {
	r.Time, r.Tenant, r.Caller, r.Person = began, a.caller.Tenant, a.caller.Name, a.caller.Person
	r.Outcome, r.Duration = audit.Outcome(outcome), events.Duration(time.Since(began))
	if err := audit.Log(ctx, a.store, r); err != nil {
		a.log.Warn("this act is missing from the audit stream", "error", err)
	}
}

// AuditQuery says which audit records to read.
type AuditQuery struct {
	// AllTenants reads every tenant's records, in place of those of the caller's.
	AllTenants bool
	// Since leaves out what was stored earlier.
	Since time.Time
	// Follow keeps reading as records arrive.
	Follow bool
	// Skipped, if set, is told of each message that cannot be read.
	Skipped func(error)
}

// ReadAudit passes records to handle, oldest first, until there are no more, ctx
// ends, or handle returns false.
func ReadAudit(ctx context.Context, caller *access.Caller, s *store.Store, q AuditQuery, handle func(audit.Record) bool) error {
	tenant, err := authorizeList(caller, access.ReadAudit, q.AllTenants)
	if err != nil {
		return err
	}
	// Reading waits out any failure, a store that was never there included.
	if _, err := s.State.ReadFleet(ctx); err != nil {
		return fmt.Errorf("reading the audit stream: %w", err)
	}
	return audit.Read(ctx, s, audit.Query{Tenant: tenant, Since: q.Since, Follow: q.Follow, Skipped: q.Skipped}, handle)
}
