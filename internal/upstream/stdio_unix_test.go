//go:build unix

package upstream

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestCloseEndsAStubbornChildAndItsDescendants(t *testing.T) {
	t.Parallel()
	r := rigWith(t, legacyStdio, mcptest.Options{Stubborn: true})
	c := r.dial()
	grandchild := r.Child(t, 0).SpawnGrandchild(t)
	equal(t, "Close", c.Close(), nil)
	r.Child(t, 0).WaitExit(t)
	grandchild.WaitExit(t)
}

func TestDeadChildIsNoticedThoughAGrandchildHoldsItsPipes(t *testing.T) {
	t.Parallel()
	r := newRig(t, legacyStdio)
	c := r.dial()
	grandchild := r.Child(t, 0).SpawnGrandchild(t)
	equal(t, "kill", syscall.Kill(r.Child(t, 0).PID, syscall.SIGKILL), nil)
	waittest.Receive(t, c.Done())
	contains(t, wantCause(t, c.Err(), events.CauseExited).Message, "killed")
	grandchild.WaitExit(t)
}

func TestNoChildOutlivesAKilledWorker(t *testing.T) {
	t.Parallel()
	const variable = "UPSTREAM_TEST_WORKER_OF"
	if url := os.Getenv(variable); url != "" {
		rigFor(t, mcptest.ChildEndpoint(url)).dial()
		_, _ = io.Copy(io.Discard, os.Stdin) // until it is killed
		return
	}
	r := rigWith(t, legacyStdio, mcptest.Options{Stubborn: true})
	worker := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	worker.Env = append(os.Environ(), variable+"="+r.URL())
	worker.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := worker.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	if err := worker.Start(); err != nil {
		t.Fatal(err)
	}
	r.Wait(t, func(n mcptest.Counts) bool { return n.Streams == 1 })
	grandchild := r.Child(t, 0).SpawnGrandchild(t)
	// The whole group, as a terminal or a supervisor would.
	equal(t, "kill", syscall.Kill(-worker.Process.Pid, syscall.SIGKILL), nil)
	contains(t, worker.Wait().Error(), "killed")
	r.Child(t, 0).WaitExit(t)
	grandchild.WaitExit(t)
}

func TestCommandIsLookedUpInTheChildsOwnPathAndFolder(t *testing.T) {
	t.Parallel()
	r := newRig(t, legacyStdio)
	dir := t.TempDir()
	if err := os.Symlink(r.endpoint.Command, filepath.Join(dir, "my server")); err != nil {
		t.Fatal(err)
	}
	r.endpoint.Command, r.endpoint.Dir = "my server", dir
	r.endpoint.Env["PATH"] = "."
	_, err := r.tryDial()
	contains(t, wantCause(t, err, events.CauseNotFound).Message, "PATH")
	r.endpoint.Command = "./my server"
	wantWorking(t, r.dial())
	r.endpoint.Command, r.endpoint.Dir, r.endpoint.Env["PATH"] = "my server", "", dir
	wantWorking(t, r.dial())
	r.endpoint.Dir = filepath.Join(dir, "missing")
	_, err = r.tryDial()
	contains(t, wantCause(t, err, events.CauseNotFound).Message, "folder")
}

func TestChildThatFailsToStartSaysWhy(t *testing.T) {
	t.Parallel()
	_, err := rigFor(t, events.Endpoint{Command: "/bin/sh", Args: []string{"-c", "echo set a token >&2; exit 2"}}).tryDial()
	contains(t, wantCause(t, err, events.CauseExited).Message, "(exit status 2); its last output:\nset a token")
}
