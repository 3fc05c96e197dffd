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
	"github.com/toolberth/toolberth/internal/upstream/child"
	"github.com/toolberth/toolberth/internal/upstream/wire"
)

// lastWords is how long a dead child's output is read if something that left its
// process group still holds the pipe.
const lastWords = time.Second

// stdio is the link to a child process.
type stdio struct {
	c       *Conn
	process *child.Process
	output  *output
	// lines is unbuffered: a line that the writer has not taken was never sent.
	lines chan line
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
		_ = wire.ReadLines(l.process.Stdout, l.c.frameLimit, l.read) // any error is the end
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

func (l *stdio) withOutput(err *Error) *Error {
	e := *err
	if printed := l.output.lastLines(); printed != "" {
		e.Message += "; its last output:\n" + printed
	}
	return &e
}

func (l *stdio) read(f wire.Frame) {
	// A program that prints without a newline puts noise in front of a message.
	if i := bytes.Index(f.Data, []byte(`{"`)); i > 0 && len(bytes.Trim(f.Data[:i], " \t[")) > 0 {
		if rest := (wire.Frame{Data: f.Data[i:], Oversize: f.Oversize}); bytes.TrimSpace(f.Data)[0] != '{' && rest.Messages(l.c.receive) {
			l.noise(f.Data[:i])
			return
		}
	}
	if !f.Messages(l.c.receive) && !f.Oversize {
		l.noise(f.Data)
	}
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
	// In valid JSON a line break can only be spacing.
	for _, lineBreak := range []byte("\r\n") {
		for rest := body; ; {
			i := bytes.IndexByte(rest, lineBreak)
			if i < 0 {
				break
			}
			rest[i], rest = ' ', rest[i+1:]
		}
	}
	next := line{text: append(body, '\n'), written: make(chan bool, 1)}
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

func (l *stdio) roundTrip(ctx context.Context, x *exchange) (wire.Message, *Error) {
	if err := l.send(ctx, x.body); err != nil {
		return wire.Message{}, err
	}
	return l.c.await(ctx, x)
}

// close has nothing to do, because run stops the child.
func (l *stdio) close() {}
