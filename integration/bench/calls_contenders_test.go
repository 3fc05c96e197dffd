//go:build bench && unix

package bench_test

import (
	"cmp"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/toolberth/toolberth/integration/cluster"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// peer is somebody else's gateway.
type peer struct{ name, path, command string }

var (
	peers = []peer{{"mcp-hub", "/mcp", `echo '{"mcpServers":{"up":{"url":"'$UPSTREAM'"}}}' >hub.json &&
		exec "$NODE_MODULES/.bin/mcp-hub" --port $PORT --config hub.json`}}
	only = flag.String("contenders", "", "`regexp` of the contenders to measure besides the plain proxy")
)

func init() {
	flag.Func("gateway", "another gateway to measure, as `'NAME PATH COMMAND'`: a shell command that serves the MCP server "+
		"at $UPSTREAM on http://127.0.0.1:$PORT/PATH", func(value string) error {
		parts := strings.SplitN(value, " ", 3)
		if len(parts) < 3 || !strings.HasPrefix(parts[1], "/") {
			return fmt.Errorf("want a name, a path that starts with / and a command, with a space between them")
		}
		peers = append(peers, peer{parts[0], parts[1], parts[2]})
		return nil
	})
}

// contender is one way to the scripted server.
type contender struct {
	name, url, token string
	era              mcptest.Era
	// secondURL, if set, gets every other agent.
	secondURL string
	// tool, if set, is called in place of "echo".
	tool   string
	target target
	// box is set for toolberth.
	box *harness.Box
	// processes are those between the client and the server.
	processes []pid
}

func (c *contender) ours() bool { return strings.HasPrefix(c.name, "toolberth") }

// dialect is how the scripted server speaks. The client speaks the same era.
type dialect struct {
	name string
	mcptest.Options
}

var (
	// Other gateways are measured in the first, which all of them speak.
	legacyJSON   = dialect{"legacy", mcptest.Options{}}
	legacyEvents = dialect{"legacy-event-stream", mcptest.Options{SSEReplies: true}}
	modernJSON   = dialect{"modern", mcptest.Options{Era: mcptest.Modern}}
)

// startContenders starts a server, and all that is compared in front of it. The
// plain proxy comes first.
func startContenders(b *testing.B, d dialect) []*contender {
	needProc(b)
	server, _ := startBaseline(b, "Tools", d.Options)
	all := []*contender{startProxy(b, server)}
	all[0].era = d.Era
	add := func(name string, t target, start func() *contender) {
		if must(regexp.MatchString(*only, name)) {
			c := start()
			c.name, c.era, c.target = name, d.Era, t
			all = append(all, c)
		}
	}
	servers := harness.Servers{"up": {"type": "http", "url": server}}
	add("direct", target{}, func() *contender { return &contender{url: server} })
	add("toolberth serve", target{rate: 0.90, p50: 1.15}, func() *contender { return startServe(b, servers) })
	add("toolberth, separate processes", target{rate: 0.75, p50: 1.7}, func() *contender { return startSeparate(b, servers) })
	switch {
	case d.name != legacyJSON.name:
	case !onlyLoopback():
		fmt.Println("Other gateways are left out: they run only in a network namespace with just loopback, which `task bench` makes where it can.")
	default:
		for _, p := range peers {
			add(p.name, target{}, func() *contender { return startPeer(b, p, server) })
		}
	}
	return all
}

func needProc(b *testing.B) {
	if _, err := os.Stat("/proc/self/stat"); err != nil {
		b.Skip("processor time and memory are read from Linux's /proc")
	}
}

func startProxy(b *testing.B, server string) *contender {
	url, process := startBaseline(b, "Proxy", server)
	return &contender{name: "plain proxy", url: url, processes: []pid{process}}
}

func startServe(b *testing.B, servers harness.Servers) *contender {
	box := harness.New(b)
	serve := box.Serve("--config", box.Config("mcp.json", servers))
	box.AwaitAll(func(all map[string]harness.Status) bool {
		for name := range servers {
			if !all[name].Ready() {
				return false
			}
		}
		return true
	})
	return &contender{url: serve.URL + "/mcp", token: box.Token(), box: box, processes: []pid{pid(serve.PID())}}
}

func startSeparate(b *testing.B, servers harness.Servers) *contender {
	nats := cluster.Start(b, 1)
	box := harness.New(b).OnNATS(nats.URL())
	worker, gateway := box.Worker(), box.Gateway()
	box.Must("apply", box.Config("mcp.json", servers))
	box.AwaitReady("up")
	return &contender{
		url: gateway.URL + "/mcp", token: box.NewToken("bench"), box: box,
		processes: []pid{pid(gateway.PID()), childCalled(b, "nats-server"), pid(worker.PID())},
	}
}

func onlyLoopback() bool {
	return !slices.ContainsFunc(must(net.Interfaces()), func(i net.Interface) bool {
		return i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0
	})
}

// startPeer runs a gateway in an empty home, and ends its process group afterwards.
func startPeer(b *testing.B, p peer, server string) *contender {
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	_ = free.Close()
	home := b.TempDir()
	log := must(os.Create(filepath.Join(home, "log")))
	defer log.Close()
	cmd := exec.Command("sh", "-c", p.command)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = home, log, log, &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = []string{
		"HOME=" + home, "PATH=" + os.Getenv("PATH"), "UPSTREAM=" + server, "PORT=" + strconv.Itoa(free.Addr().(*net.TCPAddr).Port),
		"NODE_MODULES=" + filepath.Join(harness.Root(b), "integration", "bench", "node_modules"),
	}
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
		if b.Failed() {
			b.Logf("--- %s\n%.4000s", p.name, must(os.ReadFile(log.Name())))
		}
	})
	c := &contender{url: "http://" + free.Addr().String() + p.path, processes: []pid{pid(cmd.Process.Pid)}}
	harness.Eventually(b, func() error {
		a := newAgent(c.url, "", mcptest.Legacy)
		defer a.close()
		err := a.handshake()
		if err == nil {
			_, err = a.tool("echo")
		}
		return err
	})
	return c
}

// connect returns agents that have shaken hands, and the contender's name for a tool.
func (c *contender) connect(b *testing.B, n int, own string) (agents []*agent, tool string) {
	urls := []string{c.url, cmp.Or(c.secondURL, c.url)}
	for i := range n {
		a := newAgent(urls[i%2], c.token, c.era)
		b.Cleanup(a.close)
		err := a.handshake()
		if err == nil && tool == "" {
			tool, err = a.tool(own)
		}
		if err != nil {
			b.Fatalf("%s: %v", c.name, err)
		}
		agents = append(agents, a)
	}
	return agents, tool
}

func (c *contender) cpu() (sum time.Duration) {
	for _, p := range c.processes {
		sum += p.cpu()
	}
	return sum
}

func (c *contender) memory(of func(pid) int) (sum int) {
	for _, p := range c.processes {
		sum += of(p)
	}
	return sum
}

// childCalled returns the child of this process that runs a program.
func childCalled(b *testing.B, program string) pid {
	for _, path := range must(filepath.Glob("/proc/[0-9]*/stat")) {
		stat, _ := os.ReadFile(path) // it may have ended
		if f := strings.Fields(string(stat)); len(f) > 3 && f[1] == "("+program+")" && f[3] == strconv.Itoa(os.Getpid()) {
			return pid(must(strconv.Atoi(f[0])))
		}
	}
	b.Fatalf("there is no child called %s", program)
	return 0
}
