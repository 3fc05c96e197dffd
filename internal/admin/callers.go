package admin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

// Removal counts what a removed caller had.
type Removal struct {
	Caller string `json:"caller"`
	// Tokens includes the grants of signing in, and Credentials logins.
	Tokens      int `json:"tokens"`
	Credentials int `json:"credentials"`
	// Catalogs are those approved and held under drift: hold.
	Catalogs  int `json:"catalogs"`
	Instances int `json:"instances"`
	Tasks     int `json:"tasks"`
}

// RemoveCaller ends all that a caller of the tenant has, so that a later one of that name
// inherits nothing. The name may be what one signed-in person is shown as; tokens made
// under that name then go too. After a failure it can be run again.
func RemoveCaller(ctx context.Context, caller *access.Caller, s *store.Store, key *seal.Key, log *slog.Logger, name string) (Removal, error) {
	if err := authorize(caller, access.ManageTokens, access.Target{}); err != nil {
		return Removal{}, err
	}
	if err := events.CheckName(name); err != nil {
		return Removal{}, events.Errorf(events.BadRequest, "%v", err)
	}
	known, err := NewCredentials(caller, s, key, log).known(ctx)
	if err != nil {
		return Removal{}, err
	}
	person, err := access.CallerNamed(slices.DeleteFunc(known, func(t access.Token) bool { return t.Person == "" }), name)
	if err != nil {
		return Removal{}, err
	}
	x := remover{store: s, key: key, tenant: caller.Tenant}
	for _, holder := range slices.Compact([]string{name, person}) {
		x.Caller = holder
		began, before := time.Now(), x.Removal
		err := x.remove(ctx)
		if err != nil || x.Removal != before {
			auditor{caller, s, log}.record(ctx, audit.Record{Act: audit.CallerRemove, Name: holder}, began, err)
		}
		if err != nil {
			return x.Removal, fmt.Errorf("removing %q, which is safe to try again: %w", name, err)
		}
	}
	if x.Removal == (Removal{Caller: person}) {
		return x.Removal, fmt.Errorf("no such caller: %q has nothing left in tenant %q; `toolberth token list` and `toolberth credential list` show who has", name, x.tenant)
	}
	return x.Removal, nil
}

// remover takes the steps of one removal, and counts.
type remover struct {
	store  *store.Store
	key    *seal.Key
	tenant string
	Removal
}

// remove takes the tokens first, so that the caller adds nothing meanwhile.
func (x *remover) remove(ctx context.Context) error {
	for _, step := range []func(context.Context) error{x.revokeTokens, x.dropTasks, x.endInstances, x.dropCredentials} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (x *remover) revokeTokens(ctx context.Context) error {
	tokens, err := access.List(ctx, x.store, x.key, x.tenant)
	if tokens == nil { // one that cannot be read does not work either
		return err
	}
	for _, t := range tokens {
		if t.Caller != x.Caller || !t.Revoked.IsZero() {
			continue
		}
		if _, err := access.Revoke(ctx, x.store, x.key, x.tenant, t.ID); err != nil && !errors.Is(err, access.ErrNoToken) {
			return err
		}
		x.Tokens++
	}
	return nil
}

// dropCredentials includes those of a removed server that may yet return.
func (x *remover) dropCredentials(ctx context.Context) error {
	secrets, err := x.store.State.Keys(ctx, registry.CallerSecretsPattern(x.tenant, x.Caller))
	if err != nil {
		return err
	}
	for _, secret := range secrets {
		if err := x.store.State.Put(ctx, secret, nil); err != nil {
			return err
		}
	}
	records, err := readRecords(ctx, x.store, serversOf(x.tenant))
	if err != nil {
		return err
	}
	for _, r := range records {
		if err := x.unmark(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

// unmark takes the caller out of a server's record, and drops the catalogs that were its own.
func (x *remover) unmark(ctx context.Context, r *events.Record) error {
	var bodies []string
	for _, manifests := range []map[string]events.Manifest{r.Held, r.Approved} {
		if m, ok := manifests[x.Caller]; ok {
			bodies = append(bodies, m.Body.Key)
		}
	}
	if r.Callers[x.Caller] != "" {
		x.Credentials++
	} else if bodies == nil {
		return nil
	}
	x.Catalogs += len(bodies)
	_, err := x.store.Records.Update(ctx, r.Key(), nil, func(r *events.Record) (*events.Record, error) {
		if r == nil {
			return nil, store.Unchanged
		}
		delete(r.Callers, x.Caller)
		delete(r.Held, x.Caller)
		delete(r.Approved, x.Caller)
		return r, nil
	})
	if err != nil {
		return err
	}
	for _, body := range bodies {
		_ = x.store.Bodies.Purge(ctx, body+".*") // or the sweep does
	}
	return nil
}

// endInstances ends those too that run on the entry's credential, since they hold state.
func (x *remover) endInstances(ctx context.Context) error {
	records, err := readRecords(ctx, x.store, string(events.PrivateKey("*")))
	if err != nil {
		return err
	}
	for _, found := range records {
		if found.Removed || found.Tenant != x.tenant || found.Private == nil || found.Private.Caller != x.Caller {
			continue
		}
		if _, err := x.store.Records.Update(ctx, found.Key(), nil, func(r *events.Record) (*events.Record, error) {
			if r == nil || r.Removed {
				return nil, store.Unchanged
			}
			registry.Tombstone(r, time.Now())
			return r, nil
		}); err != nil {
			return err
		}
		x.Instances++
	}
	return nil
}

func (x *remover) dropTasks(ctx context.Context) error {
	dropped, err := x.store.Tasks.RemoveCallers(ctx, x.key, x.tenant, x.Caller)
	x.Tasks += dropped
	if errors.Is(err, jetstream.ErrStreamNotFound) { // a fleet may run without that bucket
		return nil
	}
	return err
}
