//go:build unix

package child

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
)

// watchdogScript waits for the end of a pipe that only the parent holds, which
// comes however the parent dies, and then ends its own process group. It is told
// the child's ID in case the child has made a group of its own.
const watchdogScript = `trap '' HUP INT QUIT TERM TSTP TTIN TTOU
read child; read end
kill -s TERM -- ${child:+-$child} 0
sleep 0.3 || sleep 1
kill -s KILL -- ${child:+-$child} 0`

// group is a child's process group. The watchdog starts first and leads it, so
// the child is never unwatched, a terminal's Ctrl-C reaches neither, and the
// group's ID cannot be reused while we may still signal it.
type group struct {
	child    *os.Process
	watchdog *exec.Cmd // nil on a system without /bin/sh
	leash    io.WriteCloser
}

func startGroup(cmd *exec.Cmd, launch func(*exec.Cmd) error) (*group, error) {
	g := &group{watchdog: &exec.Cmd{
		Path: "/bin/sh", Args: []string{"sh", "-c", watchdogScript, "toolberth-watchdog"},
		Env: []string{"PATH=/usr/bin:/bin"}, Dir: "/", SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	var err error
	if g.leash, err = g.watchdog.StdinPipe(); err == nil {
		err = g.watchdog.Start()
	}
	switch {
	case err == nil:
		cmd.SysProcAttr.Pgid = g.watchdog.Process.Pid
	case errors.Is(err, fs.ErrNotExist):
		g.watchdog = nil
	default:
		return nil, fmt.Errorf("starting its watchdog: %w", err)
	}
	if err := launch(cmd); err != nil {
		g.kill()
		return nil, err
	}
	if g.child = cmd.Process; g.watched() {
		_, _ = fmt.Fprintln(g.leash, g.child.Pid) // the group is watched even if this fails
	}
	return g, nil
}

func (g *group) watched() bool { return g.watchdog != nil }

func (g *group) terminate() { g.signal(syscall.SIGTERM) }

func (g *group) kill() {
	g.signal(syscall.SIGKILL)
	if g.child != nil {
		_ = g.child.Kill() // it may have joined some other group
	}
	if g.watched() {
		_ = g.watchdog.Wait() // closes the leash
	}
}

// signal ignores errors, which only say that a group is empty.
func (g *group) signal(sig syscall.Signal) {
	if g.watched() {
		_ = syscall.Kill(-g.watchdog.Process.Pid, sig)
	}
	if g.child != nil {
		_ = syscall.Kill(-g.child.Pid, sig)
	}
}
