package embedded_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/internal/embedded"
	"github.com/toolberth/toolberth/internal/seal"
)

const anyPort = "127.0.0.1:0"

func start(t *testing.T, o embedded.Options) *embedded.Server {
	t.Helper()
	s, err := embedded.Start(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Shutdown)
	return s
}

func mustRefuse(t *testing.T, o embedded.Options, words ...string) {
	t.Helper()
	s, err := embedded.Start(o)
	if err == nil {
		s.Shutdown()
		t.Fatal("the server started")
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q does not mention %q", err, word)
		}
	}
}

func jetStream(t *testing.T, s *embedded.Server) jetstream.JetStream {
	t.Helper()
	nc, err := s.Connect(nats.NoReconnect())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(nc.Close)
	js, err := jetstream.New(nc, jetstream.WithDefaultTimeout(time.Minute))
	if err != nil {
		t.Fatal(err)
	}
	return js
}

func TestARestartKeepsTheStoreTheKeyAndTheCredentials(t *testing.T) {
	t.Parallel()
	o := embedded.Options{Dir: filepath.Join(t.TempDir(), "new", "data"), Listen: anyPort}
	first := start(t, o)
	if _, err := seal.Parse(first.Key()); err != nil {
		t.Fatal(err)
	}
	// The cap is more than any disk has free.
	kv, err := jetStream(t, first).CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "b", MaxBytes: 1 << 48})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := kv.PutString(t.Context(), "k", "kept"); err != nil {
		t.Fatal(err)
	}
	first.Shutdown()

	second := start(t, o)
	if kv, err = jetStream(t, second).KeyValue(t.Context(), "b"); err != nil {
		t.Fatal(err)
	}
	if entry, err := kv.Get(t.Context(), "k"); err != nil || string(entry.Value()) != "kept" {
		t.Errorf("the stored value: %v", err)
	}
	login := func(s *embedded.Server) string { return strings.Split(s.URL(), "@")[0] }
	if first.Key() != second.Key() || login(first) != login(second) {
		t.Error("the key or the credentials changed")
	}
}

func TestTheListenerNeedsTheCredentials(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	s := start(t, embedded.Options{Dir: t.TempDir(), Listen: anyPort, Logger: logger})
	u, _ := url.Parse(s.URL())
	for _, without := range []string{u.Host, "operator:wrong@" + u.Host} {
		if _, err := nats.Connect(without, nats.Timeout(time.Minute)); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("as %s: %v", without, err)
		}
	}
	nc, err := nats.Connect(s.URL(), nats.Timeout(time.Minute))
	if err != nil {
		t.Fatal(err)
	}
	nc.Close()
	s.Shutdown()
	logger.Info("the handler's lock orders the lines before this one")
	password, _ := u.User.Password()
	if !strings.Contains(log.String(), "component=nats") || strings.Contains(log.String(), password) {
		t.Errorf("the log has no NATS line, or has the password:\n%s", &log)
	}
	if !strings.Contains(log.String(), `refused a client" address=127.0.0.1:`) {
		t.Errorf("the log does not say who was refused:\n%s", &log)
	}
}

func TestOnlyTheOwnerCanReadTheFolder(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no file modes")
	}
	dir := t.TempDir()
	if err := os.Chmod(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	start(t, embedded.Options{Dir: dir})
	for name, want := range map[string]os.FileMode{".": 0o700, "jetstream": 0o700, "fleet.key": 0o600, "credentials.json": 0o600} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v; want mode %v", name, info, err, want)
		}
	}
}

func TestASecondServerIsToldWhoHasTheFolder(t *testing.T) {
	t.Parallel()
	o := embedded.Options{Dir: t.TempDir(), Listen: anyPort}
	start(t, o)
	mustRefuse(t, o, o.Dir, "process "+strconv.Itoa(os.Getpid()), "--data")
	if _, err := embedded.Find(o.Dir); err != nil {
		t.Errorf("the refused start disturbed the first: %v", err)
	}
}

func TestABadListenAddressIsNamedAndFreesTheFolder(t *testing.T) {
	t.Parallel()
	busy, _ := url.Parse(start(t, embedded.Options{Dir: t.TempDir(), Listen: anyPort}).URL())
	dir := t.TempDir()
	mustRefuse(t, embedded.Options{Dir: dir, Listen: busy.Host}, busy.Host, "--nats-listen")
	for _, bad := range []string{"4722", "127.0.0.1:nats", "127.0.0.1:70000"} {
		mustRefuse(t, embedded.Options{Dir: dir, Listen: bad}, bad, "a host and a port")
	}
	start(t, embedded.Options{Dir: dir})
}

func TestADamagedFolderIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, file, content, want string }{
		{"a missing key", "fleet.key", "", "is missing"},
		{"a short key", "fleet.key", "c2hvcnQ=", "is damaged"},
		{"a login with no password", "credentials.json", "{}", "are damaged"},
		{"a newer format", "format", "2\n", "upgrade toolberth"},
		{"another program's file", "format", "ext4", "format number"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			o := embedded.Options{Dir: t.TempDir()}
			start(t, o).Shutdown()
			path := filepath.Join(o.Dir, c.file)
			err := os.Remove(path)
			if c.content != "" {
				err = os.WriteFile(path, []byte(c.content), 0o600)
			}
			if err != nil {
				t.Fatal(err)
			}
			mustRefuse(t, o, o.Dir, c.want)
			if got, _ := os.ReadFile(path); string(got) != c.content {
				t.Errorf("%s was replaced", c.file)
			}
		})
	}
}

func TestEarlierWorkerIDsSurviveRestarts(t *testing.T) {
	t.Parallel()
	o := embedded.Options{Dir: t.TempDir()}
	swap := func(s *embedded.Server, id string, want ...string) {
		t.Helper()
		if got, err := s.SwapWorkerID(id); err != nil || !slices.Equal(got, want) {
			t.Fatalf("SwapWorkerID(%s) = %v, %v; want %v", id, got, err, want)
		}
	}
	s := start(t, o)
	swap(s, "a")
	s.Shutdown()
	if _, err := s.SwapWorkerID("late"); err == nil {
		t.Error("wrote to the folder without its lock")
	}
	s = start(t, o)
	swap(s, "b", "a")
	swap(s, "b", "a")
	earlier := []string{"b", "a"}
	for i := range 10 {
		swap(s, strconv.Itoa(i), earlier[:min(8, len(earlier))]...)
		earlier = slices.Insert(earlier, 0, strconv.Itoa(i))
	}
}

func TestAStreamTakesMoreThanAThousandWatchers(t *testing.T) {
	t.Parallel()
	stream, err := jetStream(t, start(t, embedded.Options{Dir: t.TempDir()})).CreateStream(t.Context(), jetstream.StreamConfig{Name: "s"})
	if err != nil {
		t.Fatal(err)
	}
	for i := range 1001 {
		config := jetstream.ConsumerConfig{Name: fmt.Sprint("c", i), MemoryStorage: true, InactiveThreshold: time.Hour}
		if _, err := stream.CreateConsumer(t.Context(), config); err != nil {
			t.Fatalf("watcher %d: %v", i, err)
		}
	}
}
