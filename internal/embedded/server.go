// Package embedded runs a NATS server inside this process, on a data folder
// that also holds its credentials and the fleet key, and lets other processes
// find it there.
package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/internal/descriptors"
)

// keptWorkers is how many earlier worker IDs are remembered. More than one is
// needed when a process dies before it has taken over its predecessor's servers.
const keptWorkers = 8

// Options configure [Start].
type Options struct {
	// Dir is the data folder. It is made if it is missing.
	Dir string
	// Key is the text of the fleet key, which is then not written to the folder.
	// With "" the folder keeps a key of its own.
	Key string
	// Listen is the host and port for NATS clients. Port 0 picks a free one, and
	// "" allows only [Server.Connect].
	Listen string
	// SyncAlways syncs each write to disk before it is acknowledged, instead of
	// once a second.
	SyncAlways bool
	// Background tells other processes that no person or script is waiting on this one.
	Background bool
	// Name is the NATS server's, if not "toolberth".
	Name string
	// Check, if set, runs before each start of the server.
	Check Check
	// CheckBytes, if set, returns how much Check would write now.
	CheckBytes func() int64
	// Logger gets the NATS server's log. Nil means [slog.Default].
	Logger *slog.Logger
}

// Server is a running NATS server that holds its data folder's lock.
type Server struct {
	folder     *folder
	beacon     *flock.Flock
	options    *server.Options
	check      Check
	checkBytes func() int64
	log        *slog.Logger
	url        string

	// nats is nil during a restart. Only the goroutine that restarts it reads writeFailures.
	natsMu        sync.Mutex
	nats          *server.Server
	writeFailures <-chan string
	// ownPipes are the ends that [Server.Connect]'s connections have, or had.
	ownPipes []net.Conn
	failure  atomic.Pointer[Failure]

	// background has the listener and the restarts.
	background    sync.WaitGroup
	endBackground context.CancelFunc

	// mu orders writes to the folder, and keeps them from outliving its lock.
	mu     sync.Mutex
	holder holder
	down   bool
}

// Start locks the data folder and starts a server on it. On a first start it
// makes the credentials, and the fleet key unless one is given.
func Start(o Options) (*Server, error) {
	if o.Dir == "" {
		return nil, errors.New("the embedded NATS server needs a data folder; name one with --data")
	}
	dir, err := filepath.Abs(o.Dir)
	if err != nil {
		return nil, fmt.Errorf("find the data folder %s: %w", o.Dir, err)
	}
	if err := checkListen(o.Listen); err != nil {
		return nil, err
	}
	s := &Server{options: natsOptions(dir, o), check: o.Check, checkBytes: o.CheckBytes, log: cmp.Or(o.Logger, slog.Default())}
	if s.folder, err = openFolder(dir, o.Key); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.endBackground = cancel
	if err := s.start(ctx, o.Listen, o.Background); err != nil {
		s.Shutdown()
		return nil, err
	}
	return s, nil
}

func natsOptions(dir string, o Options) *server.Options {
	return &server.Options{
		ServerName: cmp.Or(o.Name, "toolberth"), NoSigs: true, DontListen: true,
		JetStream: true, StoreDir: dir, DisableJetStreamBanner: true,
		SyncInterval: time.Second, SyncAlways: o.SyncAlways,
		// Until a half-open client is dropped, it gets a share of the calls for the worker
		// that it was. The default takes six minutes.
		PingInterval: 5 * time.Second, MaxPingsOut: 2,
		// Streams reserve their caps against this figure. By default it comes from
		// the disk that is free at each start, and a store that no longer fits is
		// not loaded. The streams' own caps bound what is used.
		JetStreamMaxStore: 1 << 50,
		// After a restart every agent asks for its consumers at once.
		JetStreamRequestQueueLimit: 100_000,
		// Each watcher is a consumer, and the default allows a stream only 1,000.
		JetStreamLimits: server.JSLimitOpts{DefaultMaxConsumers: -1},
	}
}

func checkListen(address string) error {
	_, port, err := net.SplitHostPort(address)
	if _, portErr := strconv.ParseUint(port, 10, 16); address != "" && (err != nil || portErr != nil) {
		return fmt.Errorf("the NATS listen address %q is not a host and a port, such as 127.0.0.1:4722", address)
	}
	return nil
}

