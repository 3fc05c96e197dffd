package batch

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

// inBubble gives a test a started connection and its peer, and fails it if a goroutine is left.
func inBubble(t *testing.T, test func(t *testing.T, c *Conn, peer net.Conn)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		near, peer := net.Pipe()
		c := &Conn{Conn: near}
		defer c.Close()
		c.Start()
		test(t, c, peer)
	})
}

func TestWritesDuringASendShareTheNext(t *testing.T) {
	inBubble(t, func(t *testing.T, c *Conn, peer net.Conn) {
		for _, text := range []string{"a", "b", "c"} {
			_, _ = io.WriteString(c, text)
			synctest.Wait()
		}
		for _, want := range []string{"a", "bc"} {
			got := make([]byte, 8)
			if n, err := peer.Read(got); string(got[:n]) != want {
				t.Errorf("read %q, want %q: %v", got[:n], want, err)
			}
		}
	})
}

func TestWritesOfAnySizeArriveInOrderAndBeforeALastMessage(t *testing.T) {
	inBubble(t, func(t *testing.T, c *Conn, peer net.Conn) {
		source := rand.NewChaCha8([32]byte{1})
		want, sizes := make([]byte, 1<<20), rand.New(source)
		_, _ = source.Read(want)
		go func() {
			for rest := want; len(rest) > 0; {
				n, _ := c.Write(rest[:min(len(rest), 1+sizes.IntN(2*maxBytes>>sizes.IntN(10)))])
				rest = rest[n:]
			}
			_ = c.SetWriteDeadline(time.Now().Add(time.Second))
			_, _ = io.WriteString(c, "end")
			_ = c.Close()
		}()
		if got, err := io.ReadAll(peer); !bytes.Equal(got, append(want, "end"...)) {
			t.Errorf("%d bytes arrived, and not those that were written: %v", len(got), err)
		}
	})
}

func TestAPeerThatDoesNotReadHoldsUpTheWriterUntilClose(t *testing.T) {
	inBubble(t, func(t *testing.T, c *Conn, _ net.Conn) {
		taken := make(chan int)
		go func() {
			sum := 0
			for n := 1; n > 0; sum += n {
				n, _ = c.Write(make([]byte, 1000))
			}
			taken <- sum
		}()
		synctest.Wait()
		_ = c.Close()
		if n := <-taken; n > 2*maxBytes {
			t.Errorf("%d bytes were taken for a peer that reads none", n)
		}
	})
}

type brokenWrites struct{ net.Conn }

func (brokenWrites) Write([]byte) (int, error) { return 0, io.ErrShortWrite }

func TestAFailedSendEndsReadsAndLaterWrites(t *testing.T) {
	inBubble(t, func(t *testing.T, c *Conn, _ net.Conn) {
		c.Conn = brokenWrites{c.Conn}
		_, _ = io.WriteString(c, "lost")
		if _, err := c.Read(make([]byte, 1)); err == nil {
			t.Error("a read went on")
		}
		synctest.Wait()
		if _, err := io.WriteString(c, "next"); !errors.Is(err, io.ErrShortWrite) {
			t.Errorf("the next write gave %v", err)
		}
	})
}

func TestAFailedSendLosesNoAnswerThatHadArrived(t *testing.T) {
	inBubble(t, func(t *testing.T, c *Conn, peer net.Conn) {
		c.Conn = brokenWrites{c.Conn}
		go func() { _, _ = io.WriteString(peer, "answer") }()
		_, _ = io.WriteString(c, "lost")
		synctest.Wait()
		if got, err := io.ReadAll(c); string(got) != "answer" {
			t.Errorf("read %q: %v", got, err)
		}
	})
}
