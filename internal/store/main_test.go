package store

import (
	"context"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/goleak"
)

// patience bounds waits that only a badly loaded machine comes near.
const patience = time.Minute

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t *testing.T, nc *nats.Conn) *Store {
	t.Helper()
	b, err := New(nc, "")
	must(t, err)
	return b
}

// provisioned returns a store that exists.
func provisioned(t *testing.T, nc *nats.Conn) *Store {
	t.Helper()
	b := newStore(t, nc)
	_, err := b.Provision(patient(t), "key", 1, nil)
	must(t, err)
	return b
}