func (s *Server) start(ctx context.Context, listen string, background bool) (err error) {
	if s.holder, s.beacon, err = lightBeacon(s.folder.dir, background); err != nil {
		return err
	}
	s.options.Username, s.options.Password = s.folder.credentials.User, s.folder.credentials.Password
	if s.nats, s.writeFailures, err = s.boot(); err != nil {
		return err
	}
	if listen != "" {
		ln, err := descriptors.Process.Listen(listen, descriptors.NATSClient)
		if err != nil {
			return fmt.Errorf("listen for NATS clients on %s: %w; free that address, or choose another with --nats-listen",
				listen, cmp.Or(errors.Unwrap(err), err))
		}
		s.holder.NATS = dialable(ln.Addr().String())
		s.url = s.folder.credentials.url(s.holder.NATS)
		s.background.Go(func() { relay(ctx, ln, s.dial, s.log) })
	}
	s.background.Go(func() { s.heal(ctx) })
	s.holder.Ready = true
	return writeJSON(s.folder.dir, holderFile, s.holder)
}

// Connect returns a connection that does not leave the process. It has the
// operator's rights, and comes back after a restart.
func (s *Server) Connect(opts ...nats.Option) (*nats.Conn, error) {
	nc, err := nats.Connect(s.url, slices.Concat([]nats.Option{
		nats.Timeout(30 * time.Second), nats.MaxReconnects(-1), nats.ReconnectWait(retryInterval), nats.ReconnectJitter(0, 0),
	}, opts, []nats.Option{
		nats.InProcessServer(s), nats.UserInfo(s.folder.credentials.User, s.folder.credentials.Password),
	})...)
	if err != nil {
		return nil, fmt.Errorf("connect to the embedded NATS server: %w", err)
	}
	return nc, nil
}

// URL returns the listener's URL with the operator's credentials, so it must not
// be logged. It is "" if there is no listener.
func (s *Server) URL() string { return s.url }

// Key returns the text of the fleet key.
func (s *Server) Key() string { return s.folder.key }

// Background is as in the server's [Options].
func (s *Server) Background() bool { return s.holder.Background }

// Announce records the URL of the process's HTTP listener for [Find].
func (s *Server) Announce(httpURL string) error {
	u, err := url.Parse(httpURL)
	if err != nil || u.Host == "" {
		return fmt.Errorf("announce the HTTP listener: %q is not a URL", httpURL)
	}
	u.Host = dialable(u.Host)
	return s.whileLocked(func() error {
		s.holder.HTTP = u.String()
		return writeJSON(s.folder.dir, holderFile, s.holder)
	})
}

// SwapWorkerID durably records this process's worker ID and returns those of
// the folder's last few holders, latest first. They are dead, or this process
// could not have the lock.
func (s *Server) SwapWorkerID(id string) (previous []string, err error) {
	err = s.whileLocked(func() error {
		// Without the list a start only waits out the old heartbeats, so a damaged
		// one is no reason to refuse it.
		var unreadable *fs.PathError
		if err := readJSON(s.folder.dir, workersFile, &previous); errors.As(err, &unreadable) && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("read the earlier worker IDs: %w", err)
		} else if err != nil {
			previous = nil
		}
		previous = slices.DeleteFunc(previous, func(old string) bool { return old == id })
		previous = previous[:min(len(previous), keptWorkers)]
		return writeJSON(s.folder.dir, workersFile, append([]string{id}, previous...))
	})
	return previous, err
}

func (s *Server) whileLocked(write func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down {
		return errors.New("the embedded NATS server has shut down")
	}
	return write()
}

// Shutdown stops the server, flushes its store and frees the folder. It may be
// called more than once.
func (s *Server) Shutdown() {
	s.endBackground()
	s.background.Wait()
	_ = s.whileLocked(func() error {
		s.down = true
		if s.beacon != nil {
			_, _ = s.beacon.Close(), os.Remove(s.beacon.Path())
		}
		s.stopServer()
		return s.folder.lock.Close()
	})
}
