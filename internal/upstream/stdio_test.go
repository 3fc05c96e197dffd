package upstream

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestNoiseAndFloodsCostAChildNothing(t *testing.T) {
	each(t, []way{legacyStdio, modernStdio}, func(t *testing.T, r *rig) {
		c := r.dialStreaming()
		child := r.Child(t, 0)
		child.FloodStderr(4 << 20)
		wantWorking(t, c)
		if n := len(r.opts.Memory.Stderr()); n == 0 || n > 8<<10 {
			t.Errorf("the tail has %d bytes", n)
		}
		for _, noise := range []string{"hello\r\n", "\n", `{"level":"info","id":3,"result":1}` + "\n", "[1,\n", "\xef\xbb\xbf", "no newline... ", `[log] {"a":1} `, `{"a":1}`} {
			child.Stdout(noise)
			wantWorking(t, c)
		}
		contains(t, r.opts.Memory.Stderr(), "hello\n")
		contains(t, r.opts.Memory.Stderr(), "no newline...")
	})
}

func TestChildsLogOfOurOwnMessagesIsNotAnAnswer(t *testing.T) {
	t.Parallel()
	r := newRig(t, legacyStdio)
	r.Handle("echo", func(req *mcptest.Request) *mcptest.Reply {
		req.Child.Stdout(`got {"jsonrpc":"2.0","id":` + req.ID + `,"method":"tools/call"}` + "\n")
		req.Child.Stdout(`{"jsonrpc":"2.0","id":` + req.ID + `,"method":"ping"}` + "\n")
		req.Child.Stdout(`got {"jsonrpc":"2.0","id":` + req.ID + `,"result":{}}` + "\n")
		return nil
	})
	wantWorking(t, r.dial())
}

func TestExitedChildIsReportedWithItsStatusAndLastWords(t *testing.T) {
	t.Parallel()
	r := newRig(t, legacyStdio)
	r.endpoint.Env["API_KEY"] = "hush-hush"
	c := r.dial()
	child := r.Child(t, 0)
	child.Stderr("fatal: hush-")
	child.Stderr("hush was refused\n")
	child.Exit(3)
	waittest.Receive(t, c.Done())
	message := wantCause(t, c.Err(), events.CauseExited).Message
	contains(t, message, "exit status 3")
	contains(t, message, "fatal: [secret] was refused")
	r.dial()
	contains(t, r.opts.Memory.Stderr(), "fatal: [secret] was refused")
}

func TestChildThatStopsReadingBlocksNobodyPastTheirDeadline(t *testing.T) {
	t.Parallel()
	r := newRig(t, legacyStdio)
	c := r.dial()
	r.Child(t, 0).StallStdin()
	// The child takes orders in turn, so this arrives once it has stalled.
	r.Child(t, 0).Stdout(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}` + "\n")
	waittest.Receive(t, r.changes)
	// The first call that the writer takes is stuck in the pipe, and the next never sent.
	for stuck := false; ; {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		err := waittest.Receive(t, background(ctx, c, tool("echo", `{"p":"`+strings.Repeat("x", 2<<20)+`"}`)))
		cancel()
		notRun := wantCause(t, err, events.CauseTimeout).NotRun
		if stuck {
			equal(t, "not run", notRun, true)
			break
		}
		stuck = !notRun
	}
	equal(t, "Close", c.Close(), nil)
	r.Child(t, 0).WaitExit(t)
}

func TestChildInheritsOnlySafeVariables(t *testing.T) {
	t.Setenv("TOOLBERTH_KEY", "fleet")
	t.Setenv("LC_TIME", "C")
	r := newRig(t, legacyStdio)
	r.endpoint.Env["HOME"] = "own"
	r.dial()
	env := r.Child(t, 0).Env
	for pair, want := range map[string]bool{"TOOLBERTH_KEY=fleet": false, "LC_TIME=C": true, "HOME=own": true} {
		equal(t, pair, slices.Contains(env, pair), want)
	}
}
