package signin

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/testkit/goldentest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestAClientFindsItsWayFromTheRefusal(t *testing.T) {
	t.Parallel()
	s := newSite(t, Options{})
	_, named, _ := strings.Cut(s.send("/mcp?mode=search", "").header.Get("WWW-Authenticate"), `resource_metadata="`)
	resource := s.send(strings.TrimSuffix(named, `"`), "")
	if resource.get("resource") != s.url+"/mcp?mode=search" || resource.get("authorization_servers.0") != s.url {
		t.Errorf("the resource's metadata is %s", resource.body)
	}
	server := s.send("/.well-known/oauth-authorization-server", "")
	if server.get("issuer") != s.url || server.get("code_challenge_methods_supported") != `["S256"]` || strings.Contains(server.body, `""`) {
		t.Errorf("the server's metadata is %s", server.body)
	}

	_, bearer := s.newToken(access.Token{Role: access.Read, Servers: []string{"git*"}, Tools: []string{}})
	back := s.send(authorizePath, s.filled(s.authorize(), "token", " "+bearer+"\n"))
	if !strings.HasPrefix(back.location(), home+"?") || back.param("state") != "a&b" || back.param("iss") != s.url {
		t.Fatalf("the browser is sent to %q", back.location())
	}
	first := s.redeem(back.param("code"))
	second := s.refresh(first)
	s.expect("a call", s.call(second.get("access_token")), 200, `"Name":"alice","Tenant":"acme","Role":"read","Servers":["git*"],"Tools":[]`)
	if s.callers(first) != s.callers(second) || first.get("refresh_token") == second.get("refresh_token") {
		t.Errorf("a refresh must keep the caller and replace the refresh token: %s, %s", first.body, second.body)
	}
	for _, other := range []string{second.get("refresh_token"), back.param("code"), s.callers(first)[0].Assertion()} {
		s.expect("as a bearer token, "+other, s.call(other), 401, "")
	}
	if _, err := s.tokens[0].Verify(t.Context(), "acme", second.get("access_token")); err == nil {
		t.Error("an access token works on the bus")
	}
	s.expect("a grant for an access token", s.send(authorizePath, s.filled(s.authorize(), "token", second.get("access_token"))), 401, "That token is refused")
}

func TestAReplayEndsTheGrant(t *testing.T) {
	t.Parallel()
	s := newSite(t, Options{})
	_, bearer := s.newToken(access.Token{})

	code := s.code(bearer)
	tokens := s.redeem(code)
	callers := s.callers(tokens)
	s.expect("a replayed code", s.redeem(code), 400, "invalid_grant")
	s.awaitEnd(callers, tokens)

	old := s.redeem(s.code(bearer))
	tokens = s.refresh(s.refresh(old))
	callers = s.callers(tokens)
	s.expect("a replayed refresh token", s.refresh(old), 400, "invalid_grant")
	s.awaitEnd(callers, tokens)

	log := s.audited()
	for _, want := range []string{"sign-in ok", "for alice, in Tester", "a code was used twice", "a refresh_token was used twice"} {
		if !strings.Contains(log, want) {
			t.Errorf("the audit stream lacks %q:\n%s", want, log)
		}
	}
	s.expect("the token itself", s.call(bearer), 200, "alice")
}

func TestOnlyOneOfManyRedeemsACode(t *testing.T) {
	t.Parallel()
	s := newSite(t, Options{})
	_, bearer := s.newToken(access.Token{})
	p := must(s.tokens[0].Grants().Present(t.Context(), access.Code, s.code(bearer)))
	won := make(chan bool, 8)
	var racers sync.WaitGroup
	for i := range cap(won) {
		racers.Go(func() {
			if _, err := s.tokens[i%2].Grants().Redeem(t.Context(), p); err == nil {
				won <- true
			}
		})
	}
	racers.Wait()
	if len(won) != 1 {
		t.Errorf("%d redeemed one code", len(won))
	}
}

