package link

import (
	"context"
	"time"
)

// None is the Records and Peers of a gateway that shares its clients with no other. It
// stores nothing, so sessions end with the process.
type None struct{}

// Get finds no record.
func (None) Get(context.Context, string) ([]byte, uint64, error) { return nil, 0, nil }

// Swap refuses a record, and has none to delete.
func (None) Swap(_ context.Context, _ string, value []byte, _ uint64, _ time.Duration) (uint64, error) {
	if value == nil {
		return 0, nil
	}
	return 0, ErrNoRoom
}

// ID names the only gateway.
func (None) ID() string { return "ONLY" }

// Any is false.
func (None) Any() bool { return false }

// Handle does nothing, since no message will come.
func (None) Handle(string, Handler) {}

// Tell reaches nobody.
func (None) Tell(context.Context, string, []byte) [][]byte { return nil }

// Call reaches nobody.
func (None) Call(context.Context, Call) ([]byte, error) { return nil, ErrGone }

// Breaks is zero.
func (None) Breaks() uint64 { return 0 }
