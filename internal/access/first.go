package access

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/atomicfile"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/store"
)

const (
	// FirstFile is the file in the data folder that has the first token.
	FirstFile = "token"
	// FirstCaller is the first token's caller.
	FirstCaller = "admin"
	// rotatedFile says that the first token may be older than the folder's key.
	rotatedFile = "token.rotated"
)

// KeepFirst returns the token made on a data folder's first start, an admin of
// the default tenant, or "" if that was revoked. Until the directory closes, it
// puts the token back if the store is wiped. Call it at most once.
//
// Revoking the token empties its file, so that it does not come back even with
// a wiped store. Deleting the file has the next start make a new one.
func KeepFirst(ctx context.Context, d *Directory, dir string) (string, error) {
	first := firstToken{d, filepath.Join(dir, FirstFile)}
	text, err := os.ReadFile(first.path)
	bearer, fresh := strings.TrimSpace(string(text)), errors.Is(err, fs.ErrNotExist)
	switch {
	case fresh:
		// The file comes first: a token in the store alone would be of use to nobody.
		bearer = newBearer(d.key)
		err = writeSecret(first.path, bearer+"\n")
	case err == nil && bearer == "":
		return "", nil
	case err == nil && !first.ours(bearer):
		err = fmt.Errorf("%s does not hold a token of this fleet: delete it to have a new one made", first.path)
	}
	var c *Caller
	if err == nil {
		c, err = first.restore(ctx, bearer)
	}
	if err != nil {
		return "", fmt.Errorf("keeping the first token: %w", err)
	}
	if c == nil {
		return "", nil
	}
	if fresh {
		made := audit.Record{Tenant: c.Tenant, Caller: LocalName, Act: audit.TokenCreate, Name: Token{ID: c.ID, Caller: c.Name}.Label(), Outcome: audit.OK}
		if err := audit.Log(ctx, d.store, made); err != nil {
			d.log.Warn("the first token is missing from the audit stream", "error", err)
		}
	}
	d.background.Go(func() { first.keep(bearer, c) })
	return bearer, nil
}

// firstToken keeps a data folder's file and the store in step.
type firstToken struct {
	directory *Directory
	path      string
}

// ours reports whether a folder's first token is of this fleet. Its tag shows that only while
// the store has the key that it was made under, which a wipe after a rotation takes away.
func (f firstToken) ours(bearer string) bool {
	_, err := os.Stat(filepath.Join(filepath.Dir(f.path), rotatedFile))
	k, sum := f.directory.lookUp(bearerID(bearer)), hash(bearer)
	return issued(f.directory.key, bearer) || k != nil && bytes.Equal(k.Hash, sum[:]) || err == nil && bearerID(bearer) != ""
}

// NoteRotation lets a data folder's first token outlast the key that it was made under.
func NoteRotation(dir string) error { return writeSecret(filepath.Join(dir, rotatedFile), "") }

func (f firstToken) keep(bearer string, c *Caller) {
	for c != nil && f.directory.ctx.Err() == nil {
		select {
		case <-f.directory.synced:
		case <-c.Done():
		case <-f.directory.ctx.Done():
		}
		// This runs once more on closing, for a revocation that came just before.
		err := store.Retry(f.directory.ctx, func() error {
			restored, err := f.restore(f.directory.ctx, bearer)
			if err == nil {
				c = restored
			}
			return err
		})
		if err != nil {
			return
		}
	}
}

// restore stores the token unless the store has it, and returns its caller,
// or nil if it was revoked.
func (f firstToken) restore(ctx context.Context, bearer string) (*Caller, error) {
	k := f.directory.lookUp(bearerID(bearer))
	if k == nil || k.active() {
		s, err := ensure(ctx, f.directory.store, f.directory.key, Token{Caller: FirstCaller, Tenant: events.DefaultTenant, Role: Admin}, bearer)
		if err != nil {
			return nil, err
		}
		f.directory.mu.Lock()
		k = f.directory.learnLocked(s)
		f.directory.mu.Unlock()
	}
	if k.active() {
		return k.caller, nil
	}
	return nil, writeSecret(f.path, "")
}

// writeSecret replaces a file whole, readable by its owner alone.
func writeSecret(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(path, []byte(text))
}
