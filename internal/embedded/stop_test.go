package embedded

import (
	"bufio"
	"io"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// Waiting out the write deadline would take most of the time that a restart is allowed.
func TestStoppingDoesNotWaitForAClientInTheProcessToRead(t *testing.T) {
	t.Parallel()
	s, err := Start(Options{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Shutdown()
	pipe, err := s.InProcessConn()
	if err != nil {
		t.Fatal(err)
	}
	_, _ = bufio.NewReader(pipe).ReadString('\n')
	login := s.folder.credentials
	_, _ = io.WriteString(pipe, `CONNECT {"user":"`+login.User+`","pass":"`+login.Password+`"}`+"\r\nPING\r\n")
	if _, err := pipe.Read(make([]byte, 1)); err != nil { // leaves the server in the middle of a write
		t.Fatal(err)
	}
	began := time.Now()
	s.Shutdown()
	if time.Since(began) >= server.DEFAULT_FLUSH_DEADLINE-time.Second {
		t.Error("the server waited out its write deadline")
	}
}
