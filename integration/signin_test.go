package integration_test

import (
	"crypto/sha256"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// signedIn is an OAuth client that a person has let in by pasting a token.
type signedIn struct {
	visitor
	client, refreshToken string
}

const signInVerifier = "a-verifier-that-is-as-long-as-the-standard-asks"

var consentField = regexp.MustCompile(`name="request" value="([^"]+)"`)

// answerTo returns where an answer redirects to, and its body.
func answerTo(t *testing.T, c *http.Client, req *http.Request) string {
	t.Helper()
	resp, err := c.Do(req)
	noError(t, err)
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return resp.Header.Get("Location") + string(body)
}

func posting(address, contentType, body string) *http.Request {
	req := sure(http.NewRequest(http.MethodPost, address, strings.NewReader(body)))
	req.Header.Set("Content-Type", contentType)
	return req
}

func postingForm(address string, form url.Values) *http.Request {
	return posting(address, "application/x-www-form-urlencoded", form.Encode())
}

// signIn returns a client with no token if the consent page refuses the pasted one.
func signIn(t *testing.T, at, pasted string) signedIn {
	t.Helper()
	jar, _ := cookiejar.New(nil)
	browser := &http.Client{Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	registered := answerTo(t, browser, posting(at+"/oauth/register", "application/json", `{"client_name":"Editor","redirect_uris":["http://127.0.0.1/cb"]}`))
	s := signedIn{visitor: visitor{t: t, url: at}, client: gjson.Get(registered, "client_id").Str}
	challenge := sha256.Sum256([]byte(signInVerifier))
	page := answerTo(t, browser, sure(http.NewRequest(http.MethodGet, at+"/oauth/authorize?"+url.Values{
		"response_type": {"code"}, "client_id": {s.client}, "code_challenge_method": {"S256"}, "code_challenge": {base64.RawURLEncoding.EncodeToString(challenge[:])},
	}.Encode(), nil)))
	field := consentField.FindStringSubmatch(page)
	if field == nil {
		t.Fatalf("no consent page: %s", page)
	}
	back, err := url.Parse(answerTo(t, browser, postingForm(at+"/oauth/authorize", url.Values{"request": {field[1]}, "token": {pasted}})))
	if err != nil {
		return s
	}
	return s.redeem(url.Values{"grant_type": {"authorization_code"}, "code": {back.Query().Get("code")}, "code_verifier": {signInVerifier}})
}

func (s signedIn) redeem(form url.Values) signedIn {
	s.t.Helper()
	form.Set("client_id", s.client)
	answer := answerTo(s.t, http.DefaultClient, postingForm(s.url+"/oauth/token", form))
	s.token, s.refreshToken = gjson.Get(answer, "access_token").Str, gjson.Get(answer, "refresh_token").Str
	return s
}

func (s signedIn) refresh() signedIn {
	return s.redeem(url.Values{"grant_type": {"refresh_token"}, "refresh_token": {s.refreshToken}})
}

func (v visitor) awaitRefusal() {
	v.t.Helper()
	harness.Eventually(v.t, func() error {
		if status, _ := v.try(visit{method: http.MethodGet, path: "/ui/api/me"}); status != http.StatusUnauthorized {
			return io.ErrNoProgress
		}
		return nil
	})
}

func TestASessionOutlivesAnAccessTokenAndEndsWithItsGrant(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	box.Serve("--config", box.Config("mcp.json", harness.Servers{"up": harness.HTTP(mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")}))}))
	alice := signIn(t, box.Balancer(2).URL, box.NewToken("alice"))
	alice.awaitTools("up__echo")
	alice.visitor = alice.inSession()
	stream := alice.open(visit{method: http.MethodGet, path: "/mcp"})
	defer stream.Body.Close()

	alice = alice.refresh()
	harness.Contains(t, alice.call("up__echo", `{"n":"ran"}`), `"n":"ran"`)
	listed := gjson.Get(box.Must("token", "list", "--json"), `#(grant.client=="Editor")`)
	box.Must("token", "revoke", listed.Get("id").Str)
	if _, err := io.ReadAll(stream.Body); err != nil || stream.StatusCode != http.StatusOK {
		t.Errorf("the stream (%d) did not end with the grant: %v", stream.StatusCode, err)
	}
	alice.awaitRefusal()
}

func TestARestoreRevivesNoGrant(t *testing.T) {
	t.Parallel()
	box, file := harness.New(t), filepath.Join(t.TempDir(), "backup")
	at := box.Serve().URL
	token := box.NewToken("alice")
	kept, ended := signIn(t, at, token), signIn(t, at, token)
	box.Must("backup", file)
	answerTo(t, http.DefaultClient, postingForm(at+"/oauth/revoke", url.Values{"token": {ended.token}}))
	kept = kept.refresh()
	later := signIn(t, at, box.NewToken("bob"))

	box.Must("restore", file)
	later.awaitRefusal()
	if ended.refresh().token != "" || kept.refresh().token == "" {
		t.Error("a restore must leave each sign-in as it is")
	}

	// A store that has never had them gets the token, and neither of its grants.
	_, key := box.Fleet()
	fresh := harness.New(t).With("TOOLBERTH_KEY=" + key)
	fresh.Serve()
	fresh.Must("restore", file)
	list := fresh.Must("token", "list")
	harness.Contains(t, list, "alice")
	harness.Lacks(t, list, "Editor")
}

func TestASignInOutlastsTheFleetKey(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	serve := box.Serve("--config", box.Config("mcp.json", harness.Servers{"up": harness.HTTP(mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")}))}))
	alice := signIn(t, serve.URL, box.NewToken("alice"))
	alice.awaitTools("up__echo")
	box.Must("key", "rotate", "--yes")
	harness.Contains(t, alice.call("up__echo", `{"n":"old"}`), `"n":"old"`)
	harness.Contains(t, alice.refresh().call("up__echo", `{"n":"new"}`), `"n":"new"`)
}

func TestSignInFlags(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	box.Expect(2, harness.Args("serve --public-url https://mcp.example.com/mcp"), "write https://mcp.example.com")
	box.Expect(1, harness.Args("serve --listen 127.0.0.1:0 --sign-in", box.Write("bad.yaml", "issuer: https://idp.test\nclient: c\n")), "bad.yaml: line 2: client is not a key")

	// No provider answers at this issuer, and only --public-url allows the host name.
	down := mcptest.Start(t, mcptest.Options{}).URL()
	serve := box.Serve("--public-url", "https://MCP.example.com/", "--sign-in", box.Write("good.yaml", "issuer: "+down+"\nclientId: c\naccess: [{match: {sub: '*'}}]"))
	serve.AwaitLog("nobody can sign in until the identity provider answers")
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, serve.URL+"/.well-known/oauth-protected-resource/mcp", nil)
	req.Host, req.Header = "mcp.example.com", http.Header{"Origin": {"https://mcp.example.com"}}
	harness.Contains(t, answerTo(t, http.DefaultClient, req), `"resource":"https://mcp.example.com/mcp"`)
}
