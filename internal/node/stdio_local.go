package node

import (
	"context"
	"errors"
	"io"
	"net"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/toolberth/toolberth/internal/background"
	"github.com/toolberth/toolberth/internal/bridge"
	"github.com/toolberth/toolberth/internal/embedded"
	"github.com/toolberth/toolberth/internal/gateway"
)

const (
	// stoppingWait is how long a serve that is stopping may take to make way for the next.
	stoppingWait = 45 * time.Second
	// refuseWait is how long a process that cannot start stays to tell its client why.
	refuseWait = time.Second
)

// BackgroundServe describes the serve to start for a fleet that is a data folder's.
func BackgroundServe(o FleetOptions) (background.Serve, error) {
	dir, err := DataDir(o.DataDir)
	if embedded.HasKey(dir, o.Key) { // a copy would be stale after a rotation
		o.Key = ""
	}
	return background.Serve{Dir: dir, Namespace: o.Namespace, Key: o.Key}, err
}

// runStdioLocal serves the client from the data folder's serve, which it starts if need be.
func runStdioLocal(ctx context.Context, o StdioOptions) error {
	serve, err := BackgroundServe(o.Fleet)
	if err == nil {
		err = background.Ensure(ctx, serve)
	}
	var conn *net.UnixConn
	if err == nil && background.Running(serve.Dir) {
		o.holdFirstList()
		o.Local.ReadByAnother = background.ServersFile(serve.Dir)
		if o.MayBridge && bridge.HasSocket(serve.Dir) {
			conn, err = startAndDial(ctx, serve, o.session())
		}
	}
	switch {
	case ctx.Err() != nil:
		return nil //nolint:nilerr // it was told to stop, as it may be at any later moment
	case conn != nil:
		return runBridge(ctx, conn, serve, o)
	case err == nil, errors.Is(err, bridge.ErrUnsupported):
		return joinFleet(ctx, o, func() error { return background.Ensure(ctx, serve) })
	}
	ctx, cancel := context.WithTimeout(ctx, refuseWait)
	defer cancel()
	return refuseRequests(ctx, err, "", o.In, o.Out)
}

func runBridge(ctx context.Context, conn *net.UnixConn, serve background.Serve, o StdioOptions) error {
	runtime.GOMAXPROCS(1) // each processor has memory of its own, and there are dozens of these processes
	out := &releasingWriter{out: o.Out, quiet: time.AfterFunc(quietTime, debug.FreeOSMemory)}
	out.quiet.Stop()
	defer out.quiet.Stop()
	session := func(called bool) stdioSession {
		s := o.session()
		s.Local.CalledBefore = called
		return s
	}
	return bridge.Run(ctx, conn, bridge.Options{
		In: o.In, Out: out, MaxBody: gateway.DefaultMaxBodyBytes, Logger: o.Fleet.Logger,
		Join: func(ctx context.Context, called bool) (*net.UnixConn, error) {
			return bridge.Dial(ctx, serve.Dir, session(called))
		},
		Start: func(ctx context.Context, called bool) (*net.UnixConn, error) {
			return startAndDial(ctx, serve, session(called))
		},
	})
}

// releasingWriter gives memory back once large results have stopped coming. It has no ticker,
// as [memoryReleaser] does, and leaves alone a process that has carried little, whose first
// collection would take more than it freed.
type releasingWriter struct {
	out     io.Writer
	written int
	quiet   *time.Timer
}

func (w *releasingWriter) Write(p []byte) (int, error) {
	w.written += len(p)
	if w.written > quietBytes {
		w.written = 0
		w.quiet.Reset(quietTime)
	}
	return w.out.Write(p)
}

// startAndDial returns a session with the folder's serve, or with the next if that is stopping.
func startAndDial(ctx context.Context, serve background.Serve, session stdioSession) (*net.UnixConn, error) {
	pace := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(10*time.Millisecond), backoff.WithMaxInterval(250*time.Millisecond), backoff.WithMaxElapsedTime(stoppingWait))
	return backoff.RetryWithData(func() (*net.UnixConn, error) {
		if err := background.Ensure(ctx, serve); err != nil {
			return nil, backoff.Permanent(err)
		}
		conn, err := bridge.Dial(ctx, serve.Dir, session)
		if err != nil && !errors.Is(err, bridge.ErrNoAnswer) {
			return nil, backoff.Permanent(err)
		}
		return conn, err
	}, backoff.WithContext(pace, ctx))
}

// revivingReader is the input of a process with a gateway of its own. It holds back
// what the client sends while there is no serve, until it has started one.
type revivingReader struct {
	in     io.Reader
	fleet  *Fleet
	ensure func() error
}

func (r revivingReader) Read(p []byte) (int, error) {
	n, err := r.in.Read(p)
	if conn := r.fleet.Store.Conn; n > 0 && conn.IsReconnecting() {
		if err := r.ensure(); err != nil {
			r.fleet.options.Logger.Error("toolberth is not running", "error", err)
		} else {
			_ = conn.FlushTimeout(serveStartTimeout) // returns once connected; if never, the call says so
		}
	}
	return n, err
}
