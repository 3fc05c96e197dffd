package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/toolberth/toolberth/internal/background"
	"github.com/toolberth/toolberth/internal/embedded"
	"github.com/toolberth/toolberth/internal/node/natsdial"
)

// serveStartTimeout is how long a serve that is starting is waited for.
const serveStartTimeout = 10 * time.Second

// waitMode says what to do while NATS cannot be reached.
type waitMode bool

const (
	// failFast is for a command that a person or a script waits on.
	failFast waitMode = false
	// waitForNATS is for a long-running role.
	waitForNATS waitMode = true
)

// Location is where a fleet is.
type Location struct {
	// NATS has a URL that may hold a password.
	NATS natsdial.Options
	// Key is "" if this process has none.
	Key string
	// DataDir is set, and HTTPURL with it, if the fleet is that folder's serve.
	DataDir, HTTPURL string
}

// DataDir returns the absolute path of a data folder, or with "" that of the
// default one. The folder may not exist.
func DataDir(dir string) (string, error) {
	if dir == "" {
		return embedded.DefaultDir()
	}
	return filepath.Abs(dir)
}

// fleetKey returns the key that was given, or else the data folder's, or else "".
func fleetKey(o FleetOptions) (string, error) {
	dir, noDir := DataDir(o.DataDir)
	if o.Key != "" || noDir != nil {
		return o.Key, nil
	}
	key, err := embedded.ReadKey(dir)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return "", nil
	}
	return key, err
}

// Locate finds the fleet: at the NATS URL, or else in the data folder's running serve.
func Locate(ctx context.Context, o FleetOptions) (Location, error) { return locate(ctx, o, failFast) }

func locate(ctx context.Context, o FleetOptions, wait waitMode) (Location, error) {
	key, err := fleetKey(o)
	if err != nil || o.NATS.URL != "" {
		return Location{NATS: o.NATS, Key: key}, err
	}
	dir, err := DataDir(o.DataDir)
	if err != nil {
		return Location{}, err
	}
	running, err := findServe(ctx, dir, wait)
	if errors.Is(err, embedded.ErrNotRunning) {
		return Location{}, fmt.Errorf("%w; %s", err, howToStart(dir))
	} else if err != nil {
		return Location{}, err
	}
	if key == "" {
		key = running.Key
	}
	return Location{Key: key, DataDir: dir, HTTPURL: running.HTTP, NATS: natsdial.Options{
		URL: running.URL, Hidden: usedInBackground(dir),
		// A serve that comes back may do so on another port.
		Locate: func() (string, error) {
			now, err := embedded.Find(dir)
			if err != nil {
				return "", err
			}
			u, err := url.Parse(now.URL)
			if err != nil {
				return "", errors.New("the address in the data folder is malformed")
			}
			return u.Host, nil
		},
	}}, nil
}

// usedInBackground reports whether the folder is that of a user who may know nothing of fleets.
func usedInBackground(dir string) bool {
	return slices.ContainsFunc([]string{background.ServersFile(dir), background.LogFile(dir)}, func(sign string) bool {
		_, err := os.Lstat(sign)
		return err == nil
	})
}

func howToStart(dir string) string {
	if usedInBackground(dir) {
		return "it starts with the first client, or with `toolberth service start`"
	}
	return "start it with `toolberth serve` or `toolberth service start`, or point at a fleet with --data DIR or --nats URL"
}

// findServe returns the folder's serve once it has announced its listener, which
// it does last, so that no command sees a fleet half made.
func findServe(ctx context.Context, dir string, wait waitMode) (embedded.Running, error) {
	pace := backoff.WithMaxRetries(backoff.NewConstantBackOff(serveStartTimeout/200), 200)
	return backoff.RetryWithData(func() (embedded.Running, error) {
		running, err := embedded.Find(dir)
		if err == nil && running.HTTP == "" {
			return running, fmt.Errorf("toolberth serve in %s is still starting; see its log", dir)
		} else if err != nil && (wait == failFast || !errors.Is(err, embedded.ErrNotRunning)) {
			return running, backoff.Permanent(err)
		}
		return running, err
	}, backoff.WithContext(pace, ctx))
}

// Connect finds the fleet and connects to it, or fails at once. The caller closes the result.
func Connect(ctx context.Context, o FleetOptions) (*Fleet, error) { return connect(ctx, o, failFast) }

func connect(ctx context.Context, o FleetOptions, wait waitMode) (*Fleet, error) {
	at, err := locate(ctx, o, wait)
	if err != nil {
		return nil, err
	}
	return dial(ctx, o, at, wait)
}

func dial(ctx context.Context, o FleetOptions, at Location, wait waitMode) (*Fleet, error) {
	at.NATS.Name, at.NATS.Wait, at.NATS.Logger = "toolberth", bool(wait), o.Logger
	nc, err := natsdial.Connect(ctx, at.NATS)
	if err != nil {
		return nil, err
	}
	return newFleet(nc, o, at)
}
