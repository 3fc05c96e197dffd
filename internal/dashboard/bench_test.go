//go:build bench

package dashboard

import (
	"fmt"
	"testing"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// BenchmarkTenThousandServers times what a viewer waits for, from the request to
// the first frame, and the sample that all viewers share.
func BenchmarkTenThousandServers(b *testing.B) {
	s, farm := newSite(b), mcptest.StartFarm(b)
	s.dashboard.step = time.Hour
	specs := make([]events.Spec, 10_000)
	for i := range specs {
		name, tools := fmt.Sprintf("server-%d", i), make([]string, 10)
		for j := range tools {
			tools[j] = mcptest.Tool(fmt.Sprintf("tool_%d_%d", i, j))
		}
		up := farm.Add(name, mcptest.Options{Tools: tools, Stateless: true})
		specs[i] = events.Spec{Name: name, Endpoint: up.Endpoint(events.HTTP), Limits: events.Limits{Poll: events.Duration(time.Hour)}}
	}
	c := s.client("acme")
	must(c.Apply(b.Context(), specs, client.ApplyOptions{}))
	ready := map[string]bool{}
	for change := range c.Watch(b.Context()) {
		if change.Server.Status().State == events.Ready {
			ready[change.Name] = true
		}
		if len(ready) == len(specs) {
			break
		}
	}
	u := s.user(access.Token{Role: access.Admin})
	u.open("view=servers").until("summary.health", `{"ready":10000}`)

	for name, query := range map[string]string{"list": "view=servers", "search": "view=servers&q=tool_9876_5"} {
		b.Run(name, func(b *testing.B) {
			size := 0
			for b.Loop() {
				page := u.open(query)
				page.until("list.names", "server-")
				page.body.Close()
				size = page.heard.Len()
			}
			b.ReportMetric(float64(size), "B/frame")
		})
	}
	b.Run("sample", func(b *testing.B) {
		h := newHub(c)
		h.sampleOnce(b.Context())
		for b.Loop() {
			h.sampleOnce(b.Context())
		}
		if h.partial || len(h.entries) != len(specs) {
			b.Fatalf("the sample has %d servers; partial: %t", len(h.entries), h.partial)
		}
	})
}
