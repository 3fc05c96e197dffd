//go:build bench && unix

package bench_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// LargeCatalog is a server whose tools/list is 29 MB, in one page.
func (BaselineService) LargeCatalog(_ int, address *string) error {
	tools := make([]string, 1000)
	for i := range tools {
		tools[i] = fmt.Sprintf(`{"name":"t%d","description":"%s","inputSchema":{"type":"object"}}`, i, strings.Repeat("word ", 5790))
	}
	list := []byte(strings.Join(tools, ","))
	s := mcptest.New(mcptest.Options{Tools: mcptest.Tools("echo")})
	return serveLoopback(address, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		if gjson.GetBytes(request, "method").Str != "tools/list" {
			r.Body = io.NopCloser(bytes.NewReader(request))
			s.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"tools":[`, gjson.GetBytes(request, "id").Raw)
		_, _ = w.Write(list)
		fmt.Fprint(w, `]}}`)
	}))
}

// BenchmarkMemoryOfLargeCatalogs measures the peak of resident memory while one tenant's
// servers all offer 29 MB of tools, with the bound of [BenchmarkMemoryUnderLoad].
func BenchmarkMemoryOfLargeCatalogs(b *testing.B) {
	server, _ := startBaseline(b, "LargeCatalog", 0)
	rows := [][]string{{"Servers", "Listed", "Refused", "Peak, MiB"}}
	for _, count := range []int{12, 120} {
		servers := harness.Servers{}
		for i := range count {
			servers[fmt.Sprint("s", i)] = map[string]any{"type": "http", "url": server}
		}
		box := harness.New(b)
		serve := box.Serve("--config", box.Config("mcp.json", servers))
		var listed, refused int
		for deadline := time.Now().Add(loadTime); listed == 0 || listed+refused < count; time.Sleep(250 * time.Millisecond) {
			if time.Now().After(deadline) {
				b.Fatalf("of %d servers, %d were listed and %d refused", count, listed, refused)
			}
			listed, refused = 0, 0
			for _, s := range box.Status() {
				if s.Ready() {
					listed++
				} else if strings.Contains(s.Error, "--max-") {
					refused++
				}
			}
		}
		// The gateway then holds the catalogs too.
		c := &contender{url: serve.URL + "/mcp", token: box.Token()}
		c.connect(b, 1, "t0")
		peak := pid(serve.PID()).peak()
		if peak > budget.Default+300*mib {
			b.Errorf("%d large catalogs took serve to %d MiB", count, peak/mib)
		}
		rows = append(rows, []string{fmt.Sprint(count), fmt.Sprint(listed), fmt.Sprint(refused), fmt.Sprint(peak / mib)})
		serve.Stop()
	}
	printTable("Memory with large catalogs", rows...)
}
