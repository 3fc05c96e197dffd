package embeddings

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/search"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/embedtest"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
	"github.com/toolberth/toolberth/workers"
)

const tenant, key = events.DefaultTenant, "sk-CANARY"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type rig struct {
	*fleettest.Fleet
	t        *testing.T
	store    *store.Store
	endpoint *embedtest.Endpoint

	mu  sync.Mutex
	log strings.Builder
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{Fleet: fleettest.Start(t), t: t, endpoint: embedtest.Start(t)}
	var err error
	r.store, err = store.New(r.NATS.Connect(), "")
	check(t, err)
	return r
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *rig) logged(part string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Count(r.log.String(), part)
}

func (r *rig) service(model string) *Service {
	e, err := NewEndpoint(r.endpoint.URL, model, key)
	check(r.t, err)
	s := New(e, r.store, slog.New(slog.NewTextHandler(r, nil)))
	r.t.Cleanup(s.Close)
	return s
}

func (r *rig) serve(name string, tools ...string) *mcptest.Server {
	up := mcptest.Start(r.t, mcptest.Options{Tools: mcptest.Tools(tools...)})
	r.Add(events.Spec{Name: name, Endpoint: up.Endpoint(events.HTTP)})
	return up
}

func (r *rig) stored(tenant, model string) int {
	digests, _ := r.store.Bodies.Vectors(tenant, model).Digests(r.t.Context()) // a failure counts none
	return len(digests)
}

func (r *rig) awaitStored(tenant, model string, want int) {
	r.t.Helper()
	waittest.Until(r.t, fmt.Sprint(want, " vectors are stored"), func() bool { return r.stored(tenant, model) == want })
}

func TestEachToolIsEmbeddedOnceForTheFleet(t *testing.T) {
	r := newRig(t)
	up := r.serve("before", "mail", "poison", "weather")
	for range 3 {
		r.service("m").Start("")
	}
	r.awaitStored(tenant, "m", 2)
	r.serve("after", "clock")
	r.awaitStored(tenant, "m", 3)
	up.SetTools(mcptest.Tools("mail", "weather", "new")...)
	_, err := r.Refresh(t.Context(), "before")
	check(t, err)
	r.awaitStored(tenant, "m", 4)
	r.service("m").CatchUp(t.Context(), tenant)
	if got := r.endpoint.Embedded("before") + r.endpoint.Embedded("after"); got != 4 {
		t.Errorf("%d texts were embedded, want 4", got)
	}

	other := r.NewClient(r.store.Conn, client.Options{Tenant: "a b"})
	_, err = other.Apply(t.Context(), []events.Spec{{Name: "before", Endpoint: up.Endpoint(events.HTTP)}}, client.ApplyOptions{})
	check(t, err)
	r.awaitStored("a b", "m", 3)
	r.service("next").Start(tenant)
	r.awaitStored(tenant, "next", 4)
}

func TestUnneededVectorsAreCollected(t *testing.T) {
	r := newRig(t)
	up := r.serve("s", "a", "b")
	s := r.service("m")
	s.CatchUp(t.Context(), tenant)
	up.SetTools(mcptest.Tools("a")...)
	_, err := r.Refresh(t.Context(), "s")
	check(t, err)
	expire := func(before time.Duration) {
		check(t, r.store.Bodies.ExpireVectors(t.Context(), time.Now().Add(before)))
	}
	for i, step := range []struct {
		do   func()
		want int
	}{
		{func() { s.CatchUp(t.Context(), tenant) }, 2},
		{func() { s.runner.keep = -time.Hour; s.CatchUp(t.Context(), tenant) }, 1},
		{func() { expire(-time.Hour) }, 1},
		{func() { expire(time.Hour) }, 0},
	} {
		step.do()
		if got := r.stored(tenant, "m"); got != step.want {
			t.Errorf("step %d left %d vectors, want %d", i, got, step.want)
		}
	}
	_, err = r.store.Bodies.ReadLatestCatalog(t.Context(), r.Await("s", fleettest.Ready).Record().Catalog.Body)
	check(t, err)
}

func TestSearchGoesByWordsWhileTheEndpointFails(t *testing.T) {
	answer := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/v1/embeddings")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}
	}
	r := newRig(t)
	s := r.service("m")
	s.Start(tenant)
	works := func() bool { return s.OfQuery(t.Context(), tenant, "query") != nil }
	for i, c := range []struct {
		fault http.HandlerFunc
		says  string
	}{
		{func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, "took more than"},
		{answer(500, `{"error":{"message":"no `+key+`"}}`), "500 no [key]"},
		{answer(401, `{"error":{"message":"sk-***CANARY"}}`), KeyVariable},
		{answer(307, ""), "redirect"},
		{answer(200, "<html>"), "not a list"},
		{answer(200, `{"data":[{"embedding":[0,0]}]}`), "empty"},
		{answer(200, `{"data":[{"index":1,"embedding":[1]}]}`), "numbered"},
		{answer(200, strings.Repeat(" ", maxAnswerBytes+1)), "bytes"},
	} {
		waittest.Until(t, "the endpoint is used", works)
		fault, warnings := c.fault, r.logged("words alone")
		if i == 0 { // only once, or a probe would hang too
			fault = func(w http.ResponseWriter, req *http.Request) {
				r.endpoint.SetFault(answer(503, ""))
				c.fault(w, req)
			}
		}
		r.endpoint.SetFault(fault)
		first, second := works(), works()
		if first || second || r.logged("words alone") != warnings+1 || r.logged(c.says) == 0 {
			t.Fatalf("the log should say %q once: %s", c.says, &r.log)
		}
		r.endpoint.SetFault(nil)
	}
	r.endpoint.SetFault(answer(503, ""))
	r.serve("s", "meanwhile")
	waittest.Until(t, "the endpoint is away", s.health.away.Load)
	r.endpoint.SetFault(nil)
	r.awaitStored(tenant, "m", 1)
	if r.logged("CANARY") > 0 {
		t.Error("the log has the key")
	}
}

