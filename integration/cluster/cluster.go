//go:build unix

// Package cluster runs real nats-server processes, alone or as a JetStream
// cluster, so that a test can kill one with SIGKILL. They are built from the
// version that go.mod pins, listen on loopback, and end with the test.
package cluster

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/integration/harness"
)

// Cluster is a set of NATS servers that route to each other.
type Cluster struct {
	Nodes []*Node

	tb      testing.TB
	options []nats.Option
}

// Node is one server. It keeps its address and its store across restarts.
type Node struct {
	Name, Addr string

	tb             testing.TB
	binary, config string
	cmd            *exec.Cmd // nil while it is down
}

// Start starts size servers, and returns once JetStream has a leader.
func Start(tb testing.TB, size int) *Cluster {
	tb.Helper()
	dir := tb.TempDir()
	binary := filepath.Join(dir, "nats-server")
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", binary, "github.com/nats-io/nats-server/v2")
	if out, err := build.CombinedOutput(); err != nil {
		tb.Fatalf("building nats-server: %v\n%s", err, out)
	}
	c := &Cluster{tb: tb}
	routes := make([]string, size)
	for i := range routes {
		routes[i] = reserve(tb)
	}
	for i := range size {
		n := &Node{Name: fmt.Sprintf("n%d", i), Addr: reserve(tb), tb: tb, binary: binary}
		n.config = filepath.Join(dir, n.Name+".conf")
		config := fmt.Sprintf("server_name: %s\nlisten: %s\njetstream { store_dir: %q, max_file_store: 1TB }\n", n.Name, n.Addr, filepath.Join(dir, n.Name))
		config += "lame_duck_grace_period: 3s\nlame_duck_duration: 30s\n"
		if size > 1 {
			// A client that learnt the nodes' addresses could go round its proxies.
			config += fmt.Sprintf("cluster { name: test, listen: %s, no_advertise: true, routes: [\"nats://%s\"] }\n", routes[i], strings.Join(routes, `", "nats://`))
		}
		if err := os.WriteFile(n.config, []byte(config), 0o600); err != nil {
			tb.Fatal(err)
		}
		tb.Cleanup(n.Kill)
		n.Start()
		c.Nodes = append(c.Nodes, n)
	}
	js := c.JetStream()
	harness.Eventually(tb, func() error {
		_, err := js.AccountInfo(tb.Context())
		return err
	})
	return c
}

// At returns a cluster of one server that something else runs, and that it cannot start or
// kill. Its connections get the options.
func At(tb testing.TB, addr string, options ...nats.Option) *Cluster {
	return &Cluster{tb: tb, Nodes: []*Node{{Addr: addr}}, options: options}
}

// reserve returns a free loopback address. On Linux a socket stays bound to it
// without listening, so that nobody else is given the port while its node is down.
func reserve(tb testing.TB) string {
	tb.Helper()
	check := func(err error) {
		if err != nil {
			tb.Fatalf("reserving a port: %v", err)
		}
	}
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	check(err)
	syscall.CloseOnExec(fd)
	check(syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	check(syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := syscall.Getsockname(fd)
	check(err)
	if runtime.GOOS == "linux" {
		tb.Cleanup(func() { _ = syscall.Close(fd) })
	} else {
		check(syscall.Close(fd))
	}
	return fmt.Sprintf("127.0.0.1:%d", bound.(*syscall.SockaddrInet4).Port)
}

// Start starts a node that is down, and returns once it listens.
func (n *Node) Start() {
	n.tb.Helper()
	n.cmd = exec.Command(n.binary, "-c", n.config)
	if err := n.cmd.Start(); err != nil {
		n.tb.Fatal(err)
	}
	harness.Eventually(n.tb, func() error {
		conn, err := net.Dial("tcp", n.Addr)
		if err == nil {
			_ = conn.Close()
		}
		return err
	})
}

// Kill is kill -9, and returns once the process has gone.
func (n *Node) Kill() {
	if n.cmd != nil && n.cmd.Process != nil {
		_ = n.cmd.Process.Kill()
		_ = n.cmd.Wait()
	}
	n.cmd = nil
}

// Retire shuts the node down in lame-duck mode, and returns once the process has gone.
func (n *Node) Retire() {
	n.tb.Helper()
	if err := n.cmd.Process.Signal(syscall.SIGUSR2); err != nil {
		n.tb.Fatal(err)
	}
	_ = n.cmd.Wait()
	n.cmd = nil
}

// PID returns the ID of a running node's process.
func (n *Node) PID() int { return n.cmd.Process.Pid }

// URL returns the node's own URL.
func (n *Node) URL() string { return "nats://" + n.Addr }

// URL lists every node.
func (c *Cluster) URL() string {
	var urls []string
	for _, n := range c.Nodes {
		urls = append(urls, n.URL())
	}
	return strings.Join(urls, ",")
}

// Connect returns a connection to url that reconnects for ever, and closes when
// the test ends.
func (c *Cluster) Connect(url string) *nats.Conn {
	c.tb.Helper()
	nc, err := nats.Connect(url, append([]nats.Option{
		nats.MaxReconnects(-1), nats.ReconnectWait(100 * time.Millisecond),
		nats.LameDuckModeHandler(client.LeaveNode),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // broken pipes are expected
	}, c.options...)...)
	if err != nil {
		c.tb.Fatal(err)
	}
	c.tb.Cleanup(nc.Close)
	return nc
}

// JetStream returns a handle on a connection of its own.
func (c *Cluster) JetStream() jetstream.JetStream {
	c.tb.Helper()
	js, err := jetstream.New(c.Connect(c.URL()), jetstream.WithDefaultTimeout(2*time.Second))
	if err != nil {
		c.tb.Fatal(err)
	}
	return js
}

// Leader returns the node that leads a stream, once one does.
func (c *Cluster) Leader(js jetstream.JetStream, stream string) (leader *Node) {
	c.tb.Helper()
	harness.Eventually(c.tb, func() error {
		s, err := js.Stream(c.tb.Context(), stream)
		if err != nil {
			return err
		}
		for _, leader = range c.Nodes {
			if leader.Name == s.CachedInfo().Cluster.Leader {
				return nil
			}
		}
		return fmt.Errorf("stream %s has no leader", stream)
	})
	return leader
}
