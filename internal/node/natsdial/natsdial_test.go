package natsdial

import (
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestRedactKeepsNoPartOfALogin(t *testing.T) {
	for in, want := range map[string]string{
		"nats://u:pw@a:1, tls://token@b:2,": "nats://a:1,tls://b:2",
		"u:pw@a":                            "nats://a",
		"wss://a/path?token=pw":             "wss://a",
		"nats://u:12/pw@a":                  malformed,
		"nats://u:p@w/x@a":                  malformed,
		"nats://u:12,pw@a":                  malformed,
		"nats://u:p%w@a":                    malformed,
	} {
		if got := Redact(in); got != want {
			t.Errorf("Redact(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestALinkOutlastsASlowServerButNotASilentOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		defer far.Close()
		const drips = 10
		go func() {
			for range drips {
				time.Sleep(silence - time.Millisecond)
				_, _ = far.Write([]byte("x"))
			}
		}()
		stuck := make(chan error)
		go func() {
			_, err := near.Write([]byte("never read"))
			stuck <- err
		}()
		began := time.Now()
		got, err := io.ReadAll(link{Conn: near})
		if want := drips*(silence-time.Millisecond) + silence; len(got) != drips || err == nil || time.Since(began) != want {
			t.Errorf("read %q in %s, want %s: %v", got, time.Since(began), want, err)
		}
		if <-stuck == nil {
			t.Error("the stuck write succeeded")
		}
	})
}
