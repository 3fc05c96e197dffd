package workers_test

import (
	"encoding/json"
	"errors"
	"log/slog"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/config"
	"github.com/toolberth/toolberth/internal/local"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

// startProjectServer registers "s" with sharing: project, and returns a local caller in a new folder.
func startProjectServer(t *testing.T) (*fleettest.Fleet, *mcptest.Server, client.Caller) {
	t.Helper()
	f, up := fleettest.Start(t), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	e := up.Endpoint(events.Stdio)
	entry, _ := json.Marshal(map[string]any{"command": e.Command, "args": e.Args, "env": e.Env, "sharing": "project", "start": "on-use"})
	f.Add(config.Entry("s", entry, t.TempDir(), config.Options{}).Spec)

	key, _ := seal.Parse(f.Key)
	s, err := store.New(f.NATS.Connect(), "")
	if err != nil {
		t.Fatal(err)
	}
	tokens, err := access.Open(fleettest.Context(t), s, key, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(tokens.Close)
	stdio := local.New(key, slog.New(slog.DiscardHandler), local.Options{Folder: t.TempDir()})
	return f, up, client.Caller{Token: tokens.Local(events.DefaultTenant).Assertion(), Local: stdio}
}

func echoAs(t *testing.T, f *fleettest.Fleet, caller client.Caller) (client.Result, error) {
	req := client.ToolCall("echo", nil)
	req.Caller = caller
	return f.Do(fleettest.Context(t), "s", req)
}

// keyless is a local client that has some other fleet's key.
type keyless struct{ *local.Client }

func (keyless) Bring(parent *events.Record, worker string) ([]byte, *events.Error) {
	key, _ := seal.Parse(seal.Generate())
	return registry.Brought{}.Seal(key, parent, worker), nil
}

// remote is a local client on a machine with no worker.
type remote struct{ *local.Client }

func (r remote) Worker(parent *events.Record, live []events.Worker) (string, bool) {
	others := make([]events.Worker, len(live))
	for i, w := range live {
		w.Host += ".elsewhere"
		others[i] = w
	}
	return r.Client.Worker(parent, others)
}

func TestOnlyTheLocalCallerWithTheKeyMayNameAFolder(t *testing.T) {
	t.Parallel()
	f, up, stdio := startProjectServer(t)
	own := stdio.Local.(*local.Client)
	for who, caller := range map[string]client.Caller{
		"a caller on the bus":             {},
		"that caller with a sealed one":   {Local: own},
		"the local caller with no folder": {Token: stdio.Token},
		"the local caller with no key":    {Token: stdio.Token, Local: keyless{own}},
		"a client on another machine":     {Token: stdio.Token, Local: remote{own}},
	} {
		if _, err := echoAs(t, f, caller); !errors.Is(err, events.Denied) {
			t.Errorf("%s got %v", who, err)
		}
	}
	if _, err := echoAs(t, f, stdio); err != nil || up.Executions("echo") != 1 {
		t.Errorf("the local client got %v, and the tool ran %d times", err, up.Executions("echo"))
	}
}

func TestALocalInstanceEndsWithItsWorker(t *testing.T) {
	t.Parallel()
	f, up, stdio := startProjectServer(t)
	if _, err := echoAs(t, f, stdio); err != nil {
		t.Fatal(err)
	}
	before := up.Counts().Children
	f.StartWorker(f.NATS.Connect())
	f.Worker.Shutdown(fleettest.Context(t))
	s, err := store.New(f.NATS.Connect(), "")
	if err != nil {
		t.Fatal(err)
	}
	keys, err := s.Records.Keys(t.Context(), string(events.PrivateKey("*"))) // those that were deleted too
	if err != nil || len(keys) != 1 {
		t.Fatalf("the instances are %v, %v", keys, err)
	}
	waittest.Until(t, "the instance's record has gone", func() bool {
		stored, err := s.Records.Read(t.Context(), events.Key(keys[0]))
		return err == nil && stored.Record == nil
	})
	if n := up.Counts().Children - before; n != 0 {
		t.Errorf("the other worker started %d children", n)
	}
	if result, err := echoAs(t, f, stdio); err != nil || !result.StateLost {
		t.Errorf("the next call got %+v, %v", result, err)
	}
}
