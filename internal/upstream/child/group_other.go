//go:build !unix

package child

import (
	"context"
	"os"
	"os/exec"
	"strconv"
)

// group stands in for a process group. There is no watchdog: when the parent is
// killed, the child learns of it only from the end of its input.
type group struct{ child *os.Process }

func startGroup(cmd *exec.Cmd, launch func(*exec.Cmd) error) (*group, error) {
	if err := launch(cmd); err != nil {
		return nil, err
	}
	return &group{child: cmd.Process}, nil
}

func (g *group) watched() bool { return false }

// terminate ends the child's tree. The handle keeps its ID from being reused, and
// is no longer there once the child has exited.
func (g *group) terminate() {
	_ = g.child.WithHandle(func(uintptr) {
		ctx, cancel := context.WithTimeout(context.Background(), 5*termGrace)
		defer cancel()
		_ = exec.CommandContext(ctx, "taskkill", "/T", "/F", "/PID", strconv.Itoa(g.child.Pid)).Run() // kill follows
	})
}

func (g *group) kill() { _ = g.child.Kill() }
