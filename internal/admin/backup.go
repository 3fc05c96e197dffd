package admin

import (
	"context"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/backup"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

// Backups writes and restores backups of the whole fleet.
type Backups struct {
	caller *access.Caller
	store  *store.Store
	audit  auditor
}

// NewBackups returns the fleet's backups, for a caller to act on.
func NewBackups(caller *access.Caller, s *store.Store, log *slog.Logger) Backups {
	return Backups{caller, s, auditor{caller, s, log}}
}

// Write makes a backup at path.
func (b Backups) Write(ctx context.Context, path string) (backup.Counts, error) {
	if err := authorize(b.caller, access.BackUp, access.Target{}); err != nil {
		return backup.Counts{}, err
	}
	// With no store there is no audit stream to wait for.
	if _, err := b.store.State.ReadFleet(ctx); err != nil {
		return backup.Counts{}, err
	}
	began := time.Now()
	counts, err := backup.Write(ctx, b.store, path)
	b.audit.record(ctx, audit.Record{Act: audit.Backup, Name: filepath.Base(path)}, began, err)
	return counts, err
}

// RestoreOptions say how [Backups.Restore] goes about it.
type RestoreOptions struct {
	// SparedToken is the ID of a token that stays, even if the backup lacks it.
	SparedToken string
	// Review is shown the changes before any is made, and reports whether to make them.
	Review func(taken time.Time, changes []backup.Change) bool
}

// Restore puts the fleet back as the backup at path has it.
func (b Backups) Restore(ctx context.Context, key *seal.Key, path string, o RestoreOptions) error {
	if err := authorize(b.caller, access.BackUp, access.Target{}); err != nil {
		return err
	}
	file, err := backup.Open(path)
	if err != nil {
		return err
	}
	if key, err = file.Reseal(ctx, b.store, key); err != nil {
		return err
	}
	plan, err := file.Plan(ctx, b.store, key, o.SparedToken)
	if err != nil || !o.Review(file.Taken(), plan.Changes) {
		return err
	}
	began := time.Now()
	err = plan.Apply(ctx)
	b.audit.record(ctx, audit.Record{Act: audit.Restore, Name: filepath.Base(path)}, began, err)
	return err
}
