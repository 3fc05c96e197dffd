package upstream

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/redact"
	"github.com/toolberth/toolberth/internal/upstream/child"
	"github.com/toolberth/toolberth/internal/upstream/output"
	"github.com/toolberth/toolberth/internal/upstream/sandbox"
)

// lastOutputWait is how long a dead child's output is read if something that left its
// process group still holds the pipe.
const lastOutputWait = time.Second

// maxSalvages is how many places in a line of noise are tried as a message's start.
const maxSalvages = 4

// stdio is the transport to a child process.
type stdio struct {
	endpoint *events.Endpoint
	shared   *sharedRoom
	life     *lifetime
	secrets  *redact.Secrets
	limits   func() events.Limits
	log      *slog.Logger
	to       receiver
	// secretFiles are kept from a child in a sandbox.
	secretFiles []string

	process *child.Process
	output  *output.Child
	stdin   *stdin
	// underWay counts the requests that have yet to be answered.
	underWay atomic.Int32
	// askedUpTo is the highest ID of the server's own requests. The reader owns it.
	askedUpTo int64
}

func (t *stdio) open(_ context.Context, to receiver) *Error {
	t.to = to
	e := t.endpoint
	var err error
	t.process, err = child.Start(child.Command{
		Name: e.Command, Args: e.Args, Env: e.Env, Inherited: e.Inherited, Dir: e.Dir, Stderr: t.output.Stderr(),
		Sandbox: e.Sandbox, SecretFiles: t.secretFiles,
	})
	if err != nil {
		cause := events.CauseUnreachable
		if errors.Is(err, child.ErrNotFound) {
			cause = events.CauseNotFound
		} else if _, refused := errors.AsType[*sandbox.Error](err); refused {
			cause = events.CauseSandbox
		}
		// A command line given as the command has its arguments after a space.
		name, _, _ := bytes.Cut([]byte(e.Command), []byte(" -"))
		return errorf(cause, "cannot start %q: %s", t.secrets.Quote(filepath.Base(string(name))), t.secrets.Quote(err.Error()))
	}
	if !t.process.Watched() && runtime.GOOS != "windows" {
		t.log.Warn("there is no /bin/sh to act as watchdog, so the child may outlive a killed worker")
	}
	t.life.spawn(t.run)
	return nil
}

// run owns the child, and ends the connection when the child is of no more use.
func (t *stdio) run() {
	readEnded, writeEnded := make(chan struct{}), make(chan struct{})
	var pumps sync.WaitGroup
	defer pumps.Wait()
	pumps.Go(func() {
		defer close(readEnded)
		stdout := t.output.Stdout(t.process.Stdout)
		_ = mcpwire.ReadLines(stdout, frameLimit(t.limits), t.shared, func(f mcpwire.Frame) bool { // any error is the end
			t.shared.clear()
			t.read(f)
			return true
		})
	})
	pumps.Go(func() {
		defer close(writeEnded)
		t.stdin.writeTo(t.process.Stdin, t.life.alive.Done())
	})
	select {
	case <-t.process.Exited():
	case <-readEnded:
	case <-writeEnded:
	case <-t.life.alive.Done():
	}
	status := t.process.Stop()
	select {
	case <-readEnded:
	case <-t.life.alive.Done():
	case <-time.After(lastOutputWait):
	}
	_ = t.process.Stdout.Close()
	t.life.fail(t.withOutput(errorf(events.CauseExited, "the server's process ended (%s)", status)))
}

// withOutput adds the child's last lines. Package access cuts them off, at the words
// that introduce them, for callers who are not admins.
func (t *stdio) withOutput(err *Error) *Error {
	e := *err
	if printed := t.output.LastLines(); printed != "" {
		e.Message += "; its last output:\n" + printed
	}
	return &e
}

func (t *stdio) read(f mcpwire.Frame) {
	var malformed []mcpwire.Message
	found := f.Messages(func(m mcpwire.Message) {
		if m.Method != "" {
			t.askedUpTo = max(t.askedUpTo, mcpwire.Number(m.ID))
		}
		if m.Flaw == mcpwire.Malformed {
			malformed = append(malformed, m)
		} else {
			t.to.receive(m, nil)
		}
	})
	if found && malformed == nil || f.Oversize || t.salvage(f.Data) {
		return
	}
	// Malformed messages are worth reporting to their calls only on a line of their own.
	if !found || !bytes.HasPrefix(f.Data, []byte(`{"`)) {
		t.output.Noise(f.Data)
		return
	}
	for _, m := range malformed {
		t.to.receive(m, nil)
	}
}

// salvage finds a message at the end of a line of noise, where a print without a
// newline leaves it. But the line may be a log of what the server received, so
// nothing counts that could be one of our own messages.
func (t *stdio) salvage(text []byte) (found bool) {
	for at, tries := 0, 0; !found && tries < maxSalvages; tries++ {
		i := bytes.Index(text[at+1:], []byte(`{"`))
		if i < 0 {
			break
		}
		at += 1 + i
		mcpwire.Frame{Data: text[at:]}.Messages(func(m mcpwire.Message) {
			answer := m.Method == "" && mcpwire.Number(m.ID) > t.askedUpTo
			news := m.Method != "" && m.ID == nil && m.Method != mcpwire.NotifyCancelled && m.Method != mcpwire.NotifyInitialized
			if m.Flaw == mcpwire.Sound && (answer || news) {
				found = true
				t.output.Noise(text[:at])
				t.to.receive(m, nil)
			}
		})
	}
	return found
}

func (t *stdio) send(ctx context.Context, body []byte) *Error {
	l := &line{text: mcpwire.ToLine(body)}
	t.stdin.add(l)
	return t.awaitWrite(ctx, l)
}

// awaitWrite returns nil once the child may have the whole line.
func (t *stdio) awaitWrite(ctx context.Context, l *line) *Error {
	select {
	case <-l.done:
	case <-ctx.Done():
	case <-t.life.alive.Done():
	}
	if !t.stdin.withdraw(l) {
		select {
		case <-l.done:
		case <-ctx.Done():
			return interrupted(ctx, l.failed())
		}
		if l.whole {
			return nil
		}
	}
	select {
	case <-ctx.Done():
		return interrupted(ctx, true)
	case <-t.life.alive.Done():
		return t.life.died(true)
	}
}

func (t *stdio) roundTrip(ctx context.Context, x *exchange) (mcpwire.Message, *Error) {
	l := &line{pieces: x.pieces, among: t.underWay.Add(1) > 1}
	defer t.underWay.Add(-1)
	if x.pieces == nil {
		l.text = mcpwire.ToLine(x.body)
	}
	t.stdin.add(l)
	// The answer is awaited first, so that the caller is woken only once.
	m, failed := x.await(ctx, t.life)
	if unwritten := t.awaitWrite(ctx, l); unwritten != nil && failed != nil {
		return m, unwritten
	}
	return m, failed
}

func (t *stdio) hasSession() bool { return false }

func (t *stdio) renew(time.Time) {}

// close has nothing to do, because run stops the child.
func (t *stdio) close() {}
