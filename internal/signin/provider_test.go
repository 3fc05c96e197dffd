package signin

import (
	"crypto/x509"
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestClaimsGiveRights(t *testing.T) {
	t.Parallel()
	p := startIDP(t)
	s := p.site(t)
	who := func(c object) answer { return s.call(p.tokens(s, c).get("access_token")) }
	s.expect("by e-mail", who(alice()), 200,
		`"Name":"`+access.PersonName(p.url, "1")+`","Tenant":"acme","Role":"call","Servers":["git*"],"Tools":null,"Toolset":"","Person":"alice@example.com","Groups":["eng"]`)
	lead := who(object{"sub": "2", "name": "alice@example.com", "groups": []string{"x", "sre"}, "realm": object{"roles": []string{"lead"}}})
	s.expect("by group and role", lead, 200, `"Tenant":"default","Role":"admin","Servers":null,"Tools":null,"Toolset":"","Person":"alice@example.com#`)
	heir := alice()
	heir["sub"] = "3"
	s.expect("another with her address", who(heir), 200, access.PersonName(p.url, "3"))

	for name, c := range map[string]object{
		"an unverified address": {"sub": "4", "email": "eve@example.com", "email_verified": false},
		"an unchecked address":  {"sub": "4", "email": "eve@example.com"},
		"another domain":        {"sub": "4", "email": "eve@example.com.test", "email_verified": true},
		"half of a rule":        {"sub": "4", "groups": "ops"},
	} {
		s.expect(name, s.send(p.signIn(s, c), ""), 403, "no rule of this gateway gives that account access")
	}
	if log := s.audited(); !strings.Contains(log, "acme alice@example.com sign-in ok") || strings.Count(log, "sign-in denied") != 4 {
		t.Errorf("audited:\n%s", log)
	}
	_, bearer := s.newToken(access.Token{})
	s.expect("a token in place of the provider", s.send(authorizePath, s.filled(s.authorize(), "token", bearer)), 303, p.url+"/auth?")
}

func TestTheProvidersAnswerIsBoundToTheBrowserAndTheTrip(t *testing.T) {
	t.Parallel()
	p := startIDP(t)
	s := p.site(t)
	other := *s
	other.browser = newBrowser()
	callback := p.signIn(s, alice())
	s.expect("another browser", other.send(callback, ""), 403, "another browser")
	s.expect("another state", s.send(callback+"x", ""), 403, "another browser")
	s.expect("its own browser", s.send(callback, ""), 303, "code=")
	s.expect("a second time", s.send(callback, ""), 403, "too old")
	s.expect("another issuer's answer", s.send(p.signIn(s, alice())+"&iss=https://other.test", ""), 502, "identity provider")
	s.expect("a refusal", s.send(p.signIn(s, alice())+"&error=access_denied", ""), 403, "did not sign you in")

	for claim, value := range (object{"nonce": "other", "aud": "other", "iss": "https://other.test", "exp": 1, "sub": "other"}) {
		p.change(func(state *idpState) { state.idToken = object{claim: value} })
		s.expect("an ID token with a wrong "+claim, s.send(p.signIn(s, alice()), ""), 502, "identity provider")
	}
}

func TestARuleGivesAToolSet(t *testing.T) {
	t.Parallel()
	p := startIDP(t)
	s := p.site(t)
	for _, c := range s.callers(p.tokens(s, object{"sub": "2", "groups": []string{"reviewers"}})) {
		if refusal := c.CheckToolsets(t.Context()); c.Toolset != "review" || refusal == nil || c.May(access.See, access.Server("any")) {
			t.Errorf("with a set that is not stored, %+v is refused with %v", c, refusal)
		}
	}
	if sameRights(access.Token{Toolset: "review"}, access.Token{}) {
		t.Error("a grant would outlast a change of its rule's tool set")
	}
}

func TestRightsAreJudgedAgainAtEachRefresh(t *testing.T) {
	t.Parallel()
	p := startIDP(t)
	s := p.site(t)
	tokens := p.tokens(s, alice())
	p.change(func(state *idpState) { state.down = true })
	s.expect("while the provider is down", s.refresh(tokens), 503, unavailable)
	for _, code := range []string{"invalid_client", "server_error", unavailable} {
		p.change(func(state *idpState) { state.down, state.refusal = false, code })
		s.expect("while it says "+code, s.refresh(tokens), 503, unavailable)
	}
	p.change(func(state *idpState) { state.refusal, state.rotated, state.noUserinfo = "", "r", true })
	s.expect("when it fails after rotating its refresh token", s.refresh(tokens), 503, unavailable)
	p.change(func(state *idpState) { state.noUserinfo = false })
	s.expect("once it is back", s.refresh(tokens), 200, "access_token")

	for name, change := range map[string]func(*idpState){
		"lost her address": func(state *idpState) { delete(state.claims, "email") },
		"left a group":     func(state *idpState) { delete(state.claims, "groups") },
		"was signed out":   func(state *idpState) { state.signedOut = true },
	} {
		p.change(func(state *idpState) { *state = idpState{} })
		tokens := p.tokens(s, alice())
		callers := s.callers(tokens)
		p.change(change)
		s.expect("she "+name, s.refresh(tokens), 400, "the grant has ended")
		s.awaitEnd(callers, tokens)
	}

	p.change(func(state *idpState) { *state = idpState{noRefreshToken: true} })
	tokens = s.refresh(p.tokens(s, alice()))
	grant := must(s.tokens[0].Grants().Present(t.Context(), access.RefreshToken, tokens.get("refresh_token")))
	if left := time.Until(grant.Expires); left > uncheckedLifetime || left < uncheckedLifetime-time.Hour {
		t.Errorf("a grant that the provider cannot be asked about lasts %s", left)
	}
}

func TestAProviderThatIsDownAtFirstIsFoundLater(t *testing.T) {
	t.Parallel()
	p := startIDP(t)
	p.change(func(state *idpState) { state.down = true })
	s := p.site(t)
	yes := s.filled(s.authorize())
	s.expect("while it is down", s.send(authorizePath, yes), 503, "identity provider does not answer")
	p.change(func(state *idpState) { state.down = false })
	waittest.Until(t, "the provider is found", func() bool { return s.send(authorizePath, yes).status == 303 })
}

func TestAMachinesJWTIsChecked(t *testing.T) {
	t.Parallel()
	p := startIDP(t)
	s := p.site(t)
	good := object{"sub": "ci", "aud": []string{"other", s.url + "/mcp"}, "groups": "ops", "realm": object{"roles": "lead"}}
	signed := func(change object) string { return p.jwt(jose.ES256, p.key, good, change) }
	s.expect("a good one", s.call(signed(nil)), 200, `"Name":"`+access.PersonName(p.url, "ci")+`","Tenant":"default","Role":"admin"`)

	for name, jwt := range map[string]string{
		"another audience":           signed(object{"aud": "https://other.test"}),
		"the audience of ID tokens":  signed(object{"aud": "toolberth"}),
		"no audience":                signed(object{"aud": []string{}}),
		"another issuer":             signed(object{"iss": "https://other.test"}),
		"a past expiry":              signed(object{"exp": time.Now().Unix() - 1}),
		"no expiry":                  signed(object{"exp": nil}),
		"a future start":             signed(object{"nbf": time.Now().Unix() + 3000}),
		"no subject":                 signed(object{"sub": ""}),
		"no rule":                    signed(object{"groups": "eng"}),
		"too many bytes":             signed(object{"padding": strings.Repeat("x", maxJWT)}),
		"another key":                p.jwt(jose.ES256, newKey(), good),
		"the public key as a secret": p.jwt(jose.HS256, must(x509.MarshalPKIXPublicKey(p.key.Public())), good),
		"no algorithm":               base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + strings.Split(signed(nil), ".")[1] + ".",
	} {
		s.expect("one with "+name, s.call(jwt), 401, "not valid")
	}
}

func TestTheFileIsReadStrictly(t *testing.T) {
	t.Parallel()
	const head, rule = "issuer: https://idp.test\nclientId: c\n", "access:\n  - match: {sub: '*'}\n"
	for text, want := range map[string]string{
		"":                     "empty",
		"clientId: c\n" + rule: "issuer must be",
		"issuer: http://idp.test\nclientId: c\n" + rule: "issuer must be",
		"issuer: https://idp.test\n" + rule:             "clientId is missing",
		head:                                            "access has no rule",
		head + "clientID: d\n" + rule:                   "line 3: clientID is not a key of the file",
		head + "clientSecret: ${NO_SUCH_SECRET}\n":      "line 3: clientSecret needs the variable NO_SUCH_SECRET",
		head + "clientSecret: ${file:gone}\n":           "line 3: clientSecret needs the file",
		head + "clientSecret: ${cmd:vault}\n":           "line 3: clientSecret must be plain text",
		head + "clientSecret: $SECRET\n" + rule:         "line 3: clientSecret is written as for a shell",
		head + "clientSecret: '%SECRET%'\n" + rule:      "line 3: clientSecret is written as for a shell",
		head + "clientSecret: $(cat s)\n" + rule:        "line 3: clientSecret is written as for a shell",
		head + "maxAge: 30\n" + rule:                    "is not a span",
		head + "scopes: [email]\n" + rule:               "has openid",
		head + "access:\n  - role: admin\n":             "line 4: a rule must match some claim",
		head + rule + "    role: root\n":                `line 4: there is no role "root"`,
		head + rule + "    server: a\n":                 "line 5: server is not a key of a rule",
		head + rule + "    servers:\n":                  "line 5: servers must be text",
		head + rule + "    tools: a\n    tools: '*'\n":  "line 6",
		head + rule + "    toolset: [a, b]\n":           "line 5: toolset must be text",
		head + rule + "    servers: crm, wiki*\n":       "line 4: the glob crm, wiki* has a comma",
		head + rule + "    tools: [“get_*”]\n":          "curly quote",
		head + "access:\n  - match: {email: “*@a.b”}\n": "in curly quotes",
		"issuer: https://idp.test/.well-known/x\n":      "must end before /.well-known/",
		head + rule + "    rate: fast\n":                "is not a rate",
	} {
		if _, err := load(t, "sign-in.yaml", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
	p := must(load(t, "sign-in.json", "\ufeff// ours\r\n"+`{"issuer": "https://idp.test", "clientId": "c", "groupsClaim": "teams", "maxAge": "1h",
		"access": [{"match": {"groups": "a"}, "tools": []},]}`))
	who := must(p.identify(statement{Subject: "1", Claims: claims{"teams": {"b", "a"}}, Refresh: "r"}))
	if who.Tools == nil || strings.Join(who.Groups, " ") != "a b" || time.Until(who.Expires) > time.Hour {
		t.Errorf("identified as %+v", who)
	}
}
