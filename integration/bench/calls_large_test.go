//go:build bench && unix

package bench_test

import (
	"bytes"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

var callRest = flag.Duration("rest", 10*time.Second, "how long after the last large result memory is read again")

// BenchmarkCallsLargeResult measures a result of 10 MB, one call at a time.
func BenchmarkCallsLargeResult(b *testing.B) {
	for _, d := range []dialect{legacyJSON, legacyEvents} {
		b.Run(d.name, func(b *testing.B) { measureLargeResult(b, d) })
	}
}

func measureLargeResult(b *testing.B, d dialect) {
	all := startContenders(b, d)
	times, before, cpuBefore, calls := make([]sample, len(all)), map[pid]int{}, map[pid]time.Duration{}, make([]int, len(all))
	agents, tools := make([][]*agent, len(all)), make([]string, len(all))
	for i, c := range all {
		agents[i], tools[i] = c.connect(b, 1, "big")
	}
	time.Sleep(*callRest) // so that what starting left behind does not pass for the base
	for _, c := range all {
		for _, p := range c.processes {
			if err := p.resetPeak(); err != nil {
				b.Fatal(err)
			}
			before[p], cpuBefore[p] = p.resident(), p.cpu()
		}
	}
	interleave(len(all), func(i int, counts bool) {
		var round sample
		for range 3 {
			took, err := agents[i][0].big(tools[i])
			if err != nil {
				b.Fatalf("%s: %v", all[i].name, err)
			}
			round = append(round, micros(took)/1000)
			calls[i]++
		}
		if counts {
			times[i] = append(times[i], round.median())
		}
	})
	time.Sleep(*callRest)

	rows := [][]string{{"Path", "ms", "× the plain proxy", "CPU a call by process, ms", "Extra memory at the peak, × the payload", "By process", fmt.Sprint("After ", *callRest), "Targets"}}
	targets := map[string]string{"toolberth serve": "2×; 4×", "toolberth, separate processes": "2.2×; 3×"}
	for i, c := range all {
		payloads := func(bytes int) string { return figure(float64(bytes) / float64(len(bigText()))) }
		var base int
		var peaks, cpu []string
		for _, p := range c.processes {
			base += before[p]
			peaks, cpu = append(peaks, payloads(p.peak()-before[p])), append(cpu, figure(milliseconds(p.cpu()-cpuBefore[p])/float64(calls[i])))
		}
		rows = append(rows, []string{
			c.name, times[i].String(), times[i].over(times[0]).String(), strings.Join(cpu, ", "),
			payloads(c.memory(pid.peak) - base), strings.Join(peaks, ", "), payloads(c.memory(pid.resident) - base), targets[c.name],
		})
	}
	printTable("A result of 10 MB, "+d.name, rows...)
}

// BenchmarkCallsToolsList measures tools/list of 200 servers with 50 tools each.
func BenchmarkCallsToolsList(b *testing.B) {
	const servers, each = 200, 50
	serve := startServe(b, startUpstream(b, UpstreamSpec{Servers: servers, Tools: each}).entries())
	agents, _ := serve.connect(b, 1, "echo")
	ours := agents[0]
	var want []byte
	harness.Eventually(b, func() error {
		list, _, err := ours.ask("tools/list", "", "")
		if n := list.Get("tools.#").Int(); err == nil && n != servers*each {
			err = fmt.Errorf("the list has %d tools", n)
		}
		want = bytes.Clone(ours.answer.Bytes())
		return err
	})
	memory, _ := startBaseline(b, "Memory", want)
	plain := newAgent(memory, "", mcptest.Legacy)
	b.Cleanup(plain.close)

	request, times := bytes.Clone(ours.request), make([]sample, 2)
	interleave(2, func(i int, counts bool) {
		a, round := []*agent{plain, ours}[i], sample(nil)
		for range 25 {
			began := time.Now()
			err := a.post(request)
			round = append(round, micros(time.Since(began))/1000)
			if err != nil || !bytes.Equal(a.answer.Bytes(), want) {
				b.Fatalf("%s gave another list (%v): %.300s", a.url, err, a.answer.Bytes())
			}
		}
		if counts {
			times[i] = append(times[i], round.median())
		}
	})
	printTable(fmt.Sprintf("tools/list of %d tools, %.1f MB", servers*each, float64(len(want))/1e6),
		[]string{"Path", "ms", "× from memory"},
		[]string{"the same bytes from memory", times[0].String(), "1"},
		[]string{"toolberth serve", times[1].String(), times[1].over(times[0]).String()})
}
