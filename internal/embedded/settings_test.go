package embedded

import (
	"testing"
	"time"
)

func TestTheStoreIsSyncedEverySecondOrAlways(t *testing.T) {
	t.Parallel()
	for _, always := range []bool{false, true} {
		s, err := Start(Options{Dir: t.TempDir(), SyncAlways: always})
		if err != nil {
			t.Fatal(err)
		}
		if c := s.nats.JetStreamConfig(); c.SyncInterval != time.Second || c.SyncAlways != always {
			t.Errorf("with SyncAlways %v: every %v, always %v", always, c.SyncInterval, c.SyncAlways)
		}
		s.Shutdown()
	}
}

func TestAWildcardAddressIsReachedOnLoopback(t *testing.T) {
	t.Parallel()
	for addr, want := range map[string]string{
		":1": "127.0.0.1:1", "0.0.0.0:1": "127.0.0.1:1", "[::]:1": "127.0.0.1:1",
		"[::1]:1": "[::1]:1", "localhost:1": "localhost:1", "localhost": "localhost",
	} {
		if got := dialable(addr); got != want {
			t.Errorf("dialable(%q) = %q, want %q", addr, got, want)
		}
	}
}