func TestACodeAndItsTokensAreBoundToTheirClientAndAudience(t *testing.T) {
	t.Parallel()
	s := newSite(t, Options{})
	elsewhere := s.serve(Options{})
	_, bearer := s.newToken(access.Token{})
	code, other := s.code(bearer), s.register("Other", home).get("client_id")
	for _, tc := range [][3]string{
		{"code_verifier", verifier + "x", "invalid_grant"},
		{"code_verifier", "", "invalid_grant"},
		{"client_id", other, "invalid_grant"},
		{"client_id", "", "invalid_grant"},
		{"redirect_uri", home + "2", "invalid_grant"},
		{"code", code[:len(code)-1] + "x", "invalid_grant"},
		{"resource", elsewhere.url + "/mcp", "invalid_target"},
		{"grant_type", "password", "unsupported_grant_type"},
		{"padding", strings.Repeat("x", maxBody), "invalid_request"},
	} {
		s.expect("a wrong "+tc[0], s.redeem(code, tc[0], tc[1]), 400, tc[2])
	}
	s.expect("a code at another URL", elsewhere.redeem(code), 400, "invalid_grant")

	tokens := s.redeem(code)
	token := tokens.get("access_token")
	s.expect("the access token", s.call(token), 200, "alice")
	s.expect("the access token at another URL", elsewhere.call(token), 401, "")
	s.expect("the refresh token at another URL", elsewhere.refresh(tokens), 400, "invalid_grant")
	s.expect("another client's refresh", s.refresh(tokens, "client_id", other), 400, "invalid_grant")
	for i := range token {
		if _, err := s.tokens[0].Grants().Admit(t.Context(), s.url, token[:i]+string(token[i]^1)+token[i+1:]); err == nil {
			t.Errorf("character %d of an access token is not checked", i)
		}
	}
	s.expect("the refresh token, after all that", s.refresh(tokens), 200, "access_token")
}

func TestAGrantSharesItsTokensRateAndEndsWithIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, Options{})
	end := time.Now().Add(time.Hour).UTC()
	id, bearer := s.newToken(access.Token{Rate: access.Rate{Count: 2, Per: time.Hour}, Expires: end})
	first, second := s.redeem(s.code(bearer)), s.redeem(s.code(bearer))
	callers := s.callers(first)
	if callers[0].Charge() != nil || must(s.tokens[0].Authenticate(t.Context(), bearer)).Charge() != nil || s.callers(second)[0].Charge() == nil {
		t.Error("a token and its grants do not have two calls between them")
	}
	must(access.Revoke(t.Context(), s.store, s.key, "acme", id))
	s.awaitEnd(callers, first)
	if _, err := s.tokens[1].Verify(t.Context(), "acme", callers[0].Assertion()); err == nil {
		t.Error("a worker still takes the grant's assertion")
	}
	for _, listed := range must(access.List(t.Context(), s.store, s.key, "acme")) {
		if listed.State(time.Now()) != access.Revoked || !listed.Expires.Equal(end) {
			t.Errorf("listed as %+v", listed)
		}
	}
}

func TestAnOwnersTokenGivesItsClientNoWayToMakeTokens(t *testing.T) {
	t.Parallel()
	s := newSite(t, Options{})
	_, bearer := s.newToken(access.Token{Role: access.Owner})
	if c := s.callers(s.redeem(s.code(bearer)))[0]; c.Role != access.Admin || c.May(access.ManageTokens, access.Target{}) {
		t.Errorf("the client is %+v", c)
	}
}

func TestAClientRevokesItsGrantByEitherToken(t *testing.T) {
	t.Parallel()
	s := newSite(t, Options{})
	_, bearer := s.newToken(access.Token{})
	for _, name := range []string{"access_token", "refresh_token"} {
		tokens := s.redeem(s.code(bearer))
		callers := s.callers(tokens)
		s.expect("revoking", s.send(revokePath, form("token", tokens.get(name))), 200, "")
		s.awaitEnd(callers, tokens)
	}
	s.expect("revoking what is no grant's", s.send(revokePath, form("token", bearer)), 200, "")
	s.expect("the token itself", s.call(bearer), 200, "alice")
}

func TestGrantsAreCappedAndSwept(t *testing.T) {
	t.Parallel()
	s := newSite(t, Options{})
	_, bearer := s.newToken(access.Token{})
	g := grants{s.tokens[0].Grants(), s.store, "default", nil}
	inUse, idle := s.redeem(s.code(bearer)), s.redeem(s.code(bearer))
	callers, inUse := s.callers(idle), s.refresh(inUse)
	// The store is read in order, so the gateway knows of that refresh once it knows of this end.
	marker := s.callers(s.redeem(s.code(bearer)))[0]
	must(access.Revoke(t.Context(), s.store, s.key, "acme", marker.ID))
	waittest.Receive(t, marker.Done())
	for range access.MaxGrants - 1 {
		must(g.make(t.Context(), must(g.ofToken(t.Context(), bearer)), access.Grant{}, time.Hour))
	}
	s.awaitEnd(callers, idle)
	s.expect("the grant that was used last", s.refresh(inUse), 200, "access_token")

	// First go those whose code was never redeemed, and in the end all but the token.
	for _, step := range []struct {
		after time.Duration
		left  int
	}{{10 * time.Minute, 4}, {grantLifetime + time.Minute, 1}} {
		must(0, s.tokens[0].Grants().Sweep(t.Context(), time.Now().Add(step.after)))
		if left := len(must(access.List(t.Context(), s.store, s.key, ""))); left != step.left {
			t.Errorf("after %s there are %d tokens, want %d", step.after, left, step.left)
		}
	}
}

func TestStoredTermsKeepTheirFormat(t *testing.T) { goldentest.Pin[terms](t, "terms") }
