//go:build bench && unix

package bench_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/mcpwire"
)

var (
	coldStarts  = flag.Int("cold-starts", 5, "`number` of cold starts that the laptop benchmark times")
	ownProjects = flag.Bool("own-projects", false, "open each of the laptop benchmark's clients in a folder of its own")
	laptopIdle  = flag.Duration("laptop-idle", 30*time.Second, "how long the laptop benchmark's clients idle before memory is read")
)

// inUse has the call that every client makes of two of its servers.
var inUse = map[string]string{
	"files":    `{"name":"list_allowed_directories","arguments":{}}`,
	"thinking": `{"name":"sequentialthinking","arguments":{"thought":"x","nextThoughtNeeded":false,"thoughtNumber":1,"totalThoughts":1}}`,
}

// BenchmarkLaptop has four clients of ten real servers each, and two of the ten in use,
// first connected directly and then after `toolberth setup`. It fails unless that leaves a
// quarter of the memory, and a client has its tools within 1 s while no serve is running.
func BenchmarkLaptop(b *testing.B) {
	modules := harness.Modules{Dir: filepath.Join(harness.Root(b), "integration/bench/laptop/node_modules")}
	if _, err := os.Stat(modules.Dir); err != nil {
		b.Fatalf("run this with `task bench`, which installs the servers: %v", err)
	}
	box := harness.New(b)
	files := writeAgentConfigs(box, modules)
	projects := make([]string, len(files))
	for i := range projects {
		name := "project"
		if *ownProjects {
			name += fmt.Sprint(i)
		}
		projects[i] = filepath.Dir(box.Write(name+"/README.md", ""))
	}

	direct := useLaptop(b, box, files, projects)
	box.Must("setup", "--yes")
	first := openAgent(b, box, files[0], projects[0])
	first.close()
	box.AwaitAll(func(all map[string]harness.Status) bool {
		return !slices.ContainsFunc(slices.Collect(maps.Values(all)), func(s harness.Status) bool { return !s.Listed })
	})
	var cold sample
	for range *coldStarts {
		box.Must("service", "stop")
		a := openAgent(b, box, files[0], projects[0])
		cold = append(cold, a.firstList.Seconds())
		a.close()
	}
	box.Must("service", "stop")
	moved := useLaptop(b, box, files, projects)

	if !slices.EqualFunc(direct.tools, moved.tools, maps.Equal) {
		b.Errorf("the clients had the tools\n%v\nand now have\n%v", direct.tools, moved.tools)
	}
	printTable("Four clients of ten servers each, two of the ten in use",
		[]string{"", "Other processes", "Their PSS, MiB", "toolberth processes", "Their PSS, MiB", "All, MiB", "toolberth's idle CPU, % of a core", "First list, s"},
		direct.row("Connected directly", direct.firstLists), moved.row("After `setup`", cold))
	share := moved.total() / direct.total()
	b.ReportMetric(share, "of-the-memory")
	b.ReportMetric(cold.median(), "s/cold-start")
	if share > 0.25 || cold.median() >= 1 {
		b.Errorf("%.2f of the memory and %s s for a cold start, where the targets are 0.25 and under 1", share, cold)
	}
}

// laptopUse is what open clients cost.
type laptopUse struct {
	servers, ours sample // the PSS of each process, in MiB
	idleCPU       float64
	firstLists    sample
	tools         []map[string]string
}

func (u laptopUse) total() float64 { return totalOf(u.servers) + totalOf(u.ours) }

func totalOf(s sample) (total float64) {
	for _, v := range s {
		total += v
	}
	return total
}

func (u laptopUse) row(name string, firstLists sample) []string {
	return []string{
		name, fmt.Sprint(len(u.servers)), figure(totalOf(u.servers)), fmt.Sprint(len(u.ours)), figure(totalOf(u.ours)),
		figure(u.total()), figure(100 * u.idleCPU), firstLists.String(),
	}
}

// useLaptop opens the clients, has each make its calls, and measures them once they have idled.
func useLaptop(b *testing.B, box *harness.Box, files, projects []string) (u laptopUse) {
	var roots []pid
	for i, file := range files {
		a := openAgent(b, box, file, projects[i])
		defer a.close()
		u.firstLists, u.tools = append(u.firstLists, a.firstList.Seconds()), append(u.tools, a.tools())
		for name, s := range a.servers {
			roots = append(roots, pid(s.cmd.Process.Pid))
			if inUse[name] != "" {
				must(s.ask(mcpwire.MethodCallTool, inUse[name]))
			}
		}
	}
	if serve := gjson.Get(box.Must("service", "status", "--json"), "pid"); serve.Exists() {
		roots = append(roots, pid(serve.Int()))
	}

	time.Sleep(*laptopIdle / 2)
	processes, before := withDescendants(roots), map[pid]time.Duration{}
	for _, p := range processes {
		before[p] = p.runTime()
	}
	time.Sleep(*laptopIdle / 2)
	for _, p := range withDescendants(roots) {
		used := p.runTime() - before[p]
		if testing.Verbose() {
			fmt.Printf("%6.1f MiB %8s  %q\n", float64(p.proportional())/mib, used.Round(time.Millisecond), must(os.ReadFile(p.file("cmdline"))))
		}
		if os.SameFile(must(os.Stat(p.file("exe"))), must(os.Stat(harness.Binary(b)))) {
			u.idleCPU += used.Seconds() / (*laptopIdle / 2).Seconds()
			u.ours = append(u.ours, float64(p.proportional())/mib)
		} else {
			u.servers = append(u.servers, float64(p.proportional())/mib)
		}
	}
	return u
}

func withDescendants(roots []pid) []pid {
	all := slices.Clone(roots)
	for i := 0; i < len(all); i++ {
		for _, children := range all[i].ofThreads("children") {
			for child := range strings.FieldsSeq(children) {
				all = append(all, pid(gjson.Parse(child).Int()))
			}
		}
	}
	return all
}

// ofThreads reads a file of each of the process's threads.
func (p pid) ofThreads(name string) (texts []string) {
	for _, path := range must(filepath.Glob(p.file("task/*/" + name))) {
		if text, err := os.ReadFile(path); err == nil { // the thread may have ended
			texts = append(texts, string(text))
		}
	}
	return texts
}

// runTime is [pid.cpu] to the nanosecond, of the threads that the process has now.
func (p pid) runTime() (total time.Duration) {
	for _, stat := range p.ofThreads("schedstat") {
		total += time.Duration(gjson.Parse(strings.Fields(stat)[0]).Int())
	}
	return total
}

// proportional returns the bytes of its memory, with each shared page divided among its users.
func (p pid) proportional() int {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(p.file("smaps_rollup")))), "\nPss:")
	return int(gjson.Parse(strings.Fields(rest)[0]).Int()) << 10
}
