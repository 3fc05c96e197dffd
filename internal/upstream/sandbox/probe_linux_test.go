package sandbox

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/toolberth/toolberth/events"
)

// TestMain makes the binary a child that tries each of its arguments, if the first is "probe".
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "probe" {
		for _, act := range os.Args[2:] {
			verb, target, _ := strings.Cut(act, " ")
			fmt.Println(try(verb, os.ExpandEnv(target)))
		}
		unix.Exit(0) // under -race, os.Exit would wait for a second
	}
	cache, err := os.MkdirTemp("", "cache")
	if err == nil {
		err = os.Setenv("XDG_CACHE_HOME", cache)
	}
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(cache)
	m.Run()
}

func try(verb, target string) (err error) {
	number, _ := strconv.Atoi(target)
	from, to, _ := strings.Cut(target, " to ")
	switch verb {
	case "read":
		_, err = os.ReadFile(target)
	case "open":
		_, err = os.Open(target)
	case "list":
		_, err = os.ReadDir(target)
	case "write":
		err = os.WriteFile(target, []byte("changed"), 0o600)
	case "truncate":
		err = os.Truncate(target, 0)
	case "remove":
		err = os.Remove(target)
	case "move":
		err = os.Rename(from, to)
	case "link":
		err = os.Link(from, to)
	case "tcp", "udp", "unix":
		_, err = net.Dial(verb, target)
	case "listen":
		_, err = net.Listen("unix", target)
	case "pair":
		_, err = unix.Socketpair(unix.AF_UNIX, number|unix.SOCK_CLOEXEC, 0)
	case "signal":
		err = unix.Kill(number, 0)
	case "limits":
		err = unix.Prlimit(number, unix.RLIMIT_CORE, nil, new(unix.Rlimit))
	case "descriptor":
		_, err = unix.Seek(number, 0, 0)
	default:
		panic("no such act: " + verb)
	}
	return err
}

// sure unwraps what cannot fail short of a bug in the test.
func sure[T any](value T, err error) T {
	must(err)
	return value
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// tree skips the test if there can be no sandbox. It returns a folder with those files.
func tree(t *testing.T, files ...string) string {
	t.Helper()
	if err := Supported(); err != nil {
		t.Skip(err)
	}
	t.Parallel()
	dir := sure(filepath.EvalSymlinks(t.TempDir()))
	for _, name := range files {
		name, target, isLink := strings.Cut(name, " -> ")
		path := filepath.Join(dir, name)
		must(os.MkdirAll(filepath.Dir(path), 0o700))
		if isLink {
			must(os.Symlink(target, path))
		} else {
			must(os.WriteFile(path, []byte("text"), 0o700))
		}
	}
	return dir
}

func under(dir string, names ...string) (paths []string) {
	for _, name := range names {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}

func prober(dir string, s events.Sandbox, secretFiles ...string) Child {
	return Child{Sandbox: s, SecretFiles: under(dir, secretFiles...), Program: sure(os.Executable()), Dir: dir}
}

func newBox(t *testing.T, c Child) *Box {
	t.Helper()
	box, err := New(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(box.Close)
	return box
}

// probe has a child in the box try acts, each of which must work or be refused as its first word says.
func probe(t *testing.T, box *Box, dir string, acts ...string) {
	t.Helper()
	var out strings.Builder
	cmd := exec.Command(sure(os.Executable()), "probe")
	for _, act := range acts {
		_, act, _ = strings.Cut(act, " ")
		cmd.Args = append(cmd.Args, act)
	}
	cmd.Dir, cmd.Stdin, cmd.Stdout = dir, strings.NewReader(""), &out
	cmd.Stderr = new(strings.Builder)
	for name, value := range box.Inherit(nil) {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	if err := box.Start(cmd); err != nil {
		t.Fatal(err)
	}
	err := cmd.Wait()
	results := strings.Split(strings.TrimSpace(out.String()), "\n")
	if err != nil || len(results) != len(acts) {
		t.Fatalf("the child ended with %v:\n%s%s", err, &out, cmd.Stderr)
	}
	for i, act := range acts {
		worked := results[i] == "<nil>"
		if worked != strings.HasPrefix(act, "can ") || strings.Contains(results[i], "no such file") {
			t.Errorf("want that it %s, got %s", act, results[i])
		}
	}
}
