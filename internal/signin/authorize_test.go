package signin

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/netguard"
)

func TestACodeGoesOnlyToTheClientsOwnRedirect(t *testing.T) {
	t.Parallel()
	s := newSite(t, Options{})
	s.client = s.register("Tester", home, "http://localhost/cb", "https://app.test/cb?x=1", "editor://auth/cb").get("client_id")
	for redirect, own := range map[string]bool{
		home: true, "http://127.0.0.1:50000/cb": true, "http://localhost:50000/cb": true, "https://app.test/cb?x=1": true, "editor://auth/cb": true,
		"": false, home + "/": false, home + "?x": false, home + "#x": false, home + "/../cb": false, "http://[::1]:9/cb": false,
		"http://127.0.0.1:9@other.test/cb": false, "http://127.0.0.1.other.test:9/cb": false, "https://127.0.0.1:9/cb": false,
		"https://app.test/cb": false, "https://app.test:8443/cb?x=1": false, "https://other.test/cb?x=1": false,
	} {
		if own {
			s.expect(redirect, s.authorize("redirect_uri", redirect), 200, redirect)
		} else {
			s.expect(redirect, s.authorize("redirect_uri", redirect), 400, "redirect_uri is not one")
		}
	}
	s.expect("the dashboard, on another port", s.authorize("client_id", dashboardID, "redirect_uri", "http://127.0.0.1:9/"), 400, "redirect_uri is not one")
	s.expect("an altered client", s.authorize("client_id", strings.Replace(s.client, ".", "IA.", 1)), 400, "not registered")

	for _, tc := range [][3]string{
		{"code_challenge", "", "invalid_request"},
		{"code_challenge_method", "plain", "invalid_request"},
		{"response_type", "token", "unsupported_response_type"},
		{"resource", "https://other.test/mcp", "invalid_target"},
		{"state", strings.Repeat("s", maxState+1), "invalid_request"},
	} {
		s.expect("a faulty "+tc[0], s.authorize(tc[0], tc[1]), 303, home+"?error="+tc[2])
		s.expect("a site's faulty "+tc[0], s.authorize(tc[0], tc[1], "redirect_uri", "https://app.test/cb?x=1"), 400, "error="+tc[2])
	}
}

func TestRegisteringStoresNothingAndChecksRedirects(t *testing.T) {
	t.Parallel()
	s := newSite(t, Options{})
	before := len(must(s.store.State.Keys(t.Context(), ">")))
	s.expect("a client", s.register("One", "https://app.test/cb"), 201, `"token_endpoint_auth_method":"none"`)
	s.authorize()
	if after := len(must(s.store.State.Keys(t.Context(), ">"))); after != before {
		t.Errorf("the store had %d keys, and has %d", before, after)
	}
	for _, redirect := range []string{"", "/cb", "http://app.test/cb", "JavaScript:alert(1)", "data:text/html,x", "https:///cb", "https://app.test/#x", "https://аpp.test/", home + strings.Repeat("x", maxURL)} {
		s.expect(redirect, s.register("One", redirect), 400, "invalid_redirect_uri")
	}
	s.expect("no redirect", s.register("One"), 400, "invalid_redirect_uri")
	s.expect("a huge client", s.register(strings.Repeat("x", maxBody), home), 400, "invalid_client_metadata")
}

