package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
)

const freePort = "127.0.0.1:0"

// Process is a toolberth that runs in the background.
type Process struct {
	// URL is the HTTP listener's, and WorkerID the worker's, if the process has
	// them. [Process.AwaitReady] sets them.
	URL, WorkerID string

	tb             testing.TB
	cmd            *exec.Cmd
	stdout, stderr output
	done           chan struct{}
}

// output is what a process has written so far.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// Serve starts serve on free ports, and returns once it is ready. A flag given
// here overrules the harness's.
func (b *Box) Serve(args ...string) *Process {
	b.tb.Helper()
	return b.Start(append([]string{"serve", "--listen", freePort, "--nats-listen", freePort}, args...)...).AwaitReady()
}

// Worker is [Box.Serve] for a worker.
func (b *Box) Worker(args ...string) *Process {
	b.tb.Helper()
	return b.Start(append([]string{"worker"}, args...)...).AwaitReady()
}

// Gateway is [Box.Serve] for a gateway.
func (b *Box) Gateway(args ...string) *Process {
	b.tb.Helper()
	return b.Start(append([]string{"gateway", "--listen", freePort}, args...)...).AwaitReady()
}

// Start starts any command, and returns at once. It is killed when the test ends.
func (b *Box) Start(args ...string) *Process {
	b.tb.Helper()
	return b.start(b.Command(args...))
}

func (b *Box) start(cmd *exec.Cmd) *Process {
	b.tb.Helper()
	p := &Process{tb: b.tb, cmd: cmd, done: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	if err := p.cmd.Start(); err != nil {
		b.tb.Fatal(err)
	}
	go func() {
		defer close(p.done)
		_ = p.cmd.Wait() // the status is in ProcessState
	}()
	b.tb.Cleanup(func() {
		p.Kill()
		if log := p.Log(); raced(log) || strings.Contains(log, "\npanic: ") {
			b.tb.Errorf("%s raced or panicked", p.name())
		}
		if b.tb.Failed() {
			b.tb.Logf("--- %s (process %d)\n%s%s", p.name(), p.PID(), p.Stdout(), p.Log())
		}
	})
	return p
}

func (p *Process) name() string {
	return filepath.Base(p.cmd.Path) + " " + strings.Join(p.cmd.Args[1:], " ")
}

// AwaitReady waits until a role has started, and returns p.
func (p *Process) AwaitReady() *Process {
	p.tb.Helper()
	var ready struct{ HTTP, Worker string }
	if err := json.Unmarshal([]byte(p.AwaitLog(`"msg":"toolberth is ready"`)), &ready); err != nil {
		p.tb.Fatal(err)
	}
	p.URL, p.WorkerID = ready.HTTP, ready.Worker
	return p
}

// PID returns the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stdout returns the standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Log returns the standard error so far: a JSON object a line.
func (p *Process) Log() string { return p.stderr.String() }

// Logged returns the lines of the log that have all the texts.
func (p *Process) Logged(texts ...string) []string { return linesWith(p.Log(), texts) }

// AwaitLog returns the first line of the log that has all the texts.
func (p *Process) AwaitLog(texts ...string) string {
	p.tb.Helper()
	return p.await(&p.stderr, texts)
}

// AwaitStdout is [Process.AwaitLog] for standard output.
func (p *Process) AwaitStdout(texts ...string) string {
	p.tb.Helper()
	return p.await(&p.stdout, texts)
}

func (p *Process) await(o *output, texts []string) (line string) {
	p.tb.Helper()
	Eventually(p.tb, func() error {
		p.tb.Helper()
		exited := p.Exited() // before the read, which then has everything
		if lines := linesWith(o.String(), texts); len(lines) > 0 {
			line = lines[0]
			return nil
		} else if exited {
			p.tb.Fatalf("%s ended without writing %q", p.name(), texts)
		}
		return fmt.Errorf("%s has not written %q", p.name(), texts)
	})
	return line
}

func linesWith(text string, parts []string) (found []string) {
	for line := range strings.Lines(text) {
		matches := strings.HasSuffix(line, "\n")
		for _, part := range parts {
			matches = matches && strings.Contains(line, part)
		}
		if matches {
			found = append(found, strings.TrimSpace(line))
		}
	}
	return found
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Signal sends a signal. It skips the test where there are none.
func (p *Process) Signal(signal os.Signal) {
	p.tb.Helper()
	if runtime.GOOS == "windows" {
		p.tb.Skip("Windows has no signals")
	}
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.tb.Fatalf("sending %v: %v", signal, err)
	}
}

// Kill is kill -9, and returns once the process has gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.done
}

// Wait returns the exit status once the process has ended.
func (p *Process) Wait() int {
	p.tb.Helper()
	Eventually(p.tb, func() error {
		if !p.Exited() {
			return errors.New("the process is still running")
		}
		return nil
	})
	return p.cmd.ProcessState.ExitCode()
}

// Stop sends SIGTERM, and fails the test unless the process then exits with 0.
func (p *Process) Stop() {
	p.tb.Helper()
	p.Signal(syscall.SIGTERM)
	if code := p.Wait(); code != 0 {
		p.tb.Fatalf("toolberth %s: exit %d after SIGTERM", p.cmd.Args[1], code)
	}
}
