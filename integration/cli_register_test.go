package integration_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestApplyPrunesOnlyItsOwnFilesServersAndDryRunChangesNothing(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t), mcptest.Start(t, mcptest.Options{})
	entry := harness.HTTP(up)
	box.Serve()
	box.Must("add", "by-hand", up.URL())
	box.Config("mcp.json", harness.Servers{"a": entry, "b": entry, "c": entry, "d": entry})
	box.Expect(0, harness.Args("apply mcp.json"), "a added", "d added")
	before := box.AwaitReady("by-hand", "a", "b", "c", "d")
	if want := filepath.Join(box.Home, "mcp.json"); before["a"].Source != want {
		t.Errorf("the source is %q, want %q", before["a"].Source, want)
	}

	box.Config("mcp.json", harness.Servers{
		"a": entry, "b": entry.With("callTimeout", "5s"), "c": entry.With("headers", map[string]string{"X": "y"}), "e": entry,
	})
	plan := []string{"a unchanged", "b updated", "c replaced", "e added", "d pruned"}
	box.Expect(0, harness.Args("apply mcp.json --prune --dry-run"), plan...)
	if n := len(box.Status()); n != 5 || up.Counts().Connections != 5 {
		t.Errorf("after a dry run there are %d servers, and %+v", n, up.Counts())
	}
	box.Expect(0, harness.Args("apply mcp.json --prune"), plan...)
	if after := box.AwaitReady("by-hand", "a", "b", "c", "e"); len(after) != 5 || up.Counts().Connections != 7 {
		t.Errorf("after pruning: %+v, and %+v", after, up.Counts())
	}

	box.Config("other.json", harness.Servers{"bad": {"url": "${NOT_SET}"}, "good": entry})
	box.Expect(1, harness.Args("apply other.json"), "bad added invalid:", "NOT_SET", "good added")
	box.AwaitReady("good")
	box.Expect(1, harness.Args("remove nobody good"), `no server "nobody"`, "removed good", "returns when that file is applied")
}

func TestAddReadsItsFlagsAsAConfigEntry(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	web, child := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("a", "b")}), mcptest.Start(t, mcptest.Options{})
	web.RequireAuth("Bearer s3cret")
	box.Serve()

	const odd = `my "docs".v2/ü`
	add := []string{"add", odd, web.URL(), "-H", "Authorization: Bearer ${TOKEN}", "--entry", `{"excludeTools":["b"]}`}
	box.Expect(1, add, "was not added", "TOKEN")
	box.With("TOKEN=s3cret").Expect(0, add, "added")
	box.With("TOKEN=s3cret").Expect(0, add, "unchanged")
	box.With("TOKEN=other").Expect(1, add, "--replace")
	box.AwaitReady(odd)
	box.Must("call", odd, "a")
	box.Expect(1, []string{"call", odd, "b"}, "not run")
	box.With("TOKEN=other").Expect(0, append(add, "--replace"), "replaced")

	endpoint := child.Endpoint(events.Stdio)
	args := []string{"add", "child", "--cwd", box.Temp(), "-e", "PAIR=a=b c"}
	for name, value := range endpoint.Env {
		args = append(args, "-e", name+"="+value)
	}
	box.Must(append(args, "--", endpoint.Command, endpoint.Args[0], "--json", "two words")...)
	if c := child.Child(t, 0); !slices.Equal(c.Args[1:], []string{"--json", "two words"}) || !slices.Contains(c.Env, "PAIR=a=b c") || c.Dir != box.Temp() {
		t.Errorf("the child has %q and %q in %s", c.Args, c.Env, c.Dir)
	}
}

func TestCheckNeedsNoFleetAndStartsNothing(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t), mcptest.Start(t, mcptest.Options{})
	box.Config("mcp.json", harness.Servers{"child": harness.Stdio(up).With("envv", "x"), "web": {"url": "${WEB_URL}"}})
	box.Expect(1, harness.Args("check mcp.json"), "2 servers", "child: ok", "envv", "web: invalid", "Missing WEB_URL")
	box.With("WEB_URL="+up.URL()).Expect(0, harness.Args("check mcp.json --dialect cursor --json"), `"dialect": "cursor"`)
	box.Write("broken.json", "{\n  \"mcpServers\": {]")
	box.Expect(1, harness.Args("check broken.json"), "line 2")
	if c := up.Counts(); c != (mcptest.Counts{}) {
		t.Errorf("check reached the server: %+v", c)
	}
}

func TestEachDialectsSampleStartsItsServers(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("notes-mcp is a shell script here")
	}
	notes, docs := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("read_note")}), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("search")})
	docs.RequireAuth("Bearer s3cret")
	box, child := harness.New(t), notes.Endpoint(events.Stdio)
	script := "#!/bin/sh\n"
	for name, value := range child.Env {
		script += "export " + name + "='" + value + "'\n"
	}
	command := box.Write("bin/notes-mcp", script+"exec '"+child.Command+`' "$@"`+"\n")
	if err := os.Chmod(command, 0o700); err != nil {
		t.Fatal(err)
	}
	box = box.With("PATH="+filepath.Dir(command), "DOCS_URL="+docs.URL(), "DOCS_TOKEN=s3cret", "TOOLBERTH_INPUT_DOCS_TOKEN=s3cret")
	box.Serve()

	root, samples := filepath.Join(harness.Root(t), "examples", "config"), 0
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !slices.Contains([]string{".json", ".toml", ".yaml"}, filepath.Ext(path)) {
			return err
		}
		dialect, _, _ := strings.Cut(filepath.ToSlash(path[len(root)+1:]), "/")
		tenant := box.With("TOOLBERTH_TENANT=" + dialect)
		tenant.Must("apply", path)
		// A sample that cannot take its URL from a variable has docs disabled.
		all := tenant.AwaitAll(func(all map[string]harness.Status) bool {
			return all["notes"].Ready() && (all["docs"].Ready() || all["docs"].State == events.Disabled)
		})
		c := notes.Child(t, samples)
		if samples++; all["notes"].Tools != 1 || !slices.Equal(c.Args, []string{"--stdio"}) || !slices.Contains(c.Env, "NOTES_LIMIT=20") {
			t.Errorf("%s: %+v, started with %q and %q", dialect, all, c.Args, c.Env)
		}
		return nil
	})
	if folders, _ := os.ReadDir(root); err != nil || samples != len(folders) || samples < 13 {
		t.Errorf("ran %d samples: %v", samples, err)
	}
}
