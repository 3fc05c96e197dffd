package signin

import (
	"encoding/json"
	"fmt"
	"html"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const (
	home     = "http://127.0.0.1:9/cb"
	verifier = "a-verifier-that-is-as-long-as-the-standard-asks"
)

// site is two gateways that take turns at one URL, and a browser.
type site struct {
	*testing.T
	url     string
	store   *store.Store
	key     *seal.Key
	tokens  [2]*access.Directory
	browser *http.Client
	// client is registered, with the redirect URI home.
	client string
}

func newSite(t *testing.T, o Options) *site {
	s := &site{T: t, store: must(store.New(natstest.Start(t).Connect(), "")), key: must(seal.Parse(seal.Generate()))}
	must(s.store.Provision(t.Context(), s.key.ID(), 1, nil))
	return s.serve(o)
}

// serve returns more gateways of the same fleet, at another URL.
func (s *site) serve(o Options) *site {
	next := &site{T: s.T, store: s.store, key: s.key}
	muxes := [2]*http.ServeMux{http.NewServeMux(), http.NewServeMux()}
	var turn atomic.Int32
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { muxes[turn.Add(1)%2].ServeHTTP(w, r) }))
	next.url, next.browser = web.URL, newBrowser()
	o.URL, o.Store, o.Key, o.Tenant, o.Log = access.PublicURL(web.URL), s.store, s.key, "default", slog.New(slog.DiscardHandler)
	who := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _ = json.NewEncoder(w).Encode(access.From(r.Context())) })
	for i, mux := range muxes {
		o.Directory = must(access.Open(s.Context(), s.store, s.key, nil))
		s.Cleanup(o.Directory.Close)
		server := New(o)
		s.Cleanup(server.Close)
		server.Mount(mux)
		mux.Handle("/mcp", o.Directory.Require(nil, who))
		mux.Handle("/page", server.Pages(who))
		next.tokens[i] = o.Directory
	}
	s.Cleanup(web.Close)
	next.client = next.register("Tester", home).get("client_id")
	return next
}

func newBrowser() *http.Client {
	return &http.Client{Jar: must(cookiejar.New(nil)), CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

type answer struct {
	status int
	header http.Header
	body   string
}

func (a answer) get(path string) string { return gjson.Get(a.body, path).String() }

func (a answer) location() string { return a.header.Get("Location") }

// param returns a parameter of the URL that the answer redirects to.
func (a answer) param(name string) string { return must(url.Parse(a.location())).Query().Get(name) }

// send posts the body, or with none gets the URL. Headers come as names and values.
func (s *site) send(to, body string, headers ...string) answer {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	if strings.HasPrefix(to, "/") {
		to = s.url + to
	}
	req := must(http.NewRequestWithContext(s.Context(), method, to, strings.NewReader(body)))
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := s.browser.Do(req)
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	return answer{resp.StatusCode, resp.Header, string(must(io.ReadAll(resp.Body)))}
}

// form encodes names and values. A later value replaces an earlier one, and "" removes it.
func form(pairs ...string) string {
	values := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		values.Set(pairs[i], pairs[i+1])
		if pairs[i+1] == "" {
			values.Del(pairs[i])
		}
	}
	return values.Encode()
}

func (s *site) register(name string, redirects ...string) answer {
	return s.send(registerPath, string(must(json.Marshal(map[string]any{"client_name": name, "redirect_uris": redirects}))))
}

func (s *site) authorize(changes ...string) answer {
	return s.send(authorizePath+"?"+form(append([]string{
		"response_type", "code", "client_id", s.client, "redirect_uri", home, "state", "a&b", "resource", s.url + "/mcp",
		"code_challenge", digest(verifier), "code_challenge_method", "S256",
	}, changes...)...), "")
}

var requestField = regexp.MustCompile(`name="request" value="([^"]+)"`)

// filled returns the form of a consent page.
func (s *site) filled(page answer, more ...string) string {
	s.Helper()
	found := requestField.FindStringSubmatch(page.body)
	if found == nil {
		s.Fatalf("no consent page: %+v", page)
	}
	return form(append([]string{"request", html.UnescapeString(found[1])}, more...)...)
}

func (s *site) newToken(t access.Token) (id, bearer string) {
	t.Tenant, t.Caller = "acme", "alice"
	if t.Role == "" {
		t.Role = access.Call
	}
	t, bearer, err := access.Create(s.Context(), s.store, s.key, t)
	if err != nil {
		s.Fatal(err)
	}
	return t.ID, bearer
}

// code consents with a token.
func (s *site) code(bearer string) string {
	s.Helper()
	return s.send(authorizePath, s.filled(s.authorize(), "token", bearer)).param("code")
}

func (s *site) redeem(code string, changes ...string) answer {
	return s.send(tokenPath, form(append([]string{
		"grant_type", "authorization_code", "code", code, "client_id", s.client, "redirect_uri", home, "code_verifier", verifier,
	}, changes...)...))
}

func (s *site) refresh(tokens answer, changes ...string) answer {
	return s.send(tokenPath, form(append([]string{"grant_type", "refresh_token", "refresh_token", tokens.get("refresh_token"), "client_id", s.client}, changes...)...))
}

func (s *site) call(token string) answer { return s.send("/mcp", "", "Authorization", "Bearer "+token) }

// callers returns who each gateway takes the tokens for.
func (s *site) callers(tokens answer) (callers [2]*access.Caller) {
	s.Helper()
	for i, d := range s.tokens {
		var err error
		if callers[i], err = d.Grants().Admit(s.Context(), s.url, tokens.get("access_token")); err != nil {
			s.Fatalf("%+v: %v", tokens, err)
		}
	}
	return callers
}

// awaitEnd waits for a grant to end on both gateways, and checks that its tokens are of no use.
func (s *site) awaitEnd(callers [2]*access.Caller, tokens answer) {
	s.Helper()
	for _, c := range callers {
		waittest.Receive(s, c.Done())
	}
	s.expect("the access token of an ended grant", s.call(tokens.get("access_token")), 401, "")
	s.expect("the refresh token of an ended grant", s.refresh(tokens), 400, "invalid_grant")
}

func (s *site) expect(what string, a answer, status int, text string) {
	s.Helper()
	if a.status != status || !strings.Contains(a.body+a.location(), text) || status >= 400 && a.location() != "" {
		s.Errorf("%s: want %d with %q, got %d %s %s", what, status, text, a.status, a.location(), a.body[max(strings.Index(a.body, "<main>"), 0):])
	}
}

// audited returns a line for each record.
func (s *site) audited() (text string) {
	must(0, audit.Read(s.Context(), s.store, audit.Query{}, func(r audit.Record) bool {
		text += fmt.Sprintln(r.Tenant, r.Person, r.Act, r.Outcome, r.Name)
		return true
	}))
	return text
}
