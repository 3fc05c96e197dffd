//go:build bench && unix

package bench_test

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/integration/cluster"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// startOverTLS compares a proxy and serve that both reach the server by HTTP/2 over TLS.
func startOverTLS(b *testing.B) []*contender {
	ca := filepath.Join(b.TempDir(), "ca.pem")
	server, _ := startBaseline(b, "ToolsOverTLS", ca)
	b.Setenv("SSL_CERT_FILE", ca) // for the proxy
	serve := startServe(b, harness.Servers{"up": {"type": "http", "url": server, "tls": map[string]string{"ca": ca}}})
	serve.name, serve.target = "toolberth serve", target{rate: 0.92, p50: 1.10}
	return []*contender{startProxy(b, server), serve}
}

// ToolsOverTLS is [BaselineService.Tools] for HTTP/2 alone. It saves its certificate in a file.
func (BaselineService) ToolsOverTLS(ca string, address *string) error {
	tools := toolsHandler(mcptest.Options{})
	s := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor != 2 {
			w.WriteHeader(http.StatusHTTPVersionNotSupported)
			return
		}
		tools.ServeHTTP(w, r)
	}))
	s.EnableHTTP2 = true
	s.StartTLS()
	*address = s.URL + "/mcp"
	return os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}), 0o600)
}

// startReplicated compares one proxy with two serve processes, each of which has half of the callers.
func startReplicated(b *testing.B) []*contender {
	server, _ := startBaseline(b, "Tools", mcptest.Options{})
	box := harness.New(b).OnNATS(cluster.Start(b, 1).URL())
	first, second := box.Serve(), box.Serve()
	box.Must("apply", box.Config("mcp.json", harness.Servers{"up": {"type": "http", "url": server, "replicas": "all"}}))
	harness.Eventually(b, func() error {
		var all []struct{ Replicas client.Replicas }
		box.JSON(&all, "status")
		if len(all) != 1 || all[0].Replicas.Ready != 2 {
			return fmt.Errorf("the status is %+v, want 2 replicas", all)
		}
		return nil
	})
	return []*contender{startProxy(b, server), {
		name: "toolberth, two serve processes", url: first.URL + "/mcp", secondURL: second.URL + "/mcp", token: box.NewToken("bench"),
		processes: []pid{pid(first.PID()), pid(second.PID()), childCalled(b, "nats-server")}, target: target{rate: 0.88},
	}}
}

// startSignedIn compares two callers of one serve.
func startSignedIn(b *testing.B) []*contender {
	server, _ := startBaseline(b, "Tools", mcptest.Options{})
	withToken := startServe(b, harness.Servers{"up": {"type": "http", "url": server}})
	withToken.name, withToken.token = "caller with a token", withToken.box.NewToken("bench")
	signedIn := *withToken
	signedIn.name, signedIn.target = "caller signed in by OAuth", target{rate: 0.97}
	signedIn.token = signIn(b, strings.TrimSuffix(withToken.url, "/mcp"), withToken.token)
	return []*contender{withToken, &signedIn}
}

// signIn returns the access token of a client that a person has let in by pasting a token.
func signIn(b *testing.B, at, pasted string) string {
	const verifier = "a-verifier-that-is-as-long-as-the-standard-asks"
	browser := &http.Client{Jar: must(cookiejar.New(nil)), CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	// find returns the first group of a pattern in an answer's Location or body.
	find := func(pattern string, resp *http.Response) string {
		defer resp.Body.Close()
		answer := resp.Header.Get("Location") + "\n" + string(must(io.ReadAll(resp.Body)))
		found := regexp.MustCompile(pattern).FindStringSubmatch(answer)
		if found == nil {
			b.Fatalf("%s answered %s: %.500s", resp.Request.URL.Path, resp.Status, answer)
		}
		return found[1]
	}
	id := find(`"client_id":"([^"]+)"`, must(browser.Post(at+"/oauth/register", "application/json", //nolint:bodyclose // find does
		strings.NewReader(`{"client_name":"bench","redirect_uris":["http://127.0.0.1/cb"]}`))))
	challenge := sha256.Sum256([]byte(verifier))
	request := find(`name="request" value="([^"]+)"`, must(browser.Get(at+"/oauth/authorize?"+url.Values{ //nolint:bodyclose // find does
		"response_type": {"code"}, "client_id": {id}, "code_challenge_method": {"S256"}, "code_challenge": {base64.RawURLEncoding.EncodeToString(challenge[:])},
	}.Encode())))
	code := find(`[?&]code=(\w+)`, must(browser.PostForm(at+"/oauth/authorize", url.Values{"request": {request}, "token": {pasted}}))) //nolint:bodyclose // find does
	return find(`"access_token":"([^"]+)"`, must(browser.PostForm(at+"/oauth/token", url.Values{                                       //nolint:bodyclose // find does
		"grant_type": {"authorization_code"}, "client_id": {id}, "code": {code}, "code_verifier": {verifier},
	})))
}
