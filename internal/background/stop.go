package background

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/toolberth/toolberth/internal/embedded"
)

// Running reports whether the folder's serve is one in the background.
func Running(dir string) bool {
	p, err := embedded.Holder(dir)
	return err == nil && p.Background
}

// Stop ends the folder's serve, if it has one, and returns once the folder is free.
func Stop(ctx context.Context, dir string) error {
	if !held(dir) {
		return nil
	}
	release, err := TakeOver(ctx, dir)
	if err == nil {
		release()
	}
	return err
}

// TakeOver is [Stop] for a process that wants the folder itself. No client starts
// another serve there until release is called, which it may be more than once.
func TakeOver(ctx context.Context, dir string) (release func(), err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("it is still running after %s", startTimeout))
	defer cancel()
	lock := flock.New(filepath.Join(dir, startLock))
	if err = await(ctx, lock.TryLock); err == nil {
		err = stop(ctx, dir)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("stopping toolberth in %s: %w", dir, err), lock.Close())
	}
	return func() { _ = lock.Close() }, nil
}

func stop(ctx context.Context, dir string) error {
	p, err := embedded.Holder(dir)
	if errors.Is(err, embedded.ErrNotRunning) {
		return nil
	} else if err != nil {
		return err
	}
	if !p.Reachable() {
		return fmt.Errorf("it is process %d of another machine or container, %s; stop it there", p.PID, p.Host)
	}
	process, err := os.FindProcess(p.PID)
	if err == nil {
		err = terminate(process)
	}
	if err == nil || errors.Is(err, os.ErrProcessDone) {
		err = await(ctx, func() (bool, error) {
			now, err := embedded.Holder(dir)
			return err == nil && now.PID != p.PID || err != nil && !embedded.Locked(dir), nil
		})
	}
	if err != nil {
		return fmt.Errorf("process %d: %w", p.PID, err)
	}
	return nil
}
