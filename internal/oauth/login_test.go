package oauth_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/oauth"
	"github.com/toolberth/toolberth/internal/testkit/oauthtest"
)

func TestLoginUsesTheClientThatTheAuthorityCanTake(t *testing.T) {
	t.Parallel()
	const document = "https://app.example/client.json"
	for name, c := range map[string]struct {
		settings      events.OAuth
		metadata      map[string]any
		registrations int
	}{
		"registered, public":       {registrations: 1},
		"registered with a secret": {metadata: map[string]any{"token_endpoint_auth_methods_supported": []string{"client_secret_post"}}, registrations: 1},
		"configured":               {settings: events.OAuth{ClientID: oauthtest.ClientID, ClientSecret: oauthtest.ClientSecret}},
		"a document":               {settings: events.OAuth{ClientID: document}, metadata: map[string]any{"client_id_metadata_document_supported": true}},
		"an unsupported document":  {settings: events.OAuth{ClientID: document}, registrations: 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, oauthtest.Options{Metadata: c.metadata})
			r.endpoint.OAuth = &c.settings
			s := r.login(t)
			r.ExpireAccessTokens()
			succeeds(t, r.call(t, s))
			equal(t, "registrations", r.Counts().Registrations, c.registrations)
			equal(t, "token requests", r.Counts().TokenRequests, 2)

			r.endpoint.OAuth = &events.OAuth{ClientID: "another"}
			fails(t, r.call(t, r.source()), "401")
		})
	}
}

func TestLoginRefusesAnAuthorityThatItCannotUseSafely(t *testing.T) {
	t.Parallel()
	for want, metadata := range map[string]map[string]any{
		"does not match issuer":       {"issuer": "https://other.example"},
		"does not implement PKCE":     {"code_challenge_methods_supported": nil},
		"PKCE with S256":              {"code_challenge_methods_supported": []string{"plain"}},
		"set oauth.clientId":          {"registration_endpoint": nil},
		"set oauth.tokenUrl":          {"token_endpoint": nil},
		"no page to log in at":        {"authorization_endpoint": nil},
		`"app://localhost", which is`: {"authorization_endpoint": "app://localhost/page"},
	} {
		r := newRig(t, oauthtest.Options{Metadata: metadata})
		r.endpoint.OAuth = &events.OAuth{Strict: want == "does not implement PKCE"}
		fails(t, r.tryLogin(t), want)
		equal(t, "authorizations", r.Counts().Authorizations, 0)
	}
}

// answer returns the URL to which the authority sends the browser back.
func answer(t *testing.T, authorizationURL string) *url.URL {
	t.Helper()
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, authorizationURL, nil)
	resp, err := direct.Transport.RoundTrip(req)
	succeeds(t, err)
	defer resp.Body.Close()
	location, err := resp.Location()
	succeeds(t, err)
	return location
}

func TestLoginChecksAPastedAnswerBeforeUsingItsCode(t *testing.T) {
	t.Parallel()
	for want, edit := range map[string]func(url.Values){
		"":                         func(url.Values) {},
		"belongs to another login": func(q url.Values) { q.Set("state", "other") },
		"paste the whole address":  func(q url.Values) { q.Del("state") },
		"names no issuer":          func(q url.Values) { q.Del("iss") },
		"comes from":               func(q url.Values) { q.Set("iss", q.Get("iss")+"/"); q.Set("error", "secret-unshown") },
		`refused: "access_denied"`: func(q url.Values) { q.Set("error", "access_denied") },
		"no authorization code":    func(q url.Values) { q.Del("code") },
	} {
		r := newRig(t, oauthtest.Options{})
		var terminal strings.Reader
		grant, err := oauth.Login(t.Context(), r.endpoint, direct, oauth.LoginOptions{Paste: &terminal, Show: func(page string) error {
			back := answer(t, page)
			query := back.Query()
			edit(query)
			back.RawQuery = query.Encode()
			terminal.Reset("\n '" + back.String() + "'\r\n")
			return nil
		}})
		if want == "" {
			succeeds(t, err)
			r.store.grant = grant
			succeeds(t, r.call(t, r.source()))
			continue
		}
		fails(t, err, want)
		equal(t, "token requests", r.Counts().TokenRequests, 0)
	}
}

func TestAStrayRequestOrAClosedTerminalDoesNotEndALogin(t *testing.T) {
	t.Parallel()
	r := newRig(t, oauthtest.Options{})
	_, err := oauth.Login(t.Context(), r.endpoint, direct, oauth.LoginOptions{Paste: strings.NewReader(""), Show: func(page string) error {
		back := answer(t, page)
		fails(t, oauthtest.Browse("http://"+back.Host+"/callback?state=guess&error=access_denied"), "400")
		return oauthtest.Browse(back.String())
	}})
	succeeds(t, err)
}

func TestLoginEndsWithItsContextAndNamesABusyPort(t *testing.T) {
	t.Parallel()
	r := newRig(t, oauthtest.Options{})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := oauth.Login(ctx, r.endpoint, direct, oauth.LoginOptions{Show: func(string) error { cancel(); return nil }}); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled login: %v", err)
	}
	busy, _ := url.Parse(r.URL)
	port, _ := strconv.Atoi(busy.Port())
	r.endpoint.OAuth = &events.OAuth{CallbackPort: port}
	if err := r.tryLogin(t); err == nil || !strings.Contains(err.Error(), "oauth.callbackPort") {
		t.Errorf("with a busy port: %v", err)
	}
}

