package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/toolberth/toolberth/internal/embedded"
	"github.com/toolberth/toolberth/internal/node/natsdial"
)

// servePatience is how long a serve that is starting is waited for.
const servePatience = 10 * time.Second

// patience says what to do while NATS cannot be reached.
type patience bool

const (
	// failFast is for a command that a person or a script waits on.
	failFast patience = false
	// waitForNATS is for a long-running role.
	waitForNATS patience = true
)

// location is where a fleet is.
type location struct {
	nats natsdial.Options
	// key is "" if this process has none.
	key string
	// dataDir is set, and httpURL with it, if the fleet is that folder's serve.
	dataDir, httpURL string
}

// locate finds the fleet: at --nats, or else in the data folder's running serve.
func (a *app) locate(ctx context.Context, wait patience) (location, error) {
	key, err := a.fleetKey()
	if err != nil || a.nats.URL != "" {
		return location{nats: a.nats, key: key}, err
	}
	dir, err := a.dataDir()
	if err != nil {
		return location{}, err
	}
	running, err := findServe(ctx, dir, wait)
	if errors.Is(err, embedded.ErrNotRunning) {
		return location{}, fmt.Errorf("%w; start it, or point at a fleet with --data DIR or --nats URL", err)
	} else if err != nil {
		return location{}, err
	}
	if key == "" {
		key = running.Key
	}
	return location{key: key, dataDir: dir, httpURL: running.HTTP, nats: natsdial.Options{
		URL: running.URL,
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

// findServe returns the folder's serve once it has announced its listener, which
// it does last, so that no command sees a fleet half made.
func findServe(ctx context.Context, dir string, wait patience) (embedded.Running, error) {
	pace := backoff.WithMaxRetries(backoff.NewConstantBackOff(servePatience/200), 200)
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

// connect finds the fleet and connects to it. The caller closes the result.
func (a *app) connect(ctx context.Context, wait patience) (*fleet, error) {
	at, err := a.locate(ctx, wait)
	if err != nil {
		return nil, err
	}
	return a.dial(ctx, at, wait)
}

func (a *app) dial(ctx context.Context, at location, wait patience) (*fleet, error) {
	at.nats.Name, at.nats.Wait, at.nats.Logger = "toolberth", bool(wait), a.log
	nc, err := natsdial.Connect(ctx, at.nats)
	if err != nil {
		return nil, err
	}
	return a.newFleet(nc, at)
}
