package upstream

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/upstream/child"
)

// lastWords is how long a dead child's output is read if something that left its
// process group still holds the pipe.
const lastWords = time.Second

// maxSalvages is how many places in a line of noise are tried as a message's start.
const maxSalvages = 4

// stdio is the link to a child process.
type stdio struct {
	c       *Conn
	process *child.Process
	output  *output
	// lines is unbuffered: a line that the writer has not taken was never sent.
	lines chan line
	// askedUpTo is the highest ID of the server's own requests. The reader owns it.
	askedUpTo int64
}

type line struct {
	text []byte
	// written receives whether the child may have the whole message.
	written chan bool
}

func (c *Conn) openStdio() *Error {
	e := &c.endpoint
	l := &stdio{c: c, output: c.opts.Memory.newOutput(c.secrets), lines: make(chan line)}
	var err error
	l.process, err = child.Start(child.Command{Name: e.Command, Args: e.Args, Env: e.Env, Dir: e.Dir, Stderr: &l.output.stderr})
	if err != nil {
		cause := events.CauseUnreachable
		if errors.Is(err, child.ErrNotFound) {
			cause = events.CauseNotFound
		}
		// A command line given as the command has its arguments after a space.
		name, _, _ := bytes.Cut([]byte(e.Command), []byte(" -"))
		return errorf(cause, "cannot start %q: %s", c.secrets.quote(filepath.Base(string(name))), c.secrets.quote(err.Error()))
	}
	if !l.process.Watched() && runtime.GOOS != "windows" {
		c.log.Warn("there is no /bin/sh to act as watchdog, so the child may outlive a killed worker")
	}
	c.link = l
	c.spawn(l.run)
	return nil
}

// run owns the child, and ends the connection when the child is of no more use.
func (l *stdio) run() {
	readEnded, writeEnded := make(chan struct{}), make(chan struct{})
	var pumps sync.WaitGroup
	defer pumps.Wait()
	pumps.Go(func() {
		defer close(readEnded)
		_ = mcpwire.ReadLines(l.process.Stdout, l.c.frameLimit, func(f mcpwire.Frame) bool { l.read(f); return true }) // any error is the end
	})
	pumps.Go(func() {
		defer close(writeEnded)
		l.write()
	})
	select {
	case <-l.process.Exited():
	case <-readEnded:
	case <-writeEnded:
	case <-l.c.alive.Done():
	}
	status := l.process.Stop()
	select {
	case <-readEnded:
	case <-l.c.alive.Done():
	case <-time.After(lastWords):
	}
	_ = l.process.Stdout.Close()
	l.c.fail(l.withOutput(errorf(events.CauseExited, "the server's process ended (%s)", status)))
}

// withOutput adds the child's last lines. Package access cuts them off, at the words
// that introduce them, for callers who are not admins.
func (l *stdio) withOutput(err *Error) *Error {
	e := *err
	if printed := l.output.lastLines(); printed != "" {
		e.Message += "; its last output:\n" + printed
	}
	return &e
}

func (l *stdio) read(f mcpwire.Frame) {
	var malformed []mcpwire.Message
	found := f.Messages(func(m mcpwire.Message) {
		if m.Method != "" {
			l.askedUpTo = max(l.askedUpTo, mcpwire.Number(m.ID))
		}
		if m.Flaw == mcpwire.Malformed {
			malformed = append(malformed, m)
		} else {
			l.c.receive(m)
		}
	})
	if found && malformed == nil || f.Oversize || l.salvage(f.Data) {
		return
	}
	// Malformed messages are worth reporting to their calls only on a line of their own.
	if !found || !bytes.HasPrefix(f.Data, []byte(`{"`)) {
		l.noise(f.Data)
		return
	}
	for _, m := range malformed {
		l.c.receive(m)
	}
}

// salvage finds a message at the end of a line of noise, where a print without a
// newline leaves it. But the line may be a log of what the server received, so
// nothing counts that could be one of our own messages.
func (l *stdio) salvage(text []byte) (found bool) {
	for at, tries := 0, 0; !found && tries < maxSalvages; tries++ {
		i := bytes.Index(text[at+1:], []byte(`{"`))
		if i < 0 {
			break
		}
		at += 1 + i
		mcpwire.Frame{Data: text[at:]}.Messages(func(m mcpwire.Message) {
			answer := m.Method == "" && mcpwire.Number(m.ID) > l.askedUpTo
			news := m.Method != "" && m.ID == nil && m.Method != "notifications/cancelled" && m.Method != "notifications/initialized"
			if m.Flaw == mcpwire.Sound && (answer || news) {
				found = true
				l.noise(text[:at])
				l.c.receive(m)
			}
		})
	}
	return found
}

func (l *stdio) noise(text []byte) {
	_, _ = l.output.noise.Write(text) // a tail never fails
	_, _ = l.output.noise.Write([]byte("\n"))
}

// write alone blocks on a child that has stopped reading. It finishes a line even
// if its caller has left, since half a line would spoil the next.
func (l *stdio) write() {
	for {
		select {
		case next := <-l.lines:
			n, err := l.process.Stdin.Write(next.text)
			next.written <- n >= len(next.text)-1
			if err != nil {
				return
			}
		case <-l.c.alive.Done():
			return
		}
	}
}

func (l *stdio) send(ctx context.Context, body []byte) *Error {
	next := line{text: mcpwire.ToLine(body), written: make(chan bool, 1)}
	select {
	case l.lines <- next:
	case <-ctx.Done():
		return interrupted(ctx, true)
	case <-l.c.alive.Done():
		return l.c.died(true)
	}
	select {
	case written := <-next.written:
		if written {
			return nil
		}
	case <-ctx.Done():
		return interrupted(ctx, false)
	}
	select {
	case <-ctx.Done():
		return interrupted(ctx, true)
	case <-l.c.alive.Done():
		return l.c.died(true)
	}
}

func (l *stdio) roundTrip(ctx context.Context, x *exchange) (mcpwire.Message, *Error) {
	if err := l.send(ctx, x.body); err != nil {
		return mcpwire.Message{}, err
	}
	return l.c.await(ctx, x)
}

// close has nothing to do, because run stops the child.
func (l *stdio) close() {}
