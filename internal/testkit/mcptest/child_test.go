package mcptest_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

type process struct {
	*mcptest.Child
	cmd            *exec.Cmd
	stdin          io.WriteCloser
	stdout, stderr *bufio.Reader
}

func launch(t *testing.T, s *mcptest.Server) *process {
	cmd := command(s.Endpoint(events.Stdio))
	cmd.Args, cmd.Env = append(cmd.Args, "extra"), append(cmd.Env, "COLOUR=green")
	p := &process{
		cmd: cmd, stdin: must(cmd.StdinPipe()),
		stdout: bufio.NewReader(must(cmd.StdoutPipe())), stderr: bufio.NewReader(must(cmd.StderrPipe())),
	}
	index := s.Counts().Children
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	p.Child = s.Child(t, index)
	return p
}

func (p *process) send(id, method string) {
	must(io.WriteString(p.stdin, `{"jsonrpc":"2.0","id":`+id+`,"method":"`+method+`"}`+"\n"))
}

func (p *process) status() int {
	_ = p.cmd.Wait()
	return p.cmd.ProcessState.ExitCode()
}

func TestAChildReportsItselfAndFollowsOrders(t *testing.T) {
	p := launch(t, start(t))
	equal(t, "pid", p.PID, p.cmd.Process.Pid)
	equal(t, "argument", slices.Contains(p.Args, "extra"), true)
	equal(t, "environment", slices.Contains(p.Env, "COLOUR=green"), true)
	p.Stdout("\n noise\n")
	p.Stderr("oops\n")
	p.FloodStderr(1 << 20)
	p.Exit(3)
	stderr := string(must(io.ReadAll(p.stderr)))
	equal(t, "stderr", strings.HasPrefix(stderr, "oops\n") && len(stderr) > 1<<20, true)
	equal(t, "stdout", string(must(io.ReadAll(p.stdout))), "\n noise\n")
	equal(t, "status", p.status(), 3)
	p.WaitExit(t)
	equal(t, "alive", p.Alive(), false)
}

func TestAChildIgnoresOrDiesOnTheProbe(t *testing.T) {
	s := start(t)
	p := launch(t, s)
	s.Answer("server/discover", mcptest.Ignore())
	p.send("1", "server/discover")
	s.Wait(t, func(mcptest.Counts) bool { return s.Requests("server/discover") == 1 })
	p.send("2", "ping")
	equal(t, "first line", must(p.stdout.ReadString('\n')), `{"jsonrpc":"2.0","id":2,"result":{}}`+"\n")
	s.Answer("server/discover", mcptest.Cut())
	p.send("3", "server/discover")
	equal(t, "the rest", string(must(io.ReadAll(p.stdout))), "")
	equal(t, "status", p.status(), 1)
}

func TestAStalledChildStopsReading(t *testing.T) {
	s := start(t)
	p := launch(t, s)
	p.StallStdin()
	p.Stdout("stalled\n")
	must(p.stdout.ReadString('\n'))
	written := make(chan error)
	go func() {
		_, err := p.stdin.Write(make([]byte, 4<<20))
		written <- err
	}()
	p.Stdout("still here\n")
	must(p.stdout.ReadString('\n'))
	p.Exit(0)
	equal(t, "write failed", <-written != nil, true)
}

func TestStubbornProcessesEndOnlyWithTheServer(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no SIGTERM")
	}
	t.Parallel()
	s := mcptest.Start(t, mcptest.Options{Stubborn: true})
	p := launch(t, s)
	grandchild := p.SpawnGrandchild(t)
	equal(t, "closing stdin", p.stdin.Close(), nil)
	for _, c := range []*mcptest.Child{p.Child, grandchild} {
		equal(t, "signalling", must(os.FindProcess(c.PID)).Signal(syscall.SIGTERM), nil)
	}
	p.Stdout("child\n")
	equal(t, "after SIGTERM", must(p.stdout.ReadString('\n')), "child\n")
	p.Exit(0)
	p.WaitExit(t)
	grandchild.Stdout("orphan\n")
	equal(t, "after its parent", must(p.stdout.ReadString('\n')), "orphan\n")
	s.Down()
	equal(t, "output at the end", string(must(io.ReadAll(p.stdout))), "")
}
