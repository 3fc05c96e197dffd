package dashboard

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
	"github.com/toolberth/toolberth/workers"
)

func TestMain(m *testing.M) {
	mcptest.Main()
	goleak.VerifyTestMain(m)
}

const patience = waittest.Patience

// site is a dashboard in front of a fleet of one worker.
type site struct {
	tb        testing.TB
	nats      *natstest.Server
	conn      *nats.Conn
	store     *store.Store
	key       *seal.Key
	keyText   string
	directory *access.Directory
	dashboard *Dashboard
	web       *httptest.Server

	mu      sync.Mutex
	clients map[string]*client.Client
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newSite(tb testing.TB, change ...func(*site, *Options)) *site {
	f := fleettest.Start(tb, func(o *workers.Options) { o.Logger = nil }) // benchmarks would print the log
	s := &site{tb: tb, nats: f.NATS, keyText: f.Key, clients: map[string]*client.Client{}}
	s.conn, s.key = s.nats.Connect(), must(seal.Parse(s.keyText))
	s.store = must(store.New(s.conn, ""))
	s.directory = must(access.Open(tb.Context(), s.store, s.key, nil))
	tb.Cleanup(s.directory.Close)
	o := Options{Store: s.store, Directory: s.directory, Clients: func(_ context.Context, tenant string) (*client.Client, error) {
		return s.client(tenant), nil
	}}
	for _, f := range change {
		f(s, &o)
	}
	s.dashboard = New(o)
	s.dashboard.step = 50 * time.Millisecond
	s.web = httptest.NewServer(s.dashboard)
	tb.Cleanup(func() {
		s.dashboard.Close()
		s.web.Close()
		for _, c := range s.clients {
			c.Close()
		}
	})
	return s
}

func (s *site) client(tenant string) *client.Client {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clients[tenant] == nil {
		s.clients[tenant] = must(client.New(s.tb.Context(), s.conn, client.Options{Tenant: tenant, Key: s.keyText}))
	}
	return s.clients[tenant]
}

// add registers a scripted server over HTTP, and waits until it is ready.
func (s *site) add(tenant string, spec events.Spec, tools ...string) *mcptest.Server {
	s.tb.Helper()
	up := mcptest.Start(s.tb, mcptest.Options{Tools: mcptest.Tools(tools...)})
	transport := events.HTTP
	if spec.Endpoint.Transport != "" {
		transport = spec.Endpoint.Transport
	}
	spec.Endpoint = up.Endpoint(transport)
	must(s.client(tenant).Apply(s.tb.Context(), []events.Spec{spec}, client.ApplyOptions{}))
	s.await(tenant, spec.Name, func(status client.Status) bool { return status.State == events.Ready })
	return up
}

func (s *site) await(tenant, server string, done func(client.Status) bool) {
	s.tb.Helper()
	fleettest.Await(s.tb, s.client(tenant), server, func(now *client.Server) bool { return done(now.Status()) })
}

// user makes the requests that the page would.
type user struct {
	*site
	id, token string
}

func (s *site) user(t access.Token) user {
	if t.Tenant == "" {
		t.Tenant = "acme"
	}
	t.Caller = "the-" + string(t.Role)
	t, token, err := access.Create(s.tb.Context(), s.store, s.key, t)
	if err != nil {
		s.tb.Fatal(err)
	}
	return user{s, t.ID, token}
}

func (u user) request(ctx context.Context, route, body string) *http.Request {
	method, path, _ := strings.Cut(route, " ")
	r := must(http.NewRequestWithContext(ctx, method, u.web.URL+"/ui/api/"+path, strings.NewReader(body)))
	r.Header.Set(pageHeader, "1")
	if u.token != "" {
		r.Header.Set("Authorization", "Bearer "+u.token)
	}
	return r
}

// send returns a response's status and body; of a stream, only the status.
func (s *site) send(r *http.Request) (int, string) {
	response, err := s.web.Client().Do(r)
	if err != nil {
		s.tb.Fatal(err)
	}
	defer response.Body.Close()
	if response.Header.Get("Content-Type") == "text/event-stream" {
		return response.StatusCode, ""
	}
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

// want makes a request, such as "GET me", that must get the status.
func (u user) want(status int, route, body string) gjson.Result {
	u.tb.Helper()
	got, answer := u.send(u.request(u.tb.Context(), route, body))
	if got != status {
		u.tb.Fatalf("%s: status %d, want %d: %s", route, got, status, answer)
	}
	return gjson.Parse(answer)
}

// tab is an open live stream.
type tab struct {
	tb    testing.TB
	body  io.ReadCloser
	lines *bufio.Reader
	parts map[string]json.RawMessage
	// last is the latest frame's parts, and heard every byte that has come.
	last  map[string]json.RawMessage
	heard strings.Builder
}

func (u user) open(query string) *tab {
	u.tb.Helper()
	ctx, cancel := context.WithTimeout(u.tb.Context(), patience)
	u.tb.Cleanup(cancel)
	response := must(u.web.Client().Do(u.request(ctx, "GET live?"+query, ""))) //nolint:bodyclose // the tab's, and it ends with ctx
	if response.StatusCode != http.StatusOK {
		u.tb.Fatalf("opening %s: %s", query, response.Status)
	}
	return &tab{tb: u.tb, body: response.Body, lines: bufio.NewReader(response.Body), parts: map[string]json.RawMessage{}}
}

// next applies one frame, and returns the page's parts as one JSON object.
func (t *tab) next() (gjson.Result, error) {
	line, err := t.lines.ReadString('\n')
	if err != nil {
		return gjson.Result{}, err
	}
	data, ok := strings.CutPrefix(line, "data: ")
	if !ok {
		return t.next()
	}
	t.heard.WriteString(data)
	var frame struct{ Parts map[string]json.RawMessage }
	err = json.Unmarshal([]byte(data), &frame)
	t.last = frame.Parts
	maps.Copy(t.parts, frame.Parts)
	maps.DeleteFunc(t.parts, func(_ string, part json.RawMessage) bool { return string(part) == "null" })
	return gjson.ParseBytes(must(json.Marshal(t.parts))), err
}

// until reads frames until the JSON at a gjson path has the text.
func (t *tab) until(path, text string) gjson.Result {
	t.tb.Helper()
	page := gjson.ParseBytes(must(json.Marshal(t.parts)))
	for !strings.Contains(page.Get(path).Raw, text) {
		next, err := t.next()
		if err != nil {
			t.tb.Fatalf("%s never had %s (%v): %s", path, text, err, page.Raw)
		}
		page = next
	}
	return page
}

func lacks(t *testing.T, what, text string, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		if strings.Contains(text, secret) {
			t.Errorf("%s tells of %q: %s", what, secret, text)
		}
	}
}

func is(t *testing.T, value gjson.Result, path, want string) {
	t.Helper()
	if got := value.Get(path).Raw; got != want {
		t.Errorf("%s is %s, want %s, in %s", path, got, want, value.Raw)
	}
}
