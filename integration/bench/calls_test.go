//go:build bench && unix

package bench_test

import (
	"cmp"
	"flag"
	"slices"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

var (
	callRounds = flag.Int("rounds", 21, "how many `times` each contender is measured")
	callRound  = flag.Duration("round", 200*time.Millisecond, "how long one round of calls lasts")
)

// interleave measures each of n contenders once a round, starting with another
// each time. The round before the first warms up, and does not count.
func interleave(n int, measure func(i int, counts bool)) {
	for round := range *callRounds + 1 {
		for i := range n {
			measure((i+round)%n, round > 0)
		}
	}
}

// BenchmarkCalls measures small calls, from many callers and from one.
func BenchmarkCalls(b *testing.B) {
	for _, d := range []dialect{legacyJSON, legacyEvents, modernJSON} {
		compareCalls(b, d.name, func(b *testing.B) []*contender { return startContenders(b, d) })
	}
	compareCalls(b, "tls", startOverTLS)
	compareCalls(b, "stdio", startOverStdio)
	compareCalls(b, "replicas", startReplicated)
	compareCalls(b, "sign-in", startSignedIn)
}

// compareCalls measures contenders against the first of them.
func compareCalls(b *testing.B, name string, start func(*testing.B) []*contender) {
	b.Run(name, func(b *testing.B) {
		needProc(b)
		all := start(b)
		b.Run("many", func(b *testing.B) { reportThroughput(b, name, all, measureCalls(b, all, 32)) })
		b.Run("one", func(b *testing.B) { reportLatency(name, all, measureCalls(b, all, 1)) })
	})
}

// target is the least throughput and the longest p50, as multiples of the baseline's. Zero is none.
type target struct{ rate, p50 float64 }

func verdict(target float64, met bool) string {
	switch {
	case target == 0:
		return ""
	case met:
		return figure(target) + ", met"
	}
	return figure(target) + ", missed"
}

// callFigures has a value for each round. Times are in microseconds.
type callFigures struct{ rate, p50, p99, cpu sample }

func measureCalls(b *testing.B, all []*contender, callers int) []callFigures {
	figures, agents, tools := make([]callFigures, len(all)), make([][]*agent, len(all)), make([]string, len(all))
	for i, c := range all {
		agents[i], tools[i] = c.connect(b, callers, cmp.Or(c.tool, "echo"))
	}
	interleave(len(all), func(i int, counts bool) {
		cpu, began := all[i].cpu(), time.Now()
		times, err := callUntil(began.Add(*callRound), agents[i], tools[i])
		took := time.Since(began)
		if err != nil {
			b.Fatalf("%s: %v", all[i].name, err)
		}
		if f, calls := &figures[i], float64(len(times)); counts {
			f.rate, f.cpu = append(f.rate, calls/took.Seconds()), append(f.cpu, micros(all[i].cpu()-cpu)/calls)
			f.p50, f.p99 = append(f.p50, times.median()), append(f.p99, times.quantile(0.99))
		}
	})
	return figures
}

// callUntil has each agent make one call after another, and returns the time of each.
func callUntil(end time.Time, agents []*agent, tool string) (sample, error) {
	var callers errgroup.Group
	times := make([]sample, len(agents))
	for i, a := range agents {
		callers.Go(func() error {
			for sender := strconv.Itoa(i); len(times[i]) == 0 || time.Now().Before(end); {
				took, err := a.echo(tool, sender)
				if err != nil {
					return err
				}
				times[i] = append(times[i], micros(took))
			}
			return nil
		})
	}
	err := callers.Wait()
	return slices.Concat(times...), err
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

func reportThroughput(b *testing.B, name string, all []*contender, figures []callFigures) {
	rows := [][]string{{"Path", "Calls a second", "× the " + all[0].name, "Target", "p99, µs", "Its CPU a call, µs"}}
	var bars []bar
	for i, f := range figures {
		ratio, least := f.rate.over(figures[0].rate), all[i].target.rate
		rows = append(rows, []string{
			all[i].name, f.rate.String(), ratio.String(), verdict(least, ratio.median() >= least), figure(f.p99.median()), figure(f.cpu.median()),
		})
		bars = append(bars, bar{all[i].name, f.rate, all[i].ours()})
	}
	printTable("32 callers, "+name, rows...)
	if name == legacyJSON.name {
		slices.SortFunc(bars, func(a, b bar) int { return int(b.values.median() - a.values.median()) })
		writeChart(b, "performance-calls", "Calls a second, 32 callers", bars...)
	}
}

func reportLatency(name string, all []*contender, figures []callFigures) {
	rows := [][]string{{"Path", "p50, µs", "× the " + all[0].name, "Target", "p99, µs", "Its CPU a call, µs"}}
	for i, f := range figures {
		ratio, most := f.p50.over(figures[0].p50), all[i].target.p50
		rows = append(rows, []string{
			all[i].name, f.p50.String(), ratio.String(), verdict(most, ratio.median() <= most), figure(f.p99.median()), figure(f.cpu.median()),
		})
	}
	printTable("One caller, "+name, rows...)
}
