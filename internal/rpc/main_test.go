package rpc

import (
	"context"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/goleak"

	"github.com/toolberth/toolberth/events"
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

func newLink(nc *nats.Conn) Link { return Link{Conn: nc, Namespace: events.DefaultNamespace} }
