//go:build bench && unix

package bench_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/pelletier/go-toml/v2"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/config"
	"github.com/toolberth/toolberth/internal/mcpwire"
)

// writeAgentConfigs gives Claude Code, Codex, Gemini CLI and opencode the same ten servers,
// and returns their files. Each server is run as one process: under npx it would be three.
func writeAgentConfigs(box *harness.Box, modules harness.Modules) []string {
	box.Write("notes/todo.txt", "milk")
	commands := map[string][]string{
		"files":      {"mcp-server-filesystem", "."},
		"notes":      {"mcp-server-filesystem", filepath.Join(box.Home, "notes")},
		"memory":     {"mcp-server-memory"},
		"thinking":   {"mcp-server-sequential-thinking"},
		"everything": {"mcp-server-everything", "stdio"},
		"github":     {"mcp-server-github"},
		"notion":     {"notion-mcp-server"},
		"context7":   {"context7-mcp"},
		"browser":    {"playwright-mcp"},
		"headless":   {"playwright-mcp", "--headless", "--isolated"},
	}
	usual, opencode := harness.Servers{}, harness.Servers{}
	for name, words := range commands {
		words[0] = modules.Bin(words[0])
		usual[name] = harness.Entry{"command": words[0], "args": words[1:]}
		opencode[name] = harness.Entry{"type": "local", "command": words}
	}
	return []string{
		box.Config(".claude.json", usual),
		box.Write(".codex/config.toml", string(must(toml.Marshal(map[string]any{"mcp_servers": usual})))),
		box.Config(".gemini/settings.json", usual),
		box.Write(".config/opencode/opencode.json", string(must(json.Marshal(map[string]any{"mcp": opencode})))),
	}
}

// codingAgent stands in for a client: it starts every entry of its config at once, and lists each.
type codingAgent struct {
	servers map[string]*stdioServer
	// firstList is the time from its start until it had every entry's tools.
	firstList time.Duration
}

func openAgent(tb testing.TB, box *harness.Box, file, project string) *codingAgent {
	tb.Helper()
	specs := must(config.Load(file, config.Options{})).Specs()
	a := &codingAgent{servers: map[string]*stdioServer{}}
	tb.Cleanup(a.close)
	var listing sync.WaitGroup
	started := time.Now()
	for _, spec := range specs {
		s := newStdioServer(box, spec, project)
		a.servers[spec.Name] = s
		listing.Go(func() {
			if err := s.open(); err != nil {
				tb.Errorf("%s of %s: %v", spec.Name, file, err)
			}
		})
	}
	listing.Wait()
	a.firstList = time.Since(started)
	if tb.Failed() {
		tb.FailNow()
	}
	return a
}

func (a *codingAgent) tools() map[string]string {
	tools := map[string]string{}
	for name, s := range a.servers {
		tools[name] = s.tools
	}
	// It lists by what a client offers, which setup knows of the real ones and this stand-in lacks.
	delete(tools, "everything")
	return tools
}

func (a *codingAgent) close() {
	for name, s := range a.servers {
		if s.cmd.Process != nil {
			_ = syscall.Kill(-s.cmd.Process.Pid, syscall.SIGKILL)
			_ = s.cmd.Wait()
		}
		delete(a.servers, name)
	}
}

// stdioServer is a client's legacy session with one entry.
type stdioServer struct {
	cmd   *exec.Cmd
	in    io.Writer
	out   *bufio.Reader
	asked int
	// tools has their names, sorted.
	tools string
}

func newStdioServer(box *harness.Box, spec events.Spec, project string) *stdioServer {
	cmd := exec.Command(spec.Endpoint.Command, spec.Endpoint.Args...)
	cmd.Env, cmd.Dir, cmd.SysProcAttr = box.Command().Env, project, &syscall.SysProcAttr{Setpgid: true}
	for name, value := range spec.Endpoint.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return &stdioServer{cmd: cmd, in: must(cmd.StdinPipe()), out: bufio.NewReader(must(cmd.StdoutPipe()))}
}

func (s *stdioServer) open() error {
	if err := s.cmd.Start(); err != nil {
		return err
	}
	if _, err := s.ask(mcpwire.MethodInitialize, `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`); err != nil {
		return err
	}
	if err := mcpwire.Initialized.WriteLine(s.in); err != nil {
		return err
	}
	list, err := s.ask(mcpwire.MethodListTools, "")
	var names []string
	for _, name := range list.Get("tools.#.name").Array() {
		names = append(names, name.Str)
	}
	slices.Sort(names)
	s.tools = strings.Join(names, " ")
	if err == nil && names == nil {
		return fmt.Errorf("it lists no tools: %s", list.Raw)
	}
	return err
}

func (s *stdioServer) ask(method, params string) (gjson.Result, error) {
	defer time.AfterFunc(harness.Patience, func() { _ = s.cmd.Process.Signal(os.Kill) }).Stop()
	s.asked++
	if _, err := s.in.Write(mcpwire.ToLine(mcpwire.Request(fmt.Sprint(s.asked), method, params).Bytes())); err != nil {
		return gjson.Result{}, err
	}
	for {
		line, err := s.out.ReadString('\n')
		if err != nil {
			return gjson.Result{}, fmt.Errorf("%s: %w", method, err)
		}
		m := gjson.Parse(line)
		if m.Get("method").Exists() || m.Get("id").Int() != int64(s.asked) {
			continue
		}
		if m.Get("error").Exists() || m.Get("result.isError").Bool() {
			return gjson.Result{}, fmt.Errorf("%s: %s", method, line)
		}
		return m.Get("result"), nil
	}
}
