package mcptest

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// Child is a stdio server process, or a grandchild. It exits when its Server
// goes down, so that none outlives a test.
//
// To ignore the modern probe, or die on it, answer "server/discover" with
// [Ignore] or [Cut].
type Child struct {
	PID  int
	Args []string // after the command
	Env  []string
	Dir  string

	server *Server
	gone   chan struct{}
	spawn  []*Child // grandchildren, under server.mu

	mu   sync.Mutex // keeps orders whole
	conn net.Conn
}

// hello is what a process says of itself when it connects.
type hello struct {
	PID    int
	Parent int // set in a grandchild
	Args   []string
	Env    []string
	Dir    string
}

// An order to a process is a line, "KIND NUMBER LENGTH", and that many bytes.
const (
	orderStart  = "start"  // NUMBER is 1 if stubborn
	orderStdout = "stdout" // the bytes
	orderStderr = "stderr" // the bytes, NUMBER times
	orderStall  = "stall"
	orderSpawn  = "spawn"
	orderExit   = "exit" // with status NUMBER
)

func (c *Child) order(kind string, number int, data string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.conn.SetWriteDeadline(time.Now().Add(patience))
	if _, err := fmt.Fprintf(c.conn, "%s %d %d\n%s", kind, number, len(data), data); err != nil {
		_ = c.conn.Close()
	}
}

// A message must be one line, and valid JSON has newlines only as spacing.
func (c *Child) send(message string) { c.Stdout(strings.ReplaceAll(message, "\n", " ") + "\n") }

// Stdout writes text between two messages. End it with a newline, unless it is to spoil the next.
func (c *Child) Stdout(text string) { c.order(orderStdout, 0, text) }

// Stderr writes text to standard error.
func (c *Child) Stderr(text string) { c.order(orderStderr, 1, text) }

// FloodStderr writes at least n bytes to standard error. The child answers
// nothing until they have been read.
func (c *Child) FloodStderr(n int) {
	line := strings.Repeat("flood ", 170) + "...\n"
	c.order(orderStderr, n/len(line)+1, line)
}

// StallStdin makes the child stop reading after the read that it is in. Its
// answers to later requests are sent only after it has taken this order.
func (c *Child) StallStdin() { c.order(orderStall, 0, "") }

// Exit ends the process with a status, after what it was told to write.
func (c *Child) Exit(status int) { c.order(orderExit, status, "") }

// SpawnGrandchild starts a process under the child, in its process group, that
// holds its stdout and stderr open, ignores SIGTERM and outlives it.
func (c *Child) SpawnGrandchild(t TB) *Child {
	t.Helper()
	s := c.server
	before := read(s, func() int { return len(c.spawn) })
	c.order(orderSpawn, 0, "")
	s.Wait(t, func(Counts) bool { return read(s, func() bool { return len(c.spawn) > before }) })
	return read(s, func() *Child { return c.spawn[before] })
}

// Alive reports whether the process is still connected. It turns false shortly after its death.
func (c *Child) Alive() bool {
	select {
	case <-c.gone:
		return false
	default:
		return true
	}
}

// WaitExit blocks until the process has gone, and fails the test if that takes 30 s.
func (c *Child) WaitExit(t TB) {
	t.Helper()
	select {
	case <-c.gone:
	case <-time.After(patience):
		t.Fatalf("process %d of MCP server %s still runs after %v", c.PID, c.server.opts.Name, patience)
	}
}

// Children returns every child ever started, oldest first.
func (s *Server) Children() []*Child {
	return read(s, func() []*Child { return slices.Clone(s.children) })
}

// Child waits for the child with this index, counting from 0, to start.
func (s *Server) Child(t TB, index int) *Child {
	t.Helper()
	s.Wait(t, func(c Counts) bool { return c.Children > index })
	return s.Children()[index]
}

// serveChild takes over a process's connection, and serves it until either side ends.
func (s *Server) serveChild(w http.ResponseWriter, req *http.Request, body string) {
	var h hello
	if err := json.Unmarshal([]byte(body), &h); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	c := &Child{PID: h.PID, Args: h.Args, Env: h.Env, Dir: h.Dir, server: s, conn: conn, gone: make(chan struct{})}
	defer close(c.gone)
	r := s.newRequest(context.WithoutCancel(req.Context()), "", nil, c)
	defer r.finish()
	// Every way out of here cancels r, and so closes the connection.
	context.AfterFunc(r.ctx, func() { _ = conn.Close() })

	if h.Parent != 0 {
		s.adopt(h.Parent, c)
		_, _ = io.Copy(io.Discard, buffered)
		return
	}
	stubborn := 0
	if s.opts.Stubborn {
		stubborn = 1
	}
	c.order(orderStart, stubborn, "")
	s.set(func() { r.Child = c })
	p := s.openPipe(r, nil)
	defer p.close()
	s.set(func() {
		s.children = append(s.children, c)
		s.tally.add("", func(c *Counts) { c.Children++ })
	})
	p.readLines(buffered.Reader)
}

func (p *pipe) readLines(in *bufio.Reader) {
	for {
		line, err := in.ReadString('\n')
		if err != nil {
			return
		}
		if line = strings.TrimSpace(line); line != "" {
			p.dispatch(line, nil)
		}
	}
}

func (s *Server) adopt(parent int, grandchild *Child) {
	s.set(func() {
		for _, c := range s.children {
			if c.PID == parent {
				c.spawn = append(c.spawn, grandchild)
			}
		}
	})
}