func TestOnlyThePersonAtThePageConsents(t *testing.T) {
	t.Parallel()
	s := newSite(t, Options{})
	_, bearer := s.newToken(access.Token{})
	page := s.authorize("client_id", s.register("<b>Bank</b>\u202e", home).get("client_id"))
	s.expect("the client's name", page, 200, ">&lt;b&gt;Bank&lt;/b&gt;<")
	s.expect("the destination", page, 200, ">127.0.0.1:9<")
	if !strings.Contains(page.header.Get("Content-Security-Policy"), "frame-ancestors 'none'") {
		t.Errorf("the page can be framed: %v", page.header)
	}
	yes := s.filled(page, "token", bearer)
	s.expect("another site's post", s.send(authorizePath, yes, "Sec-Fetch-Site", "same-site"), 403, "")
	s.expect("another origin's post", s.send(authorizePath, yes, "Origin", "https://other.test"), 403, "")
	other := *s
	other.browser = newBrowser()
	s.expect("a post with no cookie", other.send(authorizePath, yes), 403, "another browser")
	other.authorize()
	s.expect("another browser's post", other.send(authorizePath, yes), 403, "another browser")
	s.expect("a wrong token", s.send(authorizePath, s.filled(page, "token", "tbt_wrong")), 401, "That token is refused")
	s.expect("no", s.send(authorizePath, s.filled(page, "deny", "yes")), 303, "error=access_denied")
	s.expect("yes", s.send(authorizePath, yes), 303, "code=")
}

func TestAClientMayBeItsMetadataDocument(t *testing.T) {
	t.Parallel()
	var fetched atomic.Int32
	host := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fetched.Add(1)
		id, padding := "https://"+r.Host+r.URL.Path, ""
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/client.json", http.StatusFound)
			return
		case "/borrowed":
			id = "https://" + r.Host + "/client.json"
		case "/huge":
			padding = strings.Repeat(" ", maxDocument)
		}
		fmt.Fprintf(w, `{%s"client_id":%q,"client_name":"Editor","redirect_uris":["http://127.0.0.1/cb"]}`, padding, id)
	}))
	t.Cleanup(host.Close)

	guarded := newSite(t, Options{Guarded: netguard.New(nil)})
	guarded.expect("a document on loopback", guarded.authorize("client_id", host.URL+"/client.json"), 400, "no public address")
	offline := guarded.serve(Options{})
	offline.expect("where none is fetched", offline.authorize("client_id", host.URL+"/client.json"), 400, "not registered")
	if fetched.Load() != 0 {
		t.Error("the document was fetched all the same")
	}
	const metadata, offered = "/.well-known/oauth-authorization-server", "client_id_metadata_document_supported"
	if guarded.send(metadata, "").get(offered) != "true" || offline.send(metadata, "").get(offered) != "" {
		t.Error("documents must be offered just where they are fetched")
	}

	s := guarded.serve(Options{Guarded: host.Client().Transport})
	s.client = host.URL + "/client.json"
	_, bearer := s.newToken(access.Token{})
	s.expect("the page", s.authorize(), 200, "as published by "+host.Listener.Addr().String())
	s.expect("its code", s.redeem(s.code(bearer)), 200, "access_token")
	s.expect("a foreign redirect", s.authorize("redirect_uri", "https://other.test/cb"), 400, "redirect_uri is not one")
	for path, want := range map[string]string{"/moved": "status 302", "/borrowed": "not its own URL", "/huge": "at most 16 KiB", "/": "with a path", "/a/../client.json": "dot segment"} {
		s.expect(path, s.authorize("client_id", host.URL+path), 400, want)
	}
}

func TestAPageLearnsWhoIsInTheBrowser(t *testing.T) {
	t.Parallel()
	s := newSite(t, Options{})
	_, bearer := s.newToken(access.Token{})
	s.expect("a stranger", s.send("/page?a=1", ""), 401, `name="next" value="/page?a=1"`)
	for next, want := range map[string]string{"/page?a=1": "/page?a=1", "//other.test": "/", `/\other.test`: "/", "/\t/other.test": "/", "https://other.test": "/"} {
		if got := s.send("/oauth/session", form("token", bearer, "next", next)).location(); got != want {
			t.Errorf("%q leads to %q", next, got)
		}
	}
	s.expect("a visitor", s.send("/page", ""), 200, `"Name":"alice"`)
	s.expect("another site's post", s.send("/page", "a=1", "Sec-Fetch-Site", "cross-site"), 403, "")
	s.expect("the cookie at the endpoint", s.send("/mcp", ""), 401, "")
	s.send("/oauth/sign-out", "next=/page")
	s.expect("after signing out", s.send("/page", ""), 401, "Sign in")
}
