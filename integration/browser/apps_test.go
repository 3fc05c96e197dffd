//go:build browser && signin

package browser_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/audit"
)

// startHost serves the page of a host, its modules, and the gateway's /mcp with a token.
func startHost(t *testing.T, modules harness.Modules, gateway, token string) string {
	target, err := url.Parse(gateway)
	if err != nil {
		t.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/modules/", http.StripPrefix("/modules", http.FileServer(http.Dir(modules.Dir))))
	mux.Handle("/mcp", &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Header.Del("Origin")
		r.Out.Header.Set("Authorization", "Bearer "+token)
	}})
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self' 'unsafe-inline' 'unsafe-eval' data:") // the apps inherit it
		http.ServeFile(w, r, "testdata/host.html")
	})
	host := httptest.NewServer(mux)
	t.Cleanup(host.Close)
	return host.URL
}

// The two examples have the same name for their tool, and the same URI for their page.
func TestTwoMergedAppsEachLoadTheirOwnPageAndCallTheirOwnTool(t *testing.T) {
	harness.RequireOnlyLoopback(t)
	modules, box := harness.NPM(t, "integration/browser"), harness.New(t)
	example := func(name string) harness.Entry {
		return harness.Entry{"command": modules.Bin("mcp-server-basic-" + name), "args": []string{"--stdio"}}
	}
	serve := box.Serve("--config", box.Config("mcp.json", harness.Servers{"preact": example("preact"), "vanillajs": example("vanillajs")}))
	box.AwaitReady("preact", "vanillajs")
	p := open(t, startHost(t, modules, serve.URL, box.Token()))

	var want []string
	for _, server := range []string{"vanillajs", "preact"} {
		id := server + "__get-time"
		p.shows("#"+id+"[data-ready]", "Loading")
		file, err := os.ReadFile(filepath.Join(modules.Dir, "@modelcontextprotocol", "server-basic-"+server, "dist", "mcp-app.html"))
		if err != nil {
			t.Fatal(err)
		}
		if !strings.HasSuffix(p.eval(fmt.Sprintf("document.getElementById(%q).page", id)), strings.TrimPrefix(string(file), "<!DOCTYPE html>")) {
			t.Errorf("%s has not its own server's page", id)
		}
		p.eval(fmt.Sprintf("document.getElementById('%s-frame').contentWindow.postMessage('press', '*')", id))
		p.await(fmt.Sprintf(`/^CSS1Compat \d{4}-\d\d-\d\dT/.test(document.getElementById(%q).textContent)`, id))
		want = append(want, server+" get-time")
		harness.Eventually(t, func() error {
			if got := auditedCalls(t, box); !slices.Equal(got, want) {
				return fmt.Errorf("the calls were %q, want %q", got, want)
			}
			return nil
		})
	}
}

func auditedCalls(t *testing.T, box *harness.Box) (calls []string) {
	for line := range strings.Lines(box.Must("audit", "--no-follow", "--json")) {
		var r audit.Record
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			t.Fatal(err)
		}
		if r.Act == "tools/call" {
			calls = append(calls, r.Server+" "+r.Name)
		}
	}
	return calls
}
