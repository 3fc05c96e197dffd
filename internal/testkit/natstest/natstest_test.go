package natstest_test

import (
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/goleak"

	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestRestartKeepsTheStoreAndWipeDoesNot(t *testing.T) {
	t.Parallel()
	s := natstest.Start(t)
	url := s.URL()
	open := func() jetstream.JetStream {
		js, err := jetstream.New(s.Connect(nats.NoReconnect()), jetstream.WithDefaultTimeout(time.Minute))
		if err != nil {
			t.Fatal(err)
		}
		return js
	}
	if _, err := open().CreateStream(t.Context(), jetstream.StreamConfig{Name: "kept"}); err != nil {
		t.Fatal(err)
	}
	s.Stop()
	s.Restart()
	if _, err := open().Stream(t.Context(), "kept"); err != nil || s.URL() != url {
		t.Fatalf("after a restart at %s (was %s): %v", s.URL(), url, err)
	}
	s.Wipe()
	if _, err := open().Stream(t.Context(), "kept"); !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Fatalf("after a wipe: %v", err)
	}
}

func TestOptionsReachTheServer(t *testing.T) {
	t.Parallel()
	s := natstest.Start(t, natstest.MaxPayload(4096), natstest.Auth("ops", "p@ss/word"))
	if got := s.Proxy().Connect().MaxPayload(); got != 4096 {
		t.Errorf("max payload = %d", got)
	}
	if _, err := nats.Connect(s.Addr(), nats.Timeout(time.Minute)); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("with no login: %v", err)
	}
}

func TestAFrozenLinkHoldsMessagesUntilItIsRestored(t *testing.T) {
	t.Parallel()
	p := natstest.Start(t).Proxy()
	nc := p.Connect()
	sub, err := nc.SubscribeSync("echo")
	if err != nil {
		t.Fatal(err)
	}
	p.Freeze()
	if err := nc.Publish("echo", nil); err != nil {
		t.Fatal(err)
	}
	if _, err := sub.NextMsg(100 * time.Millisecond); !errors.Is(err, nats.ErrTimeout) {
		t.Fatalf("through a frozen link: %v", err)
	}
	p.Restore()
	if _, err := sub.NextMsg(time.Minute); err != nil || nc.Stats().Reconnects != 0 {
		t.Fatalf("after %d reconnects: %v", nc.Stats().Reconnects, err)
	}
}

func TestACutLinkStaysDownUntilItIsRestored(t *testing.T) {
	t.Parallel()
	p := natstest.Start(t).Proxy()
	down, up := make(chan struct{}, 2), make(chan struct{}, 2)
	p.Connect(
		nats.DisconnectErrHandler(func(*nats.Conn, error) { down <- struct{}{} }),
		nats.ReconnectHandler(func(*nats.Conn) { up <- struct{}{} }),
	)
	p.Cut()
	<-down
	if nc, err := nats.Connect(p.URL()); err == nil {
		nc.Close()
		t.Fatal("connected through a cut proxy")
	}
	p.Restore()
	<-up
}
