package oauth_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/oauth"
	"github.com/toolberth/toolberth/internal/testkit/oauthtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// direct keeps no idle connection, which would stop a synctest bubble's clock.
var direct = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

var errStoreDown = errors.New("the store is down")

// store is a Store whose reads and writes can fail.
type store struct {
	mu                    sync.Mutex
	grant                 []byte
	updates               int
	failReads, failWrites bool
}

func (s *store) Update(ctx context.Context, f func([]byte) ([]byte, error)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.updates++; s.failReads {
		return errStoreDown
	}
	next, err := f(s.grant)
	switch {
	case err != nil || next == nil:
		return err
	case s.failWrites || ctx.Err() != nil:
		return errStoreDown
	}
	s.grant = next
	return nil
}

func (s *store) fail(reads, writes bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failReads, s.failWrites = reads, writes
}

// rig is an authorization server, a server that it protects, and a store. The
// server wants the scope "read", and under /write the scope "write".
type rig struct {
	*oauthtest.Server
	endpoint events.Endpoint
	store    *store
}

func newRig(t *testing.T, o oauthtest.Options) *rig {
	r := &rig{Server: oauthtest.Start(t, o), store: &store{}}
	ok := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	mux := http.NewServeMux()
	mux.Handle("/", r.Protect(ok, "read"))
	mux.Handle("/mcp/write", r.Protect(ok, "write"))
	r.endpoint.URL = serve(t, mux) + "/mcp"
	return r
}

func serve(t *testing.T, h http.Handler) string {
	s := httptest.NewServer(h)
	t.Cleanup(s.Close)
	return s.URL
}

// withFakeTime runs a test on a fake clock. The servers stay on the real one.
func withFakeTime(t *testing.T, o oauthtest.Options, test func(*testing.T, *rig)) {
	t.Parallel()
	r := newRig(t, o)
	synctest.Test(t, func(t *testing.T) { test(t, r) })
}

func (r *rig) tryLogin(t *testing.T) error {
	grant, err := oauth.Login(t.Context(), r.endpoint, direct, oauth.LoginOptions{Previous: r.store.grant, Show: oauthtest.Browse})
	if err == nil {
		r.store.grant = grant
	}
	return err
}

// login logs in and returns a new owner's source.
func (r *rig) login(t *testing.T) *oauth.Source {
	t.Helper()
	succeeds(t, r.tryLogin(t))
	return r.source()
}

func (r *rig) source() *oauth.Source { return oauth.NewSource(r.endpoint, direct, r.store) }

func (r *rig) stored(t *testing.T) oauth.Grant {
	t.Helper()
	var g oauth.Grant
	succeeds(t, json.Unmarshal(r.store.grant, &g))
	return g
}

func (r *rig) call(t *testing.T, s *oauth.Source) error { return r.callPath(t, s, "") }

// callPath makes a request as a connection does: once more if the source says so.
func (r *rig) callPath(t *testing.T, s *oauth.Source, path string) error {
	for retried := false; ; retried = true {
		token, err := s.Token(t.Context())
		if err != nil {
			return err
		}
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, r.endpoint.URL+path, nil)
		req.Header.Set("Authorization", "Bearer "+token)
		resp, err := direct.Do(req)
		if err != nil {
			return err
		}
		resp.Body.Close()
		if resp.StatusCode == http.StatusOK {
			return nil
		}
		if retried {
			return errors.New(resp.Status)
		}
		if retry, err := s.Refused(t.Context(), token, resp.StatusCode, resp.Header); err != nil {
			return err
		} else if !retry {
			return errors.New(resp.Status)
		}
	}
}

func succeeds(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fails checks an error that needs a person, and blips one that does not.
func fails(t *testing.T, err error, words string) { t.Helper(); checkError(t, err, words, false) }
func blips(t *testing.T, err error, words string) { t.Helper(); checkError(t, err, words, true) }

func checkError(t *testing.T, err error, words string, wantTemporary bool) {
	t.Helper()
	var blip interface{ Temporary() bool }
	temporary := errors.As(err, &blip) && blip.Temporary()
	if err == nil || !strings.Contains(err.Error(), words) || temporary != wantTemporary {
		t.Fatalf("got %v (temporary: %v), want %q (temporary: %v)", err, temporary, words, wantTemporary)
	}
	for _, secret := range []string{"access-", "refresh-", "secret-", "code-"} {
		if strings.Contains(err.Error(), secret) {
			t.Fatalf("the error gives away a secret: %v", err)
		}
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// together runs f in n goroutines at once, and fails the test if any of them does.
func together(t *testing.T, n int, f func() error) {
	t.Helper()
	errs := make([]error, n)
	var group sync.WaitGroup
	for i := range errs {
		group.Go(func() { errs[i] = f() })
	}
	group.Wait()
	succeeds(t, errors.Join(errs...))
}
