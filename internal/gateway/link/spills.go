package link

import (
	"context"
	"errors"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/budget"
)

// ErrNoSpill is a result that never was, has expired or is another caller's.
var ErrNoSpill = errors.New("this caller has no stored result with that id; it may have expired")

// Origin is the call that a text came from.
type Origin struct {
	Server string `json:"server"`
	Tool   string `json:"tool"`
	// Limit is the server's spillOver, which also bounds the reader's answers.
	Limit int `json:"limit"`
}

// Spills keeps the texts of large results for a while, where every gateway of the fleet finds them.
type Spills interface {
	// Keep stores a text for a caller, and returns its ID or else a short reason for the model.
	Keep(ctx context.Context, caller *access.Caller, from Origin, text string) (id, failure string)
	// Open returns one of a caller's texts, which counts against room, or [ErrNoSpill].
	Open(ctx context.Context, caller *access.Caller, id string, room budget.Meter) (text string, from Origin, err error)
}
