package node

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/toolberth/toolberth/internal/background"
	"github.com/toolberth/toolberth/internal/node/reload"
)

// serversFileInterval is how often a serve that was run by hand looks for a servers file.
const serversFileInterval = 500 * time.Millisecond

// followServersFile keeps the servers of the data folder's own config file registered until
// ctx ends, and returns the function that waits for that. A serve that is run by hand pays
// nothing for it until there is such a file.
func followServersFile(ctx context.Context, f *Fleet, worker *WorkerOptions) (wait func(), err error) {
	path := background.ServersFile(f.DataDir())
	if f.embedded == nil || worker == nil || slices.ContainsFunc(worker.Configs.Paths, func(given string) bool { return background.SameFile(given, path) }) {
		return func() {}, nil
	}
	follower := new(configFollower)
	follow := func() error {
		follower.files = reload.LoadOptional(path, f.options.Logger)
		return follower.follow(ctx, f)
	}
	if _, err := os.Lstat(path); err == nil || f.embedded.Background() {
		return follower.wait, follow()
	}
	follower.following.Go(func() {
		tick := time.NewTicker(serversFileInterval)
		defer tick.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-tick.C:
			}
			if _, err := os.Lstat(path); err == nil && follow() == nil {
				return
			}
		}
	})
	return follower.wait, nil
}
