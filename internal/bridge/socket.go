package bridge

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"
)

const (
	// socketName has the version of what is said on it: a line of JSON each way, and then MCP.
	socketName = "stdio-1.sock"
	// maxHello bounds those first lines.
	maxHello     = 1 << 20
	helloTimeout = 30 * time.Second
	acceptPause  = 100 * time.Millisecond
)

var (
	// ErrUnsupported means that the serve cannot give such a session, as when it is older.
	ErrUnsupported = errors.New("the toolberth that is running cannot serve this client; restart the client")
	// ErrNoAnswer means that the serve has gone, or is going.
	ErrNoAnswer = errors.New("toolberth does not answer")
)

// welcome is the answer to a hello.
type welcome struct {
	Error       string `json:"error,omitempty"`
	Unsupported bool   `json:"unsupported,omitempty"`
}

// HasSocket reports whether a serve has ever listened in the folder. The socket stays when it ends.
func HasSocket(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, socketName))
	return err == nil
}

// Dial asks the folder's serve for the session that hello describes.
func Dial[Hello any](ctx context.Context, dir string, hello Hello) (*net.UnixConn, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: filepath.Join(dir, socketName)})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoAnswer, err)
	}
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var w welcome
	if err = json.NewEncoder(conn).Encode(hello); err == nil {
		err = json.NewDecoder(firstLine(conn)).Decode(&w)
	}
	switch {
	case err != nil:
		err = fmt.Errorf("%w: %w", ErrNoAnswer, err)
	case w.Unsupported:
		err = ErrUnsupported
	case w.Error != "":
		err = errors.New(w.Error)
	default:
		return conn, nil
	}
	_ = conn.Close()
	return nil, err
}

// firstLine may read past the line, which is safe since each side waits for the other's.
func firstLine(conn net.Conn) io.Reader {
	line, _ := bufio.NewReaderSize(io.LimitReader(conn, maxHello), 512).ReadBytes('\n') // a part of one is not JSON
	return bytes.NewReader(line)
}

// Session serves one client until its input or ctx ends.
type Session func(ctx context.Context, in io.Reader, out io.Writer) error

// Listener gives bridges their sessions.
type Listener struct {
	ln       *net.UnixListener
	drain    context.CancelFunc
	cut      context.CancelFunc
	sessions sync.WaitGroup
}

// Listen listens in a data folder whose lock this process holds. Only the user may connect.
// A hello with a member that Hello lacks is unsupported, since it may be a restriction.
func Listen[Hello any](dir string, open func(context.Context, Hello) (Session, error)) (*Listener, error) {
	path := filepath.Join(dir, socketName)
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	ln, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, ln.Close())
	}
	ln.SetUnlinkOnClose(false)
	running, cut := context.WithCancel(context.Background())
	taking, drain := context.WithCancel(running)
	l := &Listener{ln: ln, drain: drain, cut: cut}
	l.sessions.Go(func() {
		for taking.Err() == nil {
			conn, err := ln.AcceptUnix()
			if err != nil {
				pause(taking) // no descriptor may be left
				continue
			}
			l.sessions.Go(func() { serve(running, taking, conn, open) })
		}
	})
	return l, nil
}

func pause(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(acceptPause):
	}
}

func serve[Hello any](running, taking context.Context, conn *net.UnixConn, open func(context.Context, Hello) (Session, error)) {
	defer conn.Close()
	defer context.AfterFunc(running, func() { _ = conn.Close() })()
	defer context.AfterFunc(taking, func() { _ = conn.CloseRead() })()
	var hello Hello
	decoder := json.NewDecoder(firstLine(conn))
	decoder.DisallowUnknownFields()
	var session Session
	err := ErrUnsupported
	if decoder.Decode(&hello) == nil {
		session, err = open(taking, hello)
	}
	if taking.Err() != nil {
		return // the bridge asks the next serve
	}
	if err != nil {
		_ = json.NewEncoder(conn).Encode(welcome{Error: err.Error(), Unsupported: errors.Is(err, ErrUnsupported)})
	} else if json.NewEncoder(conn).Encode(welcome{}) == nil {
		_ = session(running, conn, conn) // it fails only if the client has gone
	}
}

// Stop takes no more requests, and waits for the answers to the others until ctx ends.
// It may be called again.
func (l *Listener) Stop(ctx context.Context) {
	l.drain()
	_ = l.ln.Close()
	defer l.cut()
	defer context.AfterFunc(ctx, l.cut)()
	l.sessions.Wait()
}
