package integration_test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// readmeBlocks returns the README's code blocks of one language.
func readmeBlocks(t *testing.T, language string) (blocks []string) {
	t.Helper()
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)\n```").FindAllStringSubmatch(projectFile(t, "README.md"), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

func projectFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(harness.Root(t), path))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

var freePorts = []string{"--listen", "127.0.0.1:0", "--nats-listen", "127.0.0.1:0"}

func TestTheReadmesTwoCommands(t *testing.T) {
	t.Parallel()
	run, test, _ := strings.Cut(readmeBlocks(t, "sh")[0], "\n")
	if test != "go test ./..." { // which is what runs this
		t.Errorf("the test command is %q", test)
	}
	words := strings.Fields(run)
	cmd := exec.CommandContext(t.Context(), words[0], slices.Concat(words[1:], freePorts, []string{"--exit"})...)
	cmd.Dir = harness.Root(t)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", run, err, out)
	}
	harness.Contains(t, string(out), "evicted", "reconnect job", "has recovered")
}

func TestTheReadmesWalkThrough(t *testing.T) {
	t.Parallel()
	// A scripted server stands in for the one that npx would download.
	memory := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("read_graph")}).Endpoint(events.Stdio)
	script := "#!/bin/sh\nexec env"
	for name, value := range memory.Env {
		script += " '" + name + "=" + value + "'"
	}
	box := harness.New(t)
	npx := box.Write("npx", script+" '"+strings.Join(append([]string{memory.Command}, memory.Args...), "' '")+"'\n")
	if err := os.Chmod(npx, 0o700); err != nil {
		t.Fatal(err)
	}
	box = box.With("PATH=" + box.Home + string(os.PathListSeparator) + os.Getenv("PATH"))
	box.Write("mcp.json", readmeBlocks(t, "json")[0])

	ran := 0
	for lines := bufio.NewScanner(strings.NewReader(strings.Join(readmeBlocks(t, "sh")[1:], "\n"))); lines.Scan(); ran++ {
		switch args := strings.Fields(strings.TrimPrefix(lines.Text(), "toolberth ")); args[0] {
		case "serve":
			box.Start(append(args, freePorts...)...).AwaitReady()
		case "worker":
			box.Start(args...).AwaitReady()
		default:
			box.Must(args...)
		}
	}
	var workers []events.Worker
	if box.JSON(&workers, "workers"); ran < 5 || len(workers) != 2 {
		t.Fatalf("%d commands ran, and left %d workers", ran, len(workers))
	}
}

func TestEveryPageIsListedAndEveryLinkLeadsSomewhere(t *testing.T) {
	t.Parallel()
	pages, _ := filepath.Glob(filepath.Join(harness.Root(t), "docs", "*.md"))
	links := regexp.MustCompile(`\]\(([^):#]*)(#[^)]*)?\)`)
	code := regexp.MustCompile("(?s)```.*?```")
	headings := regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation := regexp.MustCompile(`[^a-z0-9_ -]`)
	for _, page := range append(pages, "README.md") {
		if page != "README.md" {
			page = "docs/" + filepath.Base(page)
			harness.Contains(t, projectFile(t, "README.md"), "("+page+")")
		}
		for _, link := range links.FindAllStringSubmatch(code.ReplaceAllString(projectFile(t, page), ""), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(filepath.Join(harness.Root(t), target)); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if link[2] != "" && !slices.ContainsFunc(headings.FindAllStringSubmatch(projectFile(t, target), -1), func(h []string) bool {
				return "#"+strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == link[2]
			}) {
				t.Errorf("%s: %s has no heading %s", page, target, link[2])
			}
		}
	}
}
