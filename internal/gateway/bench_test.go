package gateway

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// addMany registers servers s0, s1... with that many tools of about 400 bytes each.
func (f *fleet) addMany(servers, each int) *mcptest.Farm {
	farm := mcptest.StartFarm(f.t)
	definitions := make([]string, each)
	for i := range definitions {
		definitions[i] = fmt.Sprintf(`{"name":"tool_%d","description":%q,"inputSchema":{"type":"object"}}`, i, strings.Repeat("Does a thing. ", 24))
	}
	specs := make([]events.Spec, servers)
	for i := range specs {
		name := fmt.Sprint("s", i)
		specs[i] = events.Spec{Name: name, Endpoint: farm.Add(name, mcptest.Options{Tools: definitions}).Endpoint(events.HTTP)}
	}
	must(f.client.Apply(f.t.Context(), specs, client.ApplyOptions{}))(f.t)
	listed := map[string]bool{}
	for change := range f.client.Watch(f.t.Context()) {
		if change.Server.Status().Listed {
			listed[change.Name] = true
		}
		if len(listed) == servers {
			break
		}
	}
	return farm
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)/2].Microseconds())
}

// BenchmarkListTenThousandTools lists by turns from the gateway and from a handler
// that has the same bytes in memory.
func BenchmarkListTenThousandTools(b *testing.B) {
	f := newFleet(b, Options{})
	f.addMany(200, 50)
	const request = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	gateway, memory := f.stranger(mcptest.Legacy, "/mcp"), f.stranger(mcptest.Legacy, "")
	body := must(io.ReadAll(gateway.post(request).lines))(b)
	equal(b, "tools", strings.Count(string(body), "inputSchema"), 10_000)
	plain := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		w.Write(body)
	}))
	defer plain.Close()
	memory.url = plain.URL

	times, into := map[*peer][]time.Duration{}, make([]byte, len(body))
	for b.Loop() {
		for _, p := range []*peer{gateway, memory} {
			began := time.Now()
			must(io.ReadFull(p.post(request).Body, into))(b)
			times[p] = append(times[p], time.Since(began))
		}
	}
	b.ReportMetric(median(times[gateway]), "µs/gateway")
	b.ReportMetric(median(times[memory]), "µs/memory")
	b.ReportMetric(median(times[gateway])/median(times[memory]), "ratio")
}

// BenchmarkChange times a change at one server to its notification at a client.
func BenchmarkChange(b *testing.B) {
	for _, servers := range []int{10, 2000} {
		b.Run(fmt.Sprint(servers, " servers"), func(b *testing.B) {
			f := newFleet(b, Options{})
			farm := f.addMany(servers, 20)
			stream := f.connect(mcptest.Modern, "/mcp").listen()
			var times []time.Duration
			for b.Loop() {
				time.Sleep(2 * catalog.NotifyPause)
				began := time.Now()
				farm.Server(fmt.Sprint("s", len(times)%servers)).SetTools(mcptest.Tool(fmt.Sprint("t", len(times))))
				stream.expect(mcpwire.NotifyToolsChanged)
				times = append(times, time.Since(began))
			}
			b.ReportMetric(median(times), "µs/change")
		})
	}
}

// BenchmarkOutcome times what the gateway does to a result on its way through.
func BenchmarkOutcome(b *testing.B) {
	const prose = `A \"resource\" is read in order, line by line.\n`
	for name, text := range map[string]string{"small": "ok", "10MB plain": strings.Repeat("x", 10<<20), "10MB prose": strings.Repeat(prose, 10<<20/len(prose))} {
		for _, era := range eras {
			b.Run(name+"/"+era.String(), func(b *testing.B) {
				r := &request{method: mcpwire.MethodCallTool, modern: era == mcptest.Modern}
				to := prefixedTarget
				res := client.Result{JSON: []byte(`{"content":[{"type":"text","text":"` + text + `"}]}`)}
				b.ReportAllocs()
				for b.Loop() {
					replyWith(r, to, newServerResult(res), nil)
				}
			})
		}
	}
}
