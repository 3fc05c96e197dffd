package embedded_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/gofrs/flock"
	"go.uber.org/goleak"

	"github.com/toolberth/toolberth/internal/embedded"
)

const serveIn = "EMBEDDED_TEST_SERVE_IN"

func TestMain(m *testing.M) {
	if dir := os.Getenv(serveIn); dir != "" {
		s, err := embedded.Start(embedded.Options{Dir: dir, Listen: anyPort})
		if err != nil {
			panic(err)
		}
		fmt.Println(s.URL())
		_, _ = io.Copy(io.Discard, os.Stdin)
		s.Shutdown()
		return
	}
	goleak.VerifyTestMain(m)
}

func TestFindFollowsAServerFromStartToShutdown(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "data")
	if _, err := embedded.Find(dir); !errors.Is(err, embedded.ErrNotRunning) {
		t.Fatalf("with no folder: %v", err)
	}
	if _, err := embedded.ReadKey(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("the key of no folder: %v", err)
	}
	if _, err := os.Stat(dir); err == nil {
		t.Fatal("looking made the folder")
	}
	s := start(t, embedded.Options{Dir: dir, Listen: anyPort})
	if err := s.Announce("http://[::]:8722"); err != nil {
		t.Fatal(err)
	}
	want := embedded.Running{URL: s.URL(), Key: s.Key(), HTTP: "http://127.0.0.1:8722"}
	if got, err := embedded.Find(dir); err != nil || got != want {
		t.Fatalf("Find = %+v, %v; want %+v", got, err, want)
	}
	s.Shutdown()
	if _, err := embedded.Find(dir); !errors.Is(err, embedded.ErrNotRunning) {
		t.Errorf("after the shutdown: %v", err)
	}
	if key, err := embedded.ReadKey(dir); err != nil || key != want.Key {
		t.Errorf("the key after the shutdown: %v", err)
	}
}

func TestFindSaysWhenThereIsNoListener(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := start(t, embedded.Options{Dir: dir})
	if _, err := embedded.Find(dir); s.URL() != "" || err == nil || !strings.Contains(err.Error(), "no NATS listener") {
		t.Errorf("URL %q, Find: %v", s.URL(), err)
	}
}

func TestAKilledServerIsNotFoundAndItsFolderIsFree(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	child := exec.CommandContext(t.Context(), os.Args[0])
	child.Env, child.Stderr = append(os.Environ(), serveIn+"="+dir), os.Stderr
	_, stdinErr := child.StdinPipe()
	stdout, stdoutErr := child.StdoutPipe()
	if err := errors.Join(stdinErr, stdoutErr, child.Start()); err != nil {
		t.Fatal(err)
	}
	url, _ := bufio.NewReader(stdout).ReadString('\n')
	if got, err := embedded.Find(dir); err != nil || got.URL != strings.TrimSpace(url) {
		t.Errorf("Find = %+v, %v; want %s", got, err, url)
	}
	mustRefuse(t, embedded.Options{Dir: dir}, fmt.Sprint("process ", child.Process.Pid))
	_, _ = child.Process.Kill(), child.Wait()
	if _, err := embedded.Find(dir); !errors.Is(err, embedded.ErrNotRunning) {
		t.Errorf("after the kill: %v", err)
	}

	// A Find that is paused in the middle of its test must not hold up a start.
	beacons, _ := filepath.Glob(filepath.Join(dir, "beacon-*"))
	if len(beacons) != 1 {
		t.Fatalf("beacons: %v", beacons)
	}
	probe := flock.New(beacons[0])
	if err := probe.RLock(); err != nil {
		t.Fatal(err)
	}
	defer probe.Close()
	s := start(t, embedded.Options{Dir: dir, Listen: anyPort})
	if got, err := embedded.Find(dir); err != nil || got.URL != s.URL() {
		t.Errorf("after the restart: %+v, %v", got, err)
	}
}

func TestTheDefaultFolderIsTheUsersStateFolder(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the paths are Linux's")
	}
	t.Setenv("HOME", "/home/u")
	for state, want := range map[string]string{
		"": "/home/u/.local/state/toolberth", "relative": "/home/u/.local/state/toolberth", "/state": "/state/toolberth",
	} {
		t.Setenv("XDG_STATE_HOME", state)
		if got, err := embedded.DefaultDir(); err != nil || got != want {
			t.Errorf("with XDG_STATE_HOME=%s: %s, %v", state, got, err)
		}
	}
}
