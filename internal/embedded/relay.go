package embedded

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/toolberth/toolberth/internal/descriptors"
	"github.com/toolberth/toolberth/internal/telemetry/logthrottle"
)

const (
	retryInterval = 50 * time.Millisecond
	// restartWait is how long a new client waits for a server that is restarting.
	restartWait = 2 * time.Second
	// writeTimeout ends a client that reads nothing. The server has given it up by then.
	writeTimeout = 15 * time.Second
)

// relay passes a listener's clients on to the server until ctx ends. The server has no
// listener of its own, since that would accept any number of connections, and would
// give up its port at each restart.
func relay(ctx context.Context, ln *descriptors.Listener, dial func() (net.Conn, error), log *slog.Logger) {
	var refusals logthrottle.Throttle
	// The server sees only a pipe, so its own log cannot name the client.
	refused := func(client net.Addr, reason []byte) {
		log.Log(ctx, refusals.Level(time.Minute), "the embedded NATS server refused a client", "address", client.String(), "reason", string(reason))
	}
	var clients sync.WaitGroup
	defer clients.Wait()
	context.AfterFunc(ctx, func() { _ = ln.Close() })
	for {
		switch client, err := ln.AcceptConn(); {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(retryInterval) // there is no descriptor at all
		default:
			clients.Go(func() { relayClient(ctx, client, dial, refused) })
		}
	}
}

func relayClient(ctx context.Context, client *descriptors.Conn, dial func() (net.Conn, error), refused func(net.Addr, []byte)) {
	defer client.Close()
	defer context.AfterFunc(ctx, func() { _ = client.Close() })()
	pace := backoff.WithMaxRetries(backoff.NewConstantBackOff(retryInterval), uint64(restartWait/retryInterval))
	server, err := backoff.RetryWithData(dial, backoff.WithContext(pace, ctx))
	if err != nil {
		return
	}
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() {
		defer server.Close()
		_, _ = io.Copy(server, client) // any error is the connection's end
	})
	_, _ = io.Copy(&clientWriter{conn: client, refused: refused}, server)
	_, _ = client.Close(), server.Close()
}

// clientWriter writes the server's words to a client, and learns from them when the
// client has logged in: until then the server says only INFO and -ERR.
type clientWriter struct {
	conn     *descriptors.Conn
	refused  func(client net.Addr, reason []byte)
	loggedIn bool
}

func (w *clientWriter) Write(p []byte) (int, error) {
	if err := w.conn.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return 0, err
	}
	if reason, ok := bytes.CutPrefix(p, []byte("-ERR ")); ok && !w.loggedIn {
		w.refused(w.conn.RemoteAddr(), bytes.TrimSpace(reason))
	}
	if !w.loggedIn && (bytes.Contains(p, []byte("PONG\r\n")) || bytes.Contains(p, []byte("+OK\r\n"))) {
		if err := w.conn.Admit(); err != nil {
			_, _ = io.WriteString(w.conn, "-ERR '"+err.Error()+"'\r\n")
			return 0, err
		}
		w.loggedIn = true
	}
	return w.conn.Write(p)
}
