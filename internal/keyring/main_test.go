package keyring_test

import (
	"bytes"
	"encoding/base64"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/keyring"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestMain(m *testing.M) {
	waittest.Overlap()
	goleak.VerifyTestMain(m)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fleet has one server, "s", and an operator's process.
type fleet struct {
	*fleettest.Fleet
	t     *testing.T
	up    *mcptest.Server
	store *store.Store
	keys  *keyring.Holder
}

func start(t *testing.T) *fleet {
	f := &fleet{Fleet: fleettest.Start(t), t: t, up: mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})}
	f.store, f.keys = f.process(f.Key)
	f.Add(f.spec("s"))
	return f
}

func (f *fleet) spec(name string) events.Spec {
	return events.Spec{Name: name, Endpoint: f.up.Endpoint(events.HTTP)}
}

// process starts one that holds a key, on a connection of its own.
func (f *fleet) process(key string) (*store.Store, *keyring.Holder) {
	f.t.Helper()
	s := must(store.New(f.NATS.Connect(), ""))
	h, _, err := keyring.Hold(s, key, keyring.Options{})
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(h.Release)
	must(h.Sync(fleettest.Context(f.t)))
	return s, h
}

func quickly(to string) keyring.Rotation {
	return keyring.Rotation{NewKey: to, Handover: true, Settle: 100 * time.Millisecond}
}

// rotate gives the fleet a new key, and returns the old.
func (f *fleet) rotate() (old string) {
	f.t.Helper()
	old, f.Key = f.Key, seal.Generate()
	if err := f.keys.Rotate(fleettest.Context(f.t), quickly(f.Key)); err != nil {
		f.t.Fatal(err)
	}
	return old
}

func (f *fleet) token(caller string) string {
	f.t.Helper()
	_, bearer, err := access.Create(fleettest.Context(f.t), f.store, f.keys.Key, access.Token{Caller: caller, Tenant: events.DefaultTenant, Role: access.Admin})
	if err != nil {
		f.t.Error(err)
	}
	return bearer
}

func (f *fleet) call(server, credential string) error {
	req := client.ToolCall("echo", []byte(`{}`))
	req.Caller.Token = credential
	_, err := f.Do(fleettest.Context(f.t), server, req)
	return err
}

func (f *fleet) mustCall(server, credential string) {
	f.t.Helper()
	if err := f.call(server, credential); err != nil {
		f.t.Errorf("calling %s: %v", server, err)
	}
}

// under returns the subjects of all the messages, in any stream, that have a value under a
// key: anywhere in them, and as it is or in base64.
func (f *fleet) under(key string) (subjects []string) {
	f.t.Helper()
	var marks [][]byte
	for format := range byte(2) {
		header := must(seal.Parse(key)).Seal(nil)[:5]
		header[0] += format
		marks = append(marks, header, []byte(base64.StdEncoding.EncodeToString(header)[:6]))
	}
	ctx := fleettest.Context(f.t)
	for _, name := range f.store.StreamNames() {
		stream := must(f.store.JetStream.Stream(ctx, name))
		state := stream.CachedInfo().State
		for seq := state.FirstSeq; seq <= state.LastSeq; seq++ {
			m, err := stream.GetMsg(ctx, seq)
			for _, mark := range marks {
				if err == nil && bytes.Contains(m.Data, mark) {
					subjects = append(subjects, m.Subject)
				}
			}
		}
	}
	return subjects
}

func (f *fleet) noneUnder(key string) {
	f.t.Helper()
	if left := f.under(key); left != nil {
		f.t.Errorf("these are still under the old key: %q", left)
	}
}