func TestRefusedTextsCostOthersNothing(t *testing.T) {
	r := newRig(t)
	r.serve("s", "poison")
	s := r.service("m")
	s.CatchUp(t.Context(), tenant)
	if s.OfQuery(t.Context(), tenant, "poison") != nil || s.OfQuery(t.Context(), tenant, "query") == nil {
		t.Errorf("only the refused query should go by words: %s", &r.log)
	}

	// A job that went to the store would meet this lease.
	check(t, r.store.Bodies.Vectors(tenant, "m").Lease("another", time.Hour).Take(t.Context()))
	refused := search.TextOf("s", "poison", gjson.Get(mcptest.Tools("poison")[0], "description").Str)
	check(t, s.runner.run(t.Context(), &job{tenant: tenant, wanted: texts{refused.Digest: refused}}))
}

func TestCommandWaitsForAModelToLoad(t *testing.T) {
	r := newRig(t)
	r.serve("s", "a")
	r.endpoint.SetFault(func(w http.ResponseWriter, req *http.Request) {
		select {
		case <-req.Context().Done():
		case <-time.After(queryTimeout + 100*time.Millisecond):
			r.endpoint.SetFault(nil)
			_, _ = io.WriteString(w, `{"data":[{"embedding":[1]}]}`)
		}
	})
	r.service("m").CatchUp(t.Context(), tenant)
	r.awaitStored(tenant, "m", 1)
}

func TestSearchesAskForTheVectorsThatTheyLack(t *testing.T) {
	r := newRig(t)
	s := r.service("m")
	s.Start(tenant)
	await := func(text search.Text, private bool) {
		t.Helper()
		waittest.Until(t, text.String()+" has a vector", func() bool {
			query := s.OfQuery(t.Context(), tenant, "query")
			return query != nil && s.OfTools(tenant, []search.Text{text}, query, private)[0].Fits(query)
		})
	}
	own, shared := search.TextOf("s", "own", ""), search.TextOf("s", "shared", "")
	await(own, true)
	await(shared, false)
	if r.stored(tenant, "m") != 1 || r.endpoint.Embedded("own") != 1 || r.endpoint.Embedded("shared") != 1 {
		t.Error("each text should be embedded once, and only the shared one stored")
	}
	r.endpoint.SetDimensions(100) // another model under the same name
	await(own, true)
	await(shared, false)
}

func TestRequestAPISearches(t *testing.T) {
	r := newRig(t)
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("mail", "rm", "sky")})
	r.Add(events.Spec{Name: "s", Endpoint: up.Endpoint(events.HTTP), View: events.View{
		Rename: map[string]string{"rm": "erase"}, Describe: map[string]string{"sky": "The weather"},
	}})
	ask := func(request, path string) string {
		ctx, cancel := context.WithTimeout(t.Context(), waittest.Patience)
		defer cancel()
		reply, err := r.store.Conn.RequestWithContext(ctx, r.store.Namespace.APISubject(tenant, "search"), []byte(request))
		check(t, err)
		return gjson.GetBytes(reply.Data, path).Raw
	}
	for _, c := range [][3]string{
		{`{"query":"erase"}`, "tools.#.tool", `["rm"]`}, {`{"query":"s","limit":2,"server":"s"}`, "tools.#", "2"},
		{`{"query":"weather"}`, "tools.0.description", `"The weather"`}, {`{"query":"umbrella"}`, "tools", "[]"},
		{`{}`, "error.code", `"bad-request"`}, {`{"query":"s","server":"none"}`, "error.code", `"unknown-server"`},
	} {
		if got := ask(c[0], c[1]); got != c[2] {
			t.Errorf("%s: %s is %s, want %s", c[0], c[1], got, c[2])
		}
	}
	s := r.service("m")
	s.Start("")
	w, err := workers.Start(search.WithMeaning(fleettest.Context(t), s), r.NATS.Connect(), workers.Options{Key: r.Key})
	check(t, err)
	defer w.Shutdown(t.Context())
	waittest.Until(t, "the worker with embeddings answers", func() bool { return ask(`{"query":"umbrella"}`, "tools.0.tool") == `"sky"` })
}

func TestURLsOfAnEndpoint(t *testing.T) {
	for given, want := range map[string]string{
		"http://h:1": "http://h:1/v1/embeddings", "http://h/v1/": "http://h/v1/embeddings", "https://h/v1/embeddings/": "https://h/v1/embeddings",
		"https://u:p@h/openai?key=k": "https://h/openai/embeddings", "h:1": "", "ftp://h": "", "http://": "",
	} {
		e, err := NewEndpoint(given, "", "")
		if (err != nil) != (want == "") || err == nil && e.String() != want {
			t.Errorf("%s: got %v, %v; want %q", given, e, err, want)
		}
	}
}
