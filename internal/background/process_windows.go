package background

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// startDetached starts a command with a hidden console of its own, which its children
// share, and outside the client's job if that lets it go.
func startDetached(cmd *exec.Cmd) error {
	const apart = windows.CREATE_NO_WINDOW | windows.CREATE_NEW_PROCESS_GROUP
	inJob := &exec.Cmd{Path: cmd.Path, Args: cmd.Args, Env: cmd.Env, Dir: cmd.Dir, Stdout: cmd.Stdout, Stderr: cmd.Stderr}
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: apart | windows.CREATE_BREAKAWAY_FROM_JOB}
	if cmd.Start() == nil {
		return nil
	}
	*cmd = *inJob
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: apart}
	return cmd.Start()
}

// terminate gives the process no time to drain: Windows has no signal for one without our console.
func terminate(p *os.Process) error { return p.Kill() }
