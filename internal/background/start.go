package background

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/toolberth/toolberth/internal/background/login"
	"github.com/toolberth/toolberth/internal/embedded"
)

const (
	// startTimeout leaves time for a large store to be read, or a last serve to drain.
	startTimeout = time.Minute
	// launchTimeout is how long a service manager may take to have a serve in the folder.
	launchTimeout = 3 * time.Second
	pollInterval  = 10 * time.Millisecond
)

// Serve describes the serve of a data folder. Only Dir is required.
type Serve struct {
	// Dir is the data folder's absolute path.
	Dir string
	// Namespace and Key are the fleet's, if not the default and the folder's own.
	Namespace, Key string
}

// Ensure returns once the folder's serve is ready. If none runs it starts one, which
// outlives this process; of any number of processes that call it together, one does.
func Ensure(ctx context.Context, s Serve) error {
	_, _ = Program() // a later call may need it, after an upgrade has taken the running file away
	if ready(s.Dir) {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout,
		fmt.Errorf("it is not ready after %s; see %s", startTimeout, LogFile(s.Dir)))
	defer cancel()
	if err := s.ensure(ctx); err != nil {
		return fmt.Errorf("starting toolberth in the background: %w", err)
	}
	return nil
}

func (s Serve) ensure(ctx context.Context) error {
	if err := makeFolder(s.Dir); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(s.Dir, startLock))
	defer lock.Close()
	err := await(ctx, func() (bool, error) {
		if held(s.Dir) {
			return ready(s.Dir), nil
		}
		locked, err := lock.TryLock()
		return locked && !embedded.Locked(s.Dir), err
	})
	if err != nil || ready(s.Dir) || s.startService(ctx) {
		return err
	}
	return s.start(ctx)
}

// startService reports whether the serve is ready as a login service. Wherever that fails,
// starting it directly works or tells why not.
func (s Serve) startService(ctx context.Context) bool {
	manager, err := login.Find()
	if err != nil || !manager.HasArgument(s.Dir) {
		return false
	}
	launching, cancel := context.WithTimeout(ctx, launchTimeout)
	defer cancel()
	if manager.Start(launching) != nil {
		return false
	}
	return await(ctx, func() (bool, error) {
		if held(s.Dir) {
			return ready(s.Dir), nil
		}
		return false, launching.Err()
	}) == nil
}

// start starts a serve, and waits until it is ready or has ended.
func (s Serve) start(ctx context.Context) error {
	// Nothing is written to this pipe. It closes when the serve ends, which is no child of this process.
	alive, stdout, err := os.Pipe()
	if err != nil {
		return err
	}
	defer alive.Close()
	err = s.spawn(stdout)
	_ = stdout.Close()
	if err != nil {
		return err
	}
	ended := make(chan struct{})
	go func() { // ends with the pipe
		defer close(ended)
		_, _ = io.Copy(io.Discard, alive)
	}()
	return await(ctx, func() (bool, error) {
		select {
		case <-ended:
			if !held(s.Dir) { // or else one that was run by hand came first
				return false, errors.New(cmp.Or(LastFailure(s.Dir), "it ended at once; see "+LogFile(s.Dir)))
			}
		default:
		}
		return ready(s.Dir), nil
	})
}

// spawn starts the serve through a process that ends at once, since some clients
// kill all that descends from their servers.
func (s Serve) spawn(stdout *os.File) error {
	stderr, err := os.OpenFile(filepath.Join(s.Dir, errorFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer stderr.Close()
	cmd, err := s.command("--detach")
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr = stdout, stderr
	if err := startDetached(cmd); err != nil {
		return err
	}
	_ = cmd.Wait() // its failure closes the pipe, and is in the file
	return nil
}

// Detach starts a serve that has this process's output, and does not wait for it.
func Detach(s Serve) error {
	cmd, err := s.command()
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return startDetached(cmd)
}

// Args returns the arguments with which toolberth is the serve.
func (s Serve) Args() []string {
	args := []string{"service", "run", "--data", s.Dir}
	if s.Namespace != "" {
		args = append(args, "--namespace", s.Namespace)
	}
	return args
}

func (s Serve) command(flags ...string) (*exec.Cmd, error) {
	path, err := Program()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(path, append(s.Args(), flags...)...)
	// It serves every client, so it keeps no one's folder in use, and takes no one's tenant.
	cmd.Dir = s.Dir
	cmd.Env = append(cmd.Environ(), "NATS_URL=", "TOOLBERTH_TENANT=", "TOOLBERTH_KEY_FILE=", "TOOLBERTH_KEY="+s.Key)
	return cmd, nil
}

// LastFailure returns the first line of what the last background serve said as it
// failed or crashed, or "".
func LastFailure(dir string) string {
	text, _ := os.ReadFile(filepath.Join(dir, errorFile)) // with no file, there was none
	line, _, _ := strings.Cut(strings.TrimSpace(string(text)), "\n")
	return strings.TrimPrefix(line, "toolberth: ")
}

// held reports whether the folder has a serve, which may still be starting.
func held(dir string) bool {
	_, err := embedded.Holder(dir)
	return err == nil
}

func ready(dir string) bool {
	p, err := embedded.Holder(dir)
	return err == nil && p.HTTP != ""
}

// await polls until done says so or fails, or ctx ends.
func await(ctx context.Context, done func() (bool, error)) error {
	tick := time.NewTicker(pollInterval)
	defer tick.Stop()
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-tick.C:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
