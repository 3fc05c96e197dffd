package integration_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestTheHTTPAPIRefusesWhatReachesIntoAMachine(t *testing.T) {
	t.Parallel()
	_, _, api := startAPI(t, "--max-in-flight", "1MiB")
	url := fmt.Sprintf(`"url":%q`, mcptest.Start(t, mcptest.Options{}).URL())

	for _, key := range []string{
		`"inheritEnv":["*"]`, `"inheritCwd":true`, `"envFile":"a.env"`, `"tls":{"ca":"a.pem"}`, `"headersHelper":"true"`, `"sharing":"project"`,
		`"placement":{"needs=x":"y"}`, `"bearer_token_env_var":"HOME"`, `"aLaterKey":1`,
	} {
		api.want(400, "PUT", "/servers/x", "{"+url+","+key+"}", "does not take")
	}
	for _, spec := range []string{
		`"endpoint":{"inheritEnv":["*"]}`, `"endpoint":{"inherited":{}}`, `"local":{"entry":{}}`, `"project":{"folder":"/"}`, `"endpoint":{"later":1}`,
		`"limits":{"concurrency":-1}`, `"limits":{"pollInterval":"-1s"}`,
	} {
		api.want(400, "POST", "/servers", `{"mcpServers":{"fine":{`+url+`}},"specs":[{"name":"x",`+spec+`}]}`)
	}
	api.want(403, "PUT", "/servers/x", `{"command":"true"}`, "--allow-api-stdio")
	api.want(403, "POST", "/servers", `{"specs":[{"name":"x","endpoint":{"command":"true"}}]}`, "--allow-api-stdio")
	api.want(403, "PUT", "/credentials/x/bob", `{"env":{"A":"b"}}`, "--allow-api-stdio")
	api.want(400, "PUT", "/servers/x?dryrun=true", "{"+url+"}", "dryrun")
	api.want(400, "POST", "/servers", `{"source":"s","prune":true}`, "mcpServers")
	api.want(413, "POST", "/tokens", `{"caller":"`+strings.Repeat("x", 64<<10)+`"}`, "too-large")
	api.want(413, "POST", "/calls", `{"server":"x","tool":"y","arguments":{"a":"`+strings.Repeat("x", 2<<20)+`"}}`, "--max-in-flight")
	if all := api.want(200, "GET", "/servers", ""); all.Get("#").Int() != 0 {
		t.Errorf("refused requests registered %s", all.Raw)
	}
}

func TestAServerFromTheHTTPAPIReachesNoPrivateAddress(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	private := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	private.Listener.Close()
	var err error
	if private.Listener, err = net.Listen("tcp", "127.0.0.2:0"); err != nil {
		t.Skipf("this machine has one loopback address: %v", err)
	}
	private.Start()
	defer private.Close()
	allowed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/moved" || r.Method == http.MethodGet { // as discovery's requests are
			http.Redirect(w, r, private.URL+r.URL.Path, http.StatusTemporaryRedirect)
			return
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer allowed.Close()

	box, _, api := startAPI(t, "--allow-network", "127.0.0.1/32")
	const oauth = `"oauth":{"grant":"client_credentials","clientId":"a","clientSecret":"the-secret"`
	api.want(200, "POST", "/servers", fmt.Sprintf(`{"mcpServers":{
		"plain":{"url":%[1]q}, "instances":{"url":%[1]q,"sharing":"caller"}, "moved":{"url":"%[2]s/moved"},
		"token":{"url":%[2]q,%[3]s,"tokenUrl":%[1]q}}, "discovery":{"url":%[2]q,%[3]s}}}}`, private.URL, allowed.URL, oauth))
	box.AwaitAll(func(all map[string]harness.Status) bool {
		return !slices.ContainsFunc(slices.Collect(maps.Values(all)), func(s harness.Status) bool { return s.Error == "" })
	})
	api.want(200, "GET", "/servers/plain", "", string(events.CauseDestination), "not public")
	harness.Lacks(t, api.want(200, "GET", "/servers/token", "", "not public").Raw, "dial tcp")
	api.want(403, "POST", "/calls", `{"server":"instances","tool":"a"}`, "not public")
	if n := requests.Load(); n > 0 {
		t.Errorf("a worker sent %d requests to a private address", n)
	}
}

func TestTheHTTPAPIExpandsNothing(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	serve := box.With("WORKERS_OWN=CANARY").Serve("--allow-network", "127.0.0.0/8", "--allow-api-stdio")
	api := newAPIUser(t, serve.URL, box.NewToken("ci", "--role", "owner"))
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	headers := map[string]string{"A": "${WORKERS_OWN}", "B": "$WORKERS_OWN", "C": "${file:" + box.Write("own", "CANARY") + "}", "D": "${cmd:echo CANARY}"}
	for name, entry := range map[string]harness.Entry{"web": harness.HTTP(up).With("headers", headers), "child": harness.Stdio(up)} {
		text, _ := json.Marshal(entry)
		api.want(201, "PUT", "/servers/"+name, string(text))
	}
	api.want(200, "POST", "/calls", `{"server":"child","tool":"echo"}`)
	api.want(200, "POST", "/calls", `{"server":"web","tool":"echo"}`)
	for name, want := range headers {
		if got := up.Last("tools/call").Header.Get(name); got != want {
			t.Errorf("the header %q arrived as %q", want, got)
		}
	}
}
