package integration_test

import (
	"slices"
	"testing"
	"time"
)

// BenchmarkGatewayBesideBrokenServers lists and calls through two serves by turns,
// of which one also has three broken servers, and reports the medians.
func BenchmarkGatewayBesideBrokenServers(b *testing.B) {
	_, alone := besideBrokenServers(b, false)
	_, beside := besideBrokenServers(b, true)
	samples := map[string][]time.Duration{}
	timed := func(name string, do func() error) {
		began := time.Now()
		if err := do(); err != nil {
			b.Fatal(err)
		}
		samples[name] = append(samples[name], time.Since(began))
	}
	clients, order := map[string]*sdkClient{"alone": alone, "beside": beside}, []string{"alone", "beside"}
	for b.Loop() {
		slices.Reverse(order) // so that neither always goes first
		for _, name := range order {
			c := clients[name]
			timed("list-"+name, func() error { return c.awaitTool(b.Context(), "good__echo") })
			timed("call-"+name, func() error { return c.echo(b.Context(), "good__echo", "1") })
		}
	}
	for name, times := range samples {
		slices.Sort(times)
		b.ReportMetric(float64(times[len(times)/2].Microseconds()), "µs/"+name)
	}
}
