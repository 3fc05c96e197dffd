package backup

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/toolset"
)

// Action is what a restore does to one thing.
type Action string

// The actions.
const (
	Add     Action = "add"
	Replace Action = "replace"
	Remove  Action = "remove"
	// Revoke is for a token that only the backup has as revoked, and KeepRevoked for the reverse.
	Revoke      Action = "revoke"
	KeepRevoked Action = "keep revoked"
)

// Change is one step of a restore.
type Change struct {
	Action Action `json:"action"`
	// Kind is "server", "tool set", "token", "credential" or "login".
	Kind   string `json:"kind"`
	Tenant string `json:"tenant"`
	Name   string `json:"name"`

	key string
}

const serverKind = "server"

// Plan is what a restore would do to a store as it was a moment ago.
type Plan struct {
	Changes []Change

	file  *File
	store *store.Store
	key   *seal.Key
	// current has the store's records, tombstones too.
	current map[events.Key]*events.Record
}

// Plan compares the backup with a store, and changes nothing there. The token with the ID
// spared stays, even if the backup lacks it.
func (f *File) Plan(ctx context.Context, s *store.Store, key *seal.Key, spared string) (*Plan, error) {
	if err := f.Admit(key.ID()); err != nil {
		return nil, err
	}
	if err := f.fit(store.ChunkSize(s.Conn)); err != nil {
		return nil, err
	}
	p := &Plan{Changes: []Change{}, file: f, store: s, key: key, current: map[events.Key]*events.Record{}}
	state := map[string][]byte{}
	fleet, err := s.State.ReadFleet(ctx)
	if err == nil {
		err = cmp.Or(f.Admit(fleet.KeyID), fleet.Admit(key.ID()))
		if err == nil {
			err = p.read(ctx, state)
		}
	}
	if err != nil && !errors.Is(err, store.ErrNoStore) {
		return nil, err
	}
	p.planServers()
	for name := range f.state {
		if state[name] == nil {
			state[name] = nil
		}
	}
	for _, name := range slices.Sorted(maps.Keys(state)) {
		if id, ok := strings.CutPrefix(name, tokenPrefix); ok {
			p.planToken(id, state[name], spared)
		} else if strings.HasPrefix(name, secretPrefix) && !Fleeting(name) {
			p.planSecret(name, state[name])
		} else if strings.HasPrefix(name, toolset.KeyPrefix) {
			p.planToolset(name, state[name])
		}
	}
	return p, nil
}

func (p *Plan) read(ctx context.Context, state map[string][]byte) error {
	if err := p.store.Records.Each(ctx, ">", func(e store.Entry) error {
		r, err := store.DecodeRecord(e.Key, e.Value)
		if r != nil && r.Format > store.RecordFormat {
			err = fmt.Errorf("record %s has format %d: %w", e.Key, r.Format, store.ErrNewerFormat)
		}
		delete(p.current, events.Key(e.Key))
		if r != nil && r.Private == nil {
			p.current[r.Key()] = r
		}
		if errors.Is(err, store.ErrMalformed) {
			return nil
		}
		return err
	}); err != nil {
		return err
	}
	return p.store.State.Each(ctx, ">", func(e store.Entry) error {
		state[e.Key] = e.Value
		return nil
	})
}

func (p *Plan) planServers() {
	all := maps.Clone(p.current)
	maps.Copy(all, p.file.records)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		saved, current := p.file.records[key], p.current[key]
		registered := current != nil && !current.Removed
		c := Change{Replace, serverKind, all[key].Tenant, all[key].Name, string(key)}
		switch {
		case saved == nil && !registered, store.Acts(saved) == store.Acts(current):
			continue
		case saved == nil:
			c.Action = Remove
		case !registered:
			c.Action = Add
		}
		p.Changes = append(p.Changes, c)
	}
}

func (p *Plan) planToken(id string, current []byte, spared string) {
	saved := p.file.state[tokenPrefix+id].Value
	action, token := tokenAction(p.key, id, saved, current)
	if token.Grant != nil && action == Remove && !p.removesToken(token.Parent(), spared) {
		return // a sign-in stays, unless it ends with a token that goes
	}
	if action != "" && (action != Remove || id != spared) {
		p.Changes = append(p.Changes, Change{action, "token", token.Tenant, token.Label(), tokenPrefix + id})
	}
}

// removesToken reports whether the store will lack the token with this ID, which may be "".
func (p *Plan) removesToken(id, spared string) bool {
	return id != "" && id != spared && p.file.state[tokenPrefix+id].Value == nil
}

// tokenAction decides on a token, or returns "" to leave it. Revoking is the only change
// that one can have, and is never undone. A value that cannot be read may be a revocation.
func tokenAction(key *seal.Key, id string, saved, current []byte) (Action, access.Token) {
	old, oldErr := access.Describe(key, id, saved)
	now, nowErr := access.Describe(key, id, current)
	switch {
	case current == nil && old.Grant != nil:
		return "", old // it may have ended since, and its refresh token has been used
	case current == nil && saved != nil:
		return Add, old
	case nowErr != nil:
		return "", now
	case !now.Revoked.IsZero() && oldErr == nil && old.Revoked.IsZero():
		return KeepRevoked, now
	case !now.Revoked.IsZero():
		return "", now
	case saved == nil:
		return Remove, now
	case !old.Revoked.IsZero():
		return Revoke, now
	}
	return "", now
}

// planSecret decides on "secret.<tenant>.<server>.<uid>.<kind>", which may end in a caller.
func (p *Plan) planSecret(name string, current []byte) {
	words := strings.Split(name, ".")
	if len(words) < 5 {
		return
	}
	key, uid := events.Key(words[1]+"."+words[2]), words[3]
	r, now := p.file.records[key], p.current[key]
	if r == nil || r.UID != uid {
		return // it goes with its server
	}
	c := Change{Replace, words[4], r.Tenant, r.Name, name}
	if c.Kind == "grant" {
		c.Kind = "login"
	}
	if len(words) > 5 {
		caller, _ := events.ParseToken(words[5]) // only for show
		c.Name += " for " + caller
	}
	switch saved := p.file.state[name].Value; {
	case saved == nil && current == nil:
		return
	case saved == nil:
		c.Action = Remove
	case current == nil || now == nil || now.Removed:
		c.Action = Add
	case bytes.Equal(saved, current), c.Kind == "login" && now.Identity == r.Identity:
		return // a login's refresh token may have rotated since, which ends the saved one
	}
	p.Changes = append(p.Changes, c)
}
