package embedded

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// ErrNotRunning means that no server is running in a data folder, or that it is
// still starting.
var ErrNotRunning = errors.New("toolberth serve is not running")

// Running says how to reach the server that is running in a data folder.
type Running struct {
	// URL is the NATS URL, with the operator's credentials.
	URL string
	// Key is the text of the fleet key, or "" if that is kept outside the folder.
	Key string
	// HTTP is the URL given to [Server.Announce], or "" until then.
	HTTP string
}

// holder describes the process that last locked the folder.
type holder struct {
	PID     int       `json:"pid"`
	Host    string    `json:"host"`
	Started time.Time `json:"started"`
	// Beacon names a file that stays locked for as long as the holder lives.
	// [Find] tests it in place of the folder's lock, because testing a lock means
	// taking it. A beacon is new for each start and locked before it is named
	// here, so no test can get in a starting server's way.
	Beacon string `json:"beacon"`
	Ready  bool   `json:"ready,omitempty"`
	NATS   string `json:"nats,omitempty"`
	HTTP   string `json:"http,omitempty"`

	Background   bool   `json:"background,omitempty"`
	PIDNamespace string `json:"pidNamespace,omitempty"`
}

const beaconPrefix = "beacon-"

// lightBeacon records this process as the folder's holder.
func lightBeacon(dir string, background bool) (holder, *flock.Flock, error) {
	entries, _ := os.ReadDir(dir) // a beacon that is left over does no harm
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), beaconPrefix) && strings.HasSuffix(e.Name(), ".lock") && e.Name() != LastStartFile {
			_ = os.Remove(filepath.Join(dir, e.Name()))
		}
	}
	host, _ := os.Hostname() // only for messages
	h := holder{PID: os.Getpid(), Host: host, Started: time.Now().UTC(), Beacon: beaconPrefix + rand.Text() + ".lock"}
	h.Background, h.PIDNamespace = background, pidNamespace()
	beacon := flock.New(filepath.Join(dir, h.Beacon))
	if err := beacon.Lock(); err != nil {
		return holder{}, nil, fmt.Errorf("lock %s: %w", beacon.Path(), err)
	}
	if err := writeJSON(dir, holderFile, h); err != nil {
		return holder{}, nil, errors.Join(err, beacon.Close())
	}
	return h, beacon, nil
}

// liveHolder returns the folder's holder, or [ErrNotRunning] if it has ended.
func liveHolder(dir string) (holder, error) {
	var h holder
	err := readJSON(dir, holderFile, &h)
	if err == nil {
		beacon := flock.New(filepath.Join(dir, filepath.Base(h.Beacon)), flock.SetFlag(os.O_RDONLY))
		var free bool
		if free, err = beacon.TryRLock(); free {
			_ = beacon.Close()
			return holder{}, ErrNotRunning
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return holder{}, ErrNotRunning
	}
	return h, err
}

func describeHolder(dir string) string {
	h, err := liveHolder(dir)
	if err != nil {
		return "another toolberth process"
	}
	return fmt.Sprintf("toolberth process %d on %s, started %s", h.PID, h.Host, h.Started.Format(time.RFC3339))
}

// Find returns the server that is running in a data folder. It changes nothing
// there.
func Find(dir string) (Running, error) {
	if err := checkFormat(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Running{}, err
	}
	h, err := liveHolder(dir)
	switch {
	case errors.Is(err, ErrNotRunning):
		return Running{}, fmt.Errorf("%w in %s", ErrNotRunning, dir)
	case err != nil:
		return Running{}, fmt.Errorf("look for toolberth serve in %s: %w", dir, err)
	case !h.Ready:
		return Running{}, fmt.Errorf("%w in %s yet: process %d is still starting", ErrNotRunning, dir, h.PID)
	case h.NATS == "":
		return Running{}, fmt.Errorf("toolberth process %d in %s has no NATS listener; restart it with --nats-listen", h.PID, dir)
	}
	key, err := ReadKey(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Running{}, err
	}
	login, err := readCredentials(dir)
	if err != nil {
		return Running{}, err
	}
	return Running{URL: login.url(h.NATS), Key: key, HTTP: h.HTTP}, nil
}

func (c credentials) url(addr string) string {
	return (&url.URL{Scheme: "nats", User: url.UserPassword(c.User, c.Password), Host: addr}).String()
}

// dialable turns a wildcard listen address into a loopback one. Go's wildcard
// listeners take IPv4 too, even when they are written as "[::]".
func dialable(addr string) string {
	host, port, err := net.SplitHostPort(addr)
	if err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return addr
}
