package harness

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/client"
)

// Patience bounds every wait. It is long, because the machine may be busy.
const Patience = 60 * time.Second

// Box is one user's machine: a home, a data folder and an environment.
type Box struct {
	// Home is also every process's working folder. Data does not exist at first.
	Home, Data string

	tb     testing.TB
	env    []string
	binary string
}

// New returns an empty box. Its processes inherit only PATH and the like.
func New(tb testing.TB) *Box {
	tb.Helper()
	binary := Binary(tb)
	dir, err := filepath.EvalSymlinks(tb.TempDir())
	if err != nil {
		tb.Fatal(err)
	}
	b := &Box{Home: filepath.Join(dir, "home"), Data: filepath.Join(dir, "data"), tb: tb, binary: binary}
	for _, folder := range []string{b.Home, b.Temp()} {
		if err := os.Mkdir(folder, 0o700); err != nil {
			tb.Fatal(err)
		}
	}
	b.env = []string{
		"HOME=" + b.Home, "USERPROFILE=" + b.Home, "TOOLBERTH_DATA=" + b.Data, "TMPDIR=" + b.Temp(), "TMP=" + b.Temp(),
		"GORACE=atexit_sleep_ms=0",
	}
	for _, name := range []string{"PATH", "SystemRoot", "GOCOVERDIR"} {
		if value, ok := os.LookupEnv(name); ok {
			b.env = append(b.env, name+"="+value)
		}
	}
	// A stdio may start a serve. Being the first, this cleanup runs after those that end the clients.
	StopBackground(tb, b.Data)
	return b
}

// Temp returns the folder that the box's processes have for temporary files.
func (b *Box) Temp() string { return filepath.Join(filepath.Dir(b.Home), "tmp") }

// With returns the same box with more variables, each as NAME=value.
func (b *Box) With(variables ...string) *Box {
	with := *b
	with.env = append(append([]string{}, b.env...), variables...)
	return &with
}

// OnNATS returns the same box on an outside NATS, with a new fleet key.
func (b *Box) OnNATS(url string) *Box { return b.With("NATS_URL="+url, "TOOLBERTH_KEY="+NewKey()) }

// For returns the same box for a subtest, which gets its failures and ends its processes.
func (b *Box) For(tb testing.TB) *Box {
	sub := *b
	sub.tb = tb
	return &sub
}

// NewKey returns a fleet key.
func NewKey() string {
	secret := make([]byte, 32)
	_, _ = rand.Read(secret)
	return base64.StdEncoding.EncodeToString(secret)
}

// Command returns toolberth with these arguments, for the caller to run and end.
func (b *Box) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(b.binary, args...)
	cmd.Env, cmd.Dir, cmd.WaitDelay = append([]string{}, b.env...), b.Home, time.Second
	return cmd
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Run runs a command to its end.
func (b *Box) Run(args ...string) Result {
	b.tb.Helper()
	return b.Feed("", args...)
}

// Feed is [Box.Run] with standard input.
func (b *Box) Feed(stdin string, args ...string) Result {
	b.tb.Helper()
	var stdout, stderr strings.Builder
	cmd := b.Command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Start(); err != nil {
		b.tb.Fatal(err)
	}
	limit := time.AfterFunc(Patience, func() { _ = cmd.Process.Kill() })
	err := cmd.Wait()
	if _, exited := errors.AsType[*exec.ExitError](err); !limit.Stop() || err != nil && !exited || raced(stderr.String()) {
		b.tb.Fatalf("toolberth %s did not end well (%v):\n%s%s", strings.Join(args, " "), err, &stdout, &stderr)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Must runs a command that has to succeed, and returns its standard output.
func (b *Box) Must(args ...string) string {
	b.tb.Helper()
	r := b.Run(args...)
	if r.Code != 0 {
		b.tb.Fatalf("toolberth %s: exit %d\n%s%s", strings.Join(args, " "), r.Code, r.Stdout, r.Stderr)
	}
	return r.Stdout
}

// JSON runs a command with --json, and decodes what it prints.
func (b *Box) JSON(into any, args ...string) {
	b.tb.Helper()
	out := b.Must(append(slices.Clip(args), "--json")...)
	if err := json.Unmarshal([]byte(out), into); err != nil {
		b.tb.Fatalf("toolberth %s --json: %v\n%s", strings.Join(args, " "), err, out)
	}
}

// Fleet returns the fleet's NATS URL, with its login, and its key.
func (b *Box) Fleet() (natsURL, key string) {
	b.tb.Helper()
	var env map[string]string
	b.JSON(&env, "env")
	return env["NATS_URL"], env["TOOLBERTH_KEY"]
}

// Connect returns a connection with the operator's rights, closed with the test.
func (b *Box) Connect() *nats.Conn {
	b.tb.Helper()
	url, _ := b.Fleet()
	nc, err := nats.Connect(url, nats.Timeout(Patience), nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond))
	if err != nil {
		b.tb.Fatal(err)
	}
	b.tb.Cleanup(nc.Close)
	return nc
}

// Client returns a client on a connection of its own, closed with the test.
func (b *Box) Client(o client.Options) *client.Client {
	b.tb.Helper()
	ctx, cancel := context.WithTimeout(b.tb.Context(), Patience)
	defer cancel()
	c, err := client.New(ctx, b.Connect(), o)
	if err != nil {
		b.tb.Fatal(err)
	}
	b.tb.Cleanup(c.Close)
	return c
}

func raced(log string) bool { return strings.Contains(log, "WARNING: DATA RACE") }
