// Package child runs a server as a child process that inherits little and that,
// with its descendants, does not outlive its parent.
package child

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/descriptors"
	"github.com/toolberth/toolberth/internal/descriptors/quickio"
	"github.com/toolberth/toolberth/internal/upstream/sandbox"
)

// How long a child gets to exit after its input closes and after SIGTERM, and
// how long the descendants of one that has exited get.
const (
	inputGrace    = 500 * time.Millisecond
	termGrace     = time.Second
	leftoverGrace = 100 * time.Millisecond
)

// A child costs heldDescriptors for its pipes and those of its watchdog, and for the
// two processes. It costs startDescriptors more while they are being started.
const heldDescriptors, startDescriptors = 6, 8

// Command says what to run.
type Command struct {
	Name string
	Args []string
	// Env is added to Inherited. If that is nil, the child inherits the basic variables of this process.
	Env, Inherited map[string]string
	Dir            string
	// Stderr receives the child's standard error. It must not block.
	Stderr io.Writer
	// Sandbox, if set, confines the child, and keeps SecretFiles from it.
	Sandbox     *events.Sandbox
	SecretFiles []string
}

// Process is a running child. Its owner must call Stop, and close Stdout.
type Process struct {
	Stdin  io.WriteCloser
	Stdout io.ReadCloser

	cmd    *exec.Cmd
	group  *group
	stderr *os.File
	// box is nil unless the child is confined.
	box *sandbox.Box
	// quiet closes when no process holds the child's standard error any more.
	exited, quiet chan struct{}
}

// Start starts a child. The command is looked up in the child's own PATH and Dir.
func Start(c Command) (*Process, error) {
	path, err := lookPath(c.Name, c.Dir, c.environment())
	if err != nil {
		return nil, err
	}
	if c.Sandbox != nil {
		return startConfined(c, path)
	}
	return start(c, path, (*exec.Cmd).Start)
}

// start runs the program at path. launch starts the child's own process, and not its watchdog.
func start(c Command, path string, launch func(*exec.Cmd) error) (*Process, error) {
	if err := descriptors.Process.Take(descriptors.Upstream, heldDescriptors+startDescriptors); err != nil {
		return nil, err
	}
	defer descriptors.Process.Release(descriptors.Upstream, startDescriptors)
	// With pipes of our own, Wait returns when the child exits even if a
	// descendant holds them, and what the child wrote last can still be read.
	inR, inW, inErr := os.Pipe()
	outR, outW, outErr := os.Pipe()
	errR, errW, errErr := os.Pipe()
	defer closeAll(inR, outW, errW)
	cmd := &exec.Cmd{
		Path: path, Args: append([]string{path}, c.Args...), Env: c.environment(), Dir: c.Dir,
		Stdin: inR, Stdout: outW, Stderr: errW,
	}
	var g *group
	err := errors.Join(inErr, outErr, errErr)
	if err == nil {
		g, err = startGroup(cmd, launch)
	}
	if err != nil {
		closeAll(inW, outR, errR)
		descriptors.Process.Release(descriptors.Upstream, heldDescriptors)
		return nil, err
	}
	p := &Process{
		Stdin: quickio.NewPipe(inW), Stdout: quickio.NewPipe(outR), cmd: cmd, group: g, stderr: errR,
		exited: make(chan struct{}), quiet: make(chan struct{}),
	}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // Stop reports the status
	}()
	go func() {
		defer close(p.quiet)
		_, _ = io.Copy(c.Stderr, errR) // any error is the end of the output
	}()
	return p, nil
}

// Exited is closed when the child itself has exited.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Watched reports whether a watchdog will end the child if this process is killed.
func (p *Process) Watched() bool { return p.group.watched() }

// Stop ends the child and its process group: it closes the input, then sends
// SIGTERM, then SIGKILL. It returns the exit status in words. Call it once.
func (p *Process) Stop() string {
	_ = p.Stdin.Close()
	within(inputGrace, p.exited)
	p.group.terminate()
	within(termGrace, p.exited)
	within(leftoverGrace, p.quiet)
	p.group.kill()
	<-p.exited
	within(leftoverGrace, p.quiet)
	closeAll(p.stderr)
	<-p.quiet
	if p.box != nil {
		closeBox(p.box)
	}
	descriptors.Process.Release(descriptors.Upstream, heldDescriptors)
	return p.cmd.ProcessState.String()
}

func within(limit time.Duration, done <-chan struct{}) {
	select {
	case <-done:
	case <-time.After(limit):
	}
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close() // nil if the pipe could not be made
	}
}