func TestDiscoveryTakesOnlyMetadataThatDescribesTheServer(t *testing.T) {
	t.Parallel()
	const root = "/.well-known/oauth-protected-resource"
	for _, c := range []struct{ at, resource, wantError string }{
		{root + "/team/mcp", "/team/mcp", ""},
		{root + "/team/mcp", "/team/mcp/", ""},
		{root, "", ""},
		{root, "/team", ""},
		{"/named", "/team/mcp", ""},
		{root, "/te", "not this server"},
		{"/named", "/other", "not this server"},
		{"/named", "0/team/mcp", "not this server"},
	} {
		r := newRig(t, oauthtest.Options{})
		host := serve(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path == c.at {
				fmt.Fprintf(w, `{"resource":"http://%s%s","authorization_servers":["%s/"],"scopes_supported":["listed"]}`, req.Host, c.resource, r.URL)
				return
			}
			w.Header().Set("WWW-Authenticate", `Basic realm="x", Bearer resource_metadata="http://`+req.Host+`/named"`)
			w.WriteHeader(http.StatusUnauthorized)
		}))
		r.endpoint.URL = host + "/team/mcp?key=secret-in-url"
		if err := r.tryLogin(t); c.wantError != "" {
			fails(t, err, c.wantError)
		} else {
			succeeds(t, err)
			equal(t, "resource", r.stored(t).Resource, host+c.resource)
			equal(t, "scopes", strings.Join(r.stored(t).Scopes, " "), "listed")
		}
	}
}

func TestAServerWithNoMetadataIsItsOwnAuthority(t *testing.T) {
	t.Parallel()
	r := newRig(t, oauthtest.Options{})
	r.endpoint.URL = r.URL + "/mcp"
	for status, check := range map[int]func(error){
		http.StatusNotFound:   func(err error) { succeeds(t, err) },
		http.StatusBadGateway: func(err error) { blips(t, err, "HTTP 502") },
	} {
		hidden := &http.Client{Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
			if strings.Contains(req.URL.Path, ".well-known") {
				return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(""))}, nil
			}
			return direct.Transport.RoundTrip(req)
		})}
		_, err := oauth.Login(t.Context(), r.endpoint, hidden, oauth.LoginOptions{Show: oauthtest.Browse})
		check(err)
	}
	equal(t, "logins", r.Counts().Logins, 1)
}

func TestANamedAuthorityMustPublishMetadataAndMayHaveACatchAllPage(t *testing.T) {
	t.Parallel()
	for _, openID := range []bool{true, false} {
		r := newRig(t, oauthtest.Options{})
		site := &http.Client{Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
			switch path := req.URL.Path; {
			case strings.HasSuffix(path, "/openid-configuration") && openID:
				req = req.Clone(req.Context())
				req.URL.Path = "/.well-known/oauth-authorization-server"
			case strings.HasSuffix(path, "/openid-configuration"), strings.HasSuffix(path, "/oauth-authorization-server"):
				page := io.NopCloser(strings.NewReader("<html>"))
				return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"text/html"}}, Body: page}, nil
			}
			return direct.Transport.RoundTrip(req)
		})}
		if _, err := oauth.Login(t.Context(), r.endpoint, site, oauth.LoginOptions{Show: oauthtest.Browse}); openID {
			succeeds(t, err)
		} else {
			fails(t, err, "publishes no metadata")
		}
	}
}

// The transport here dials nothing: it plays every host itself.
func TestARemoteServerCannotLeadToLoopbackOrPlainHTTP(t *testing.T) {
	t.Parallel()
	r := newRig(t, oauthtest.Options{})
	for issuer, want := range map[string]string{r.URL: "on this machine", "http://auth.example": "HTTPS"} {
		remote := &http.Client{Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
			equal(t, "host asked", req.URL.Host, "mcp.example")
			reply := httptest.NewRecorder()
			fmt.Fprintf(reply, `{"resource":"https://mcp.example","authorization_servers":[%q]}`, issuer)
			return reply.Result(), nil
		})}
		_, err := oauth.Login(t.Context(), events.Endpoint{URL: "https://mcp.example"}, remote, oauth.LoginOptions{Show: oauthtest.Browse})
		fails(t, err, want)
	}
}

func TestTheServersOwnHeadersGoOnlyToTheServer(t *testing.T) {
	t.Parallel()
	r := newRig(t, oauthtest.Options{})
	r.endpoint.Headers = map[string]string{"X-Key": "k"}
	watched := &http.Client{Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
		equal(t, "the key is sent to "+req.URL.String(), req.Header.Get("X-Key") != "", req.URL.String() == r.endpoint.URL)
		return direct.Transport.RoundTrip(req)
	})}
	_, err := oauth.Login(t.Context(), r.endpoint, watched, oauth.LoginOptions{Show: oauthtest.Browse})
	succeeds(t, err)
}
