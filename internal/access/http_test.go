package access

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestRequire(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	_, bearer := f.create(alice())
	d := f.open()
	local := d.Local("default")
	for _, tc := range []struct {
		name, header string
		open         *Caller
		caller       string // "" for a refusal
	}{
		{"no token", "", nil, ""},
		{"a token", "Bearer " + bearer, nil, "alice"},
		{"any case and spacing", "bearer  " + bearer, nil, "alice"},
		{"another scheme", "Basic " + bearer, nil, ""},
		{"no scheme", bearer, nil, ""},
		{"an assertion", "Bearer " + local.Assertion(), nil, ""},
		{"open", "", local, LocalName},
		{"open, with a token", "Bearer " + bearer, local, "alice"},
		{"open, with a bad token", "Bearer x", local, ""},
	} {
		r, w := httptest.NewRequest(http.MethodPost, "/mcp?access_token="+bearer, nil), httptest.NewRecorder()
		r.Header.Set("Authorization", tc.header)
		got := ""
		d.Require(tc.open, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { got = From(r.Context()).Name })).ServeHTTP(w, r)
		challenged := w.Code == http.StatusUnauthorized && strings.HasPrefix(w.Header().Get("WWW-Authenticate"), "Bearer ")
		if got != tc.caller || challenged != (tc.caller == "") {
			t.Errorf("%s: caller %q, status %d, header %v", tc.name, got, w.Code, w.Header())
		}
	}
}

var reached = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "reached") })

func TestGuard(t *testing.T) {
	t.Parallel()
	loopback, public := Site{Loopback: true}, Site{}
	named := Site{Hosts: []string{"*.Example.com"}, Origins: []string{"https://app.example.org"}}
	for _, tc := range []struct {
		site               Site
		host, origin, path string
		pass               bool
	}{
		{loopback, "127.0.0.1:8722", "", "", true},
		{loopback, "[::1]:8722", "http://[::1]:8722", "", true},
		{loopback, "[::1]", "", "", true},
		{loopback, "LOCALHOST:8722", "http://localhost:8722", "", true},
		{loopback, "evil.test:8722", "", "", false},
		{loopback, "evil.test:8722", "http://evil.test:8722", "", false},
		{loopback, "localhost.evil.test", "", "", false},
		{loopback, "127.0.0.1.evil.test", "", "", false},
		{loopback, "", "", "", false},
		{loopback, "localhost:8722", "http://evil.test", "", false},
		{loopback, "localhost:8722", "http://localhost:3000", "", false},
		{loopback, "localhost:8722", "null", "", false},
		{loopback, "evil.test", "", "/healthz", true},
		{loopback, "evil.test", "", "/healthz/../mcp", false},
		{loopback, "evil.test", "", "/metrics", false},
		{public, "toolberth.svc", "", "", true},
		{public, "toolberth.svc", "https://toolberth.svc", "", true},
		{public, "toolberth.svc", "https://evil.test", "", false},
		{named, "mcp.example.com", "https://app.example.org", "", true},
		{named, "192.0.2.7:8722", "", "", true},
		{named, "evil.test", "", "", false},
		{named, "evil.test", "", "/readyz", true},
		{named, "mcp.example.com", "http://app.example.org", "", false},
		{named, "mcp.example.com", "https://app.example.org.evil.test", "", false},
		{Site{Origins: []string{"*"}}, "a", "null", "", false},
	} {
		r, w := httptest.NewRequest(http.MethodPost, cmp.Or(tc.path, "/mcp"), nil), httptest.NewRecorder()
		r.Host = tc.host
		r.Header.Set("Origin", tc.origin)
		tc.site.Guard(reached).ServeHTTP(w, r)
		if passed := w.Body.String() == "reached"; passed != tc.pass || !passed && (w.Code != http.StatusForbidden || w.Header().Get("Access-Control-Allow-Origin") != "") {
			t.Errorf("%+v: status %d, %q", tc, w.Code, w.Body)
		}
	}
}

func TestGuardAnswersAnAllowedOriginsPreflight(t *testing.T) {
	t.Parallel()
	r, w := httptest.NewRequest(http.MethodOptions, "/mcp", nil), httptest.NewRecorder()
	r.Header = http.Header{"Origin": {"https://app.test"}, "Access-Control-Request-Method": {"POST"}, "Access-Control-Request-Headers": {"authorization"}}
	Site{Origins: []string{"https://app.test"}}.Guard(reached).ServeHTTP(w, r)
	if h := w.Header(); w.Code != http.StatusNoContent || h.Get("Access-Control-Allow-Origin") != "https://app.test" ||
		h.Get("Access-Control-Allow-Headers") != "authorization" || h.Get("Access-Control-Allow-Credentials") != "" {
		t.Errorf("status %d, header %v", w.Code, h)
	}
}

func TestSiteCheckNamesWhatCannotMatch(t *testing.T) {
	t.Parallel()
	for _, s := range []Site{{Hosts: []string{"a.test:80"}}, {Hosts: []string{"https://a.test"}}, {Origins: []string{"a.test"}}, {Origins: []string{"https://a.test/"}}} {
		if s.Check() == nil {
			t.Errorf("%+v passed", s)
		}
	}
	if err := (Site{Hosts: []string{"*.a.test"}, Origins: []string{"*", "http://localhost:*"}}).Check(); err != nil {
		t.Error(err)
	}
}
