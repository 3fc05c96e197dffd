//go:build unix

package background

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// startDetached starts a command in a session of its own, with no file but those that it is given.
func startDetached(cmd *exec.Cmd) error {
	// Go closes only what it opened itself, and a client may have left pipes of its own open in this process.
	open, _ := os.ReadDir("/dev/fd")
	for _, entry := range open {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd.Start()
}

func terminate(p *os.Process) error { return p.Signal(syscall.SIGTERM) }
