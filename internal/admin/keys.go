package admin

import (
	"context"
	"log/slog"
	"time"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/keyring"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

// RotateKey changes the fleet key, which like a backup concerns every tenant.
func RotateKey(ctx context.Context, caller *access.Caller, s *store.Store, log *slog.Logger, keys *keyring.Holder, r keyring.Rotation) error {
	if err := authorize(caller, access.BackUp, access.Target{}); err != nil {
		return err
	}
	next, err := seal.Parse(r.NewKey)
	if err != nil {
		return err
	}
	began := time.Now()
	err = keys.Rotate(ctx, r)
	auditor{caller, s, log}.record(ctx, audit.Record{Act: audit.KeyRotate, Name: next.ID()}, began, err)
	return err
}
