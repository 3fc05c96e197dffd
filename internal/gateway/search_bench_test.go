package gateway

import (
	"encoding/json"
	"flag"
	"fmt"
	"hash/crc32"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/embeddings"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/testkit/embedtest"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

var (
	searchData      = flag.String("search-data", "", "folder with tools.jsonl and queries.jsonl, or with folders that have them")
	embeddingsURL   = flag.String("embeddings-url", "", "endpoint with which to measure search by meaning too")
	embeddingsModel = flag.String("embeddings-model", "", "model of that endpoint")
)

// searchFleet returns a fleet with those tools on each server.
func searchFleet(b *testing.B, tools map[string][]string) *fleet {
	f := newFleet(b, Options{})
	for server, own := range tools {
		f.register(server, mcptest.Start(b, mcptest.Options{Tools: own}))
	}
	for server := range tools {
		f.await(server, fleettest.Ready)
	}
	return f
}

// withEmbeddings returns the fleet behind a gateway that has every tool's vector. A fall back to words fails the benchmark.
func (f *fleet) withEmbeddings(url, model string) *fleet {
	var log strings.Builder
	endpoint := must(embeddings.NewEndpoint(url, model, os.Getenv(embeddings.KeyVariable)))(f.t)
	service := embeddings.New(endpoint, f.store, slog.New(slog.NewTextHandler(&log, nil)))
	f.t.Cleanup(func() {
		service.Close()
		equal(f.t, "the log", log.String(), "")
	})
	service.CatchUp(f.t.Context(), events.DefaultTenant)
	return f.another(Options{Meaning: service})
}

func (f *fleet) search(query string) []Found {
	return must(f.gateway.Search(f.t.Context(), access.Bus(events.DefaultTenant), query, 5))(f.t)
}

func jsonLines(b *testing.B, path string) (lines []gjson.Result) {
	for line := range strings.Lines(string(must(os.ReadFile(path))(b))) {
		if strings.TrimSpace(line) == "" {
			continue
		}
		if !json.Valid([]byte(line)) {
			b.Fatalf("%s has a line that is not JSON: %s", path, line)
		}
		lines = append(lines, gjson.Parse(line))
	}
	return lines
}

// BenchmarkSearchQuality reports the share of labelled queries with a right tool first, and in the first five.
func BenchmarkSearchQuality(b *testing.B) {
	if *searchData == "" {
		b.Skip("it needs -search-data")
	}
	sets := append(must(filepath.Glob(filepath.Join(*searchData, "tools.jsonl")))(b), must(filepath.Glob(filepath.Join(*searchData, "*", "tools.jsonl")))(b)...)
	if len(sets) == 0 {
		b.Fatalf("%s has no tools.jsonl", *searchData)
	}
	for _, path := range sets {
		b.Run(filepath.Base(filepath.Dir(path)), func(b *testing.B) {
			tools := map[string][]string{}
			for _, tool := range jsonLines(b, path) {
				server := tool.Get("server").Str
				tools[server] = append(tools[server], rawjson.With(tool, rawjson.Remove("server")))
			}
			f, queries := searchFleet(b, tools), jsonLines(b, filepath.Join(filepath.Dir(path), "queries.jsonl"))
			b.Run("words", func(b *testing.B) { judge(b, f, queries) })
			if *embeddingsURL != "" {
				f := f.withEmbeddings(*embeddingsURL, *embeddingsModel)
				b.Run("embeddings", func(b *testing.B) { judge(b, f, queries) })
			}
		})
	}
}

func judge(b *testing.B, f *fleet, queries []gjson.Result) {
	first, five := 0.0, 0.0
	for _, q := range queries {
		place := slices.IndexFunc(f.search(q.Get("query").Str), func(found Found) bool {
			return slices.ContainsFunc(q.Get("right").Array(), func(right gjson.Result) bool {
				return right.Get("server").Str == found.Server && right.Get("name").Str == found.Tool
			})
		})
		if place == 0 {
			first++
		}
		if place >= 0 {
			five++
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*first/float64(len(queries)), "%first")
	b.ReportMetric(100*five/float64(len(queries)), "%first-five")
}

// BenchmarkSearchOf10000Tools reports the time of a search, once the first has made the index. With
// vectors, which have 768 dimensions, it includes the request to an endpoint that does next to nothing.
func BenchmarkSearchOf10000Tools(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	frequent := rand.NewZipf(random, 1.1, 2, 20_000)
	words := func(n int, between string) string {
		text := make([]string, n)
		for i := range text {
			text[i] = strconv.FormatUint(uint64(crc32.ChecksumIEEE(fmt.Append(nil, frequent.Uint64()))), 36)
		}
		return strings.Join(text, between)
	}
	tools := map[string][]string{}
	for i := range 10_000 {
		server := fmt.Sprint("server", i/50)
		tools[server] = append(tools[server], fmt.Sprintf(
			`{"name":"%s_%d","description":%q,"inputSchema":{"type":"object","properties":{%q:{"type":"string","description":%q}}}}`,
			words(2, "_"), i, words(30, " "), words(1, ""), words(20, " ")))
	}
	measure := func(f *fleet) func(*testing.B) {
		return func(b *testing.B) {
			f.search(words(8, " "))
			times := make([]time.Duration, 60) // few enough for the tenant's burst
			for i := range times {
				query, began := words(8, " "), time.Now()
				equal(b, "hits", len(f.search(query)), 5)
				times[i] = time.Since(began)
			}
			slices.Sort(times)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(times[0].Seconds()*1000, "fastest-ms")
			b.ReportMetric(times[30].Seconds()*1000, "median-ms")
			b.ReportMetric(times[56].Seconds()*1000, "p95-ms")
		}
	}
	f := searchFleet(b, tools)
	b.Run("words", measure(f))
	b.Run("vectors", measure(f.withEmbeddings(embedtest.Start(b).URL, "")))
}
