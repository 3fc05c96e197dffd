package access

import (
	"errors"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/testkit/goldentest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

const audience = "https://mcp.example.com"

func (f *fleet) grant(d *Directory) (s stored, code string) {
	t := alice()
	t.Grant, t.Expires = &Grant{Audience: audience}, time.Now().Add(time.Hour)
	t, code, err := d.Grants().Store(f.Context(), t, nil)
	if err != nil {
		f.Fatal(err)
	}
	return d.lookUp(t.ID).stored, code
}

func TestAStoredGrantKeepsItsFormat(t *testing.T) { goldentest.Pin[stored](t, "grant") }

func TestCodesAndAccessTokensExpire(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	d := f.open()
	s, code := f.grant(d)
	must(d.Grants().Admit(t.Context(), audience, AccessToken.text(f.key, s, expiryField(time.Now().Add(time.Minute)))))
	c, err := d.Grants().Admit(t.Context(), audience, AccessToken.text(f.key, s, expiryField(time.Now())))
	refused(t, "an old access token", c, err)

	if issued := must(d.Grants().Redeem(t.Context(), must(d.Grants().Present(t.Context(), Code, code)))); time.Until(issued.Expires) > AccessLifetime {
		t.Errorf("an access token lasts until %s", issued.Expires)
	}
	s.Created = s.Created.Add(-CodeLifetime)
	must(0, f.store.State.Put(t.Context(), keyPrefix+s.ID, must(s.seal(f.key))))
	if _, err := d.Grants().Present(t.Context(), Code, code); !errors.Is(err, ErrNoGrant) {
		t.Errorf("an old code: %v", err)
	}
}

// The first release takes a bearer token by its hash alone, and an assertion by the format.
func TestAGrantOpensNoGatewayOfTheFirstRelease(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	s, _ := f.grant(f.open())
	if plain := f.storedJSON(s.ID); gjson.Get(plain, "hash").Type != gjson.Null || gjson.Get(plain, "v").Int() != firstFormat {
		t.Errorf("stored as %s", plain)
	}
}

func TestAnAssertionCarriesClaimsUntilTheyExpire(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	gateway, worker := f.open(), f.open()
	who := Token{Caller: PersonName("https://idp.test", "7"), Person: "ci#1", Groups: []string{"ops"}, Tenant: "acme", Role: Read, Tools: []string{}, Expires: time.Now().Add(time.Hour)}
	sent := must(gateway.Vouch(who))
	c := must(worker.Verify(t.Context(), "acme", sent.Assertion()))
	if c.Name != who.Caller || c.Person != "ci#1" || c.Groups[0] != "ops" || c.Role != Read || c.SeesEveryTool() {
		t.Errorf("the worker sees %+v", c)
	}
	c, err := worker.Verify(t.Context(), "other", sent.Assertion())
	refused(t, "another tenant", c, err)

	who.Role = Admin
	claims, _, _ := strings.Cut(must(gateway.Vouch(who)).Assertion(), ".")
	_, tag, _ := strings.Cut(sent.Assertion(), ".")
	c, err = worker.Verify(t.Context(), "acme", claims+"."+tag)
	refused(t, "other claims", c, err)

	who.Role, who.Expires = Read, who.Expires.Add(time.Hour)
	if next := must(gateway.Vouch(who)); next.ID != sent.ID {
		t.Errorf("a newer JWT is another caller: %s, %s", sent.ID, next.ID)
	}
	gateway.sweepOnce(who.Expires)
	waittest.Receive(t, sent.Done())
}

func TestNoTokenTakesAPersonsName(t *testing.T) {
	t.Parallel()
	if PersonName("https://a.test/", "bc") == PersonName("https://a.test/b", "c") {
		t.Error("two people have one name")
	}
	if err := (Token{Caller: PersonName("i", "s"), Tenant: "acme", Role: Call}).Check(); err == nil {
		t.Error("a token has a person's name")
	}
	tokens := []Token{{Caller: "p1", Person: "a@x"}, {Caller: "p2", Person: "a@x"}, {Caller: "p3", Person: "b@x"}, {Caller: "p4", Person: "c@x"}, {Caller: "c@x"}}
	for name, want := range map[string]string{"a@x": "", "b@x": "p3", "c@x": "c@x", "p1": "p1", "nobody": "nobody"} {
		if got, err := CallerNamed(tokens, name); got != want || (err != nil) != (want == "") {
			t.Errorf("%s is %q, %v", name, got, err)
		}
	}
}

func TestThePublicURLIsAnOrigin(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]PublicURL{
		"https://MCP.example.com:443/": audience, "http://[::1]:8722": "http://[::1]:8722",
		"mcp.example.com": "", audience + "/mcp": "", "https://u@mcp.example.com": "", "ftp://x": "",
	} {
		if got, err := ParsePublicURL(text); got != want || (err != nil) != (want == "") {
			t.Errorf("%s is %q, %v", text, got, err)
		}
	}
	for host, want := range map[string]string{"localhost:1": "http://localhost:1", "[::1]:1": "http://[::1]:1", "other.test": "", "localhost.other.test": "", "a@localhost": ""} {
		r := httptest.NewRequestWithContext(t.Context(), "GET", "/", nil)
		r.Host = host
		if got := PublicURL("").Of(r); got != want || PublicURL(audience).Of(r) != audience {
			t.Errorf("the Host %s gives %q", host, got)
		}
	}
}

func BenchmarkAccessToken(b *testing.B) {
	f := newFleet(b)
	d := f.open()
	_, code := f.grant(d)
	token := must(d.Grants().Redeem(b.Context(), must(d.Grants().Present(b.Context(), Code, code)))).Access
	b.ReportAllocs()
	for b.Loop() {
		must(d.Grants().Admit(b.Context(), audience, token))
	}
}

func TestAnEndedTokenLeavesItsNameToAPerson(t *testing.T) {
	t.Parallel()
	tokens := []Token{{Caller: "a@x", Revoked: time.Now()}, {Caller: "p1", Person: "a@x"}, {Caller: "b@x", Revoked: time.Now()}}
	for name, want := range map[string]string{"a@x": "p1", "b@x": "b@x", "": ""} {
		if got, err := CallerNamed(tokens, name); got != want || err != nil {
			t.Errorf("%s is %q, %v", name, got, err)
		}
	}
}
