package store

import (
	"context"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/seal"
)

// RemoveCallers drops every task of one caller, with its bodies, and returns how many there were.
// The caller's stored results go too.
func (t Tasks) RemoveCallers(ctx context.Context, key *seal.Key, tenant, caller string) (removed int, err error) {
	keys, err := t.Keys(ctx, TaskPrefix+"*")
	if err != nil {
		return 0, err
	}
	for _, at := range keys {
		id, theirs := strings.TrimPrefix(at, TaskPrefix), false
		_, err := t.Update(ctx, at, nil, func(value []byte) ([]byte, error) {
			plain, _ := key.Open(value, "task", id) // one that does not open is nobody's
			if gjson.GetBytes(plain, "tenant").Str != tenant || gjson.GetBytes(plain, "caller").Str != caller {
				return nil, Unchanged
			}
			theirs = true
			return nil, nil
		})
		if err == nil && theirs {
			removed, err = removed+1, t.PurgeBodies(ctx, id)
		}
		if err != nil {
			return removed, err
		}
	}
	spills := Spills{t}
	theirs, err := spills.list(ctx, SpillOwner(key, tenant, caller)+".*")
	if err != nil {
		return removed, err
	}
	return removed, spills.drop(ctx, theirs)
}
