package gatewaybus

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/gateway/link"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

const (
	// spillLife is how long a result is kept, at least. It may be renewed in its last such span.
	spillLife = time.Hour
	// spillWait is how long a request waits for the store.
	spillWait     = 5 * time.Second
	spillIDLength = 16
	spillFormat   = 1
)

// spillHead is the line before a stored text, which is in S2's block format.
type spillHead struct {
	Format int `json:"v"`
	// Token is the caller's ID. A token that later takes its name is another caller.
	Token string `json:"token"`
	link.Origin
}

// Spills is [link.Spills] in a fleet's bucket of tasks, where the texts are sealed.
type Spills struct {
	stored store.Spills
	key    *seal.Key
	log    *slog.Logger
	// turn is held from counting what is stored to storing more, so that a burst keeps to the caps.
	turn chan struct{}
}

// NewSpills returns the fleet's store of results. It does no I/O.
func NewSpills(s *store.Store, key *seal.Key, log *slog.Logger) *Spills {
	return &Spills{stored: s.Spills, key: key, log: log, turn: make(chan struct{}, 1)}
}

// Keep stores a text for a caller, and returns its ID or else a short reason for the model. The
// same text gets the same ID, so a task's result is stored once however often it is fetched.
func (s *Spills) Keep(ctx context.Context, caller *access.Caller, from link.Origin, text string) (id, failure string) {
	ctx, cancel := context.WithTimeout(ctx, spillWait)
	defer cancel()
	owner, sum := store.SpillOwner(s.key, caller.Tenant, caller.Name), sha256.Sum256(rawjson.Bytes(text))
	id = s.key.Sum("spill", owner, caller.ID, from.Server, from.Tool, strconv.Itoa(from.Limit), string(sum[:]))[:spillIDLength]
	data := link.Pack(spillHead{spillFormat, caller.ID, from}, rawjson.Text(s2.Encode(nil, rawjson.Bytes(text))))
	err := s.put(ctx, store.Spill{Owner: owner, ID: id, Expires: time.Now().Add(2 * spillLife), Size: len(data)}, data)
	if err == nil {
		return id, ""
	}
	s.log.Warn("a large result could not be stored, so its caller gets only its start", "server", from.Server, "tool", from.Tool, "error", err)
	if errors.Is(err, store.ErrNoSpillRoom) {
		return "", "the store has no room for it"
	}
	return "", "the store did not answer"
}

func (s *Spills) put(ctx context.Context, spill store.Spill, data []byte) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	return s.stored.Put(ctx, s.key, spill, data, spillLife)
}

// Open returns one of a caller's texts. Room counts it, and the copy that a search makes.
func (s *Spills) Open(ctx context.Context, caller *access.Caller, id string, room budget.Meter) (text string, from link.Origin, err error) {
	if len(id) != spillIDLength || strings.Trim(id, "0123456789abcdef") != "" {
		return "", from, link.ErrNoSpill
	}
	ctx, cancel := context.WithTimeout(ctx, spillWait)
	defer cancel()
	data, err := s.stored.Read(ctx, s.key, store.SpillOwner(s.key, caller.Tenant, caller.Name), id, room.Grow)
	if errors.Is(err, store.ErrNoTaskBody) {
		return "", from, link.ErrNoSpill
	} else if err != nil {
		return "", from, err
	}
	return decodeSpill(data, caller.ID, room)
}

func decodeSpill(data []byte, token string, room budget.Meter) (text string, from link.Origin, err error) {
	h, packed, err := link.Unpack[spillHead](data)
	switch {
	case err != nil || h.Token != token:
		return "", from, link.ErrNoSpill
	case h.Format > spillFormat:
		return "", from, fmt.Errorf("reading a stored result: %w", store.ErrNewerFormat)
	}
	size, _ := s2.DecodedLen(packed) // Decode fails too
	if err := room.Grow(2 * size); err != nil {
		return "", from, err
	}
	plain, err := s2.Decode(nil, packed)
	return rawjson.Text(plain), h.Origin, err
}
