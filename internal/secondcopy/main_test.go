package secondcopy_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/embedded"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/secondcopy"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/workers"
)

const (
	copyFile   = "toolberth.copy"
	stateBlock = "jetstream/$G/streams/KV_toolberth_state/msgs/1.blk"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// serving is a store that runs on a data folder, as under serve.
type serving struct {
	*store.Store
	t       *testing.T
	ctx     context.Context
	dir     string
	keyText string
	key     *seal.Key
	// warnings has what was logged above the level Info.
	warnings *logBuffer
	stop     func()
}

// start starts a store. Without a copy it does as the first release does.
func start(t *testing.T, dir string, withCopy bool) (*serving, error) {
	t.Helper()
	s := &serving{t: t, ctx: fleettest.Context(t), dir: dir, warnings: new(logBuffer)}
	o := embedded.Options{Dir: dir, Logger: slog.New(slog.NewTextHandler(s.warnings, &slog.HandlerOptions{Level: slog.LevelWarn}))}
	second := secondcopy.New(dir, "", o.Logger)
	if withCopy {
		o.Name, o.Check = second.ServerName(), second.Check
	} else {
		must(t, os.RemoveAll(filepath.Join(dir, embedded.LastStartFile)))
	}
	server, err := embedded.Start(o)
	if err != nil {
		return nil, err
	}
	nc, err := server.Connect()
	must(t, err)
	s.Store, err = store.New(nc, "")
	must(t, err)
	stopCopy := func() {}
	if withCopy {
		stopCopy, err = second.Keep(s.Store)
		must(t, err)
	}
	s.stop = sync.OnceFunc(func() {
		stopCopy()
		nc.Close()
		server.Shutdown()
	})
	t.Cleanup(s.stop)
	s.keyText = server.Key()
	s.key, err = seal.Parse(s.keyText)
	must(t, err)
	_, err = s.Provision(s.ctx, s.key.ID(), 1, nil)
	return s, err
}

func mustStart(t *testing.T, dir string, withCopy bool) *serving {
	t.Helper()
	s, err := start(t, dir, withCopy)
	must(t, err)
	return s
}

func (s *serving) client() *client.Client {
	c, err := client.New(s.ctx, s.Conn, client.Options{Key: s.keyText})
	must(s.t, err)
	return c
}

func (s *serving) worker() *workers.Worker {
	w, err := workers.Start(s.ctx, s.Conn, workers.Options{Key: s.keyText, AllowNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}})
	must(s.t, err)
	return w
}

func (s *serving) token(caller string) string {
	token, _, err := access.Create(s.ctx, s.Store, s.key, access.Token{Caller: caller, Tenant: events.DefaultTenant, Role: access.Call})
	must(s.t, err)
	return token.ID
}

func (s *serving) revoke(id string) {
	_, err := access.Revoke(s.ctx, s.Store, s.key, events.DefaultTenant, id)
	must(s.t, err)
}

func (s *serving) record(name string) *events.Record {
	stored, err := s.Records.Read(s.ctx, events.KeyOf(events.DefaultTenant, name))
	must(s.t, err)
	return stored.Record
}

// populate does one of everything that people do, and ends with a revocation.
func (s *serving) populate() {
	t, c, w := s.t, s.client(), s.worker()
	defer c.Close()
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	e := up.Endpoint(events.HTTP)
	_, err := c.Apply(s.ctx, []events.Spec{
		{Name: "plain", Endpoint: e}, {Name: "held", Endpoint: e, Hold: true}, {Name: "gone", Endpoint: e},
		{Name: "personal", Endpoint: e, Sharing: events.PerCaller},
	}, client.ApplyOptions{})
	must(t, err)
	refresh := func(tools ...string) {
		up.SetTools(mcptest.Tools(tools...)...)
		for _, name := range []string{"plain", "held", "personal"} {
			_, err := c.Refresh(s.ctx, name)
			must(t, err)
		}
	}
	refresh("echo")
	refresh("echo", "approved")
	held, err := c.Held(s.ctx, "held", "")
	must(t, err)
	must(t, c.Approve(s.ctx, "held", "", held.Digest))
	refresh("echo", "approved", "unapproved")
	must(t, c.Remove(s.ctx, "gone"))
	for pace := store.Backoff(s.ctx); s.record("gone") != nil && store.Pause(pace); {
	}
	w.Shutdown(s.ctx)

	personal := s.record("personal")
	for _, caller := range []string{"alice", "bob"} {
		must(t, registry.CallerCredential(s.Store, s.key, personal, caller).Write(s.ctx, []byte(`{"v":1,"headers":{"A":"a-plain-secret"}}`)))
		must(t, registry.MarkCaller(s.ctx, s.Store, personal, caller, true))
	}
	must(t, registry.CallerCredential(s.Store, s.key, personal, "bob").Write(s.ctx, nil))
	must(t, registry.MarkCaller(s.ctx, s.Store, personal, "bob", false))
	must(t, registry.Grant(s.Store, s.key, s.record("plain"), "", e.URL).Write(s.ctx, []byte(`{"v":1,"accessToken":"a-plain-secret"}`)))
	s.token("kept")
	s.revoke(s.token("revoked"))
}

// facts has all that damage must not change.
func (s *serving) facts() map[string]string {
	facts := map[string]string{}
	must(s.t, s.State.Each(s.ctx, ">", func(e store.Entry) error {
		if e.Value != nil {
			facts[e.Key] = fmt.Sprintf("%x", e.Value)
		}
		return nil
	}))
	must(s.t, s.Records.Each(s.ctx, ">", func(e store.Entry) error {
		r, err := store.DecodeRecord(e.Key, e.Value)
		if r == nil || r.Removed { // a tombstone is as good as no record
			return err
		}
		facts[e.Key] = fmt.Sprintf("%s %x %v revision %d, catalog %v", r.UID, r.Spec, r.Callers, r.Revision, r.Catalog)
		for what, m := range map[string]map[string]events.Manifest{"held": r.Held, "approved": r.Approved} {
			if body := m[""].Body; body.Key != "" {
				c, err := s.Bodies.ReadSealedCatalog(s.ctx, body, s.key, what, r.Tenant, r.Name, "")
				if err != nil {
					return err
				}
				facts[e.Key+" "+what] = c.Digest()
			}
		}
		return nil
	}))
	return facts
}

// clone copies a folder. That of a running store is what kill -9 would leave.
func clone(t *testing.T, dir string) string {
	t.Helper()
	to := filepath.Join(t.TempDir(), "data")
	must(t, os.CopyFS(to, os.DirFS(dir)))
	return to
}

func flip(t *testing.T, path string, bit int) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	data[bit/8] ^= 1 << (bit % 8)
	must(t, os.WriteFile(path, data, 0o600))
}

func size(t *testing.T, path string) int {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	return int(info.Size())
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// killed returns the folder as kill -9 would leave it now.
func (s *serving) killed() string {
	s.t.Helper()
	for pace := store.Backoff(s.ctx); ; {
		dir := filepath.Join(s.t.TempDir(), "data")
		err := os.CopyFS(dir, os.DirFS(s.dir)) // fails if NATS removes a file meanwhile
		if err == nil || !store.Pause(pace) {
			must(s.t, err)
			return dir
		}
	}
}
