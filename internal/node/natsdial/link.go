package natsdial

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/internal/descriptors/quickio"
)

const (
	pingInterval = time.Second
	// silence is how long a server may send nothing at all before it is left.
	silence = 4 * pingInterval
)

type dialer struct {
	locate  func() (string, error)
	leaving *atomic.Bool
}

func (d dialer) Dial(network, address string) (_ net.Conn, err error) {
	if d.locate != nil {
		if address, err = d.locate(); err != nil {
			return nil, err
		}
	}
	conn, err := net.DialTimeout(network, address, silence/2)
	if err != nil {
		return nil, err
	}
	return link{quickio.NewConn(conn.(*net.TCPConn)), d.leaving}, nil
}

// link is a connection that ends when its server falls silent. Counting pongs
// cannot tell a frozen server from a busy one, whose pongs queue behind its
// messages; here any byte is a sign of life.
type link struct {
	net.Conn
	// leaving, if it is set at the close, has both sides read all that the other sent.
	leaving *atomic.Bool
}

func (l link) Close() error {
	tcp, ok := l.Conn.(quickio.Conn)
	if !ok || !l.leaving.Load() {
		return l.Conn.Close()
	}
	time.AfterFunc(pingInterval, func() { _ = tcp.Close() })
	return tcp.CloseWrite()
}

func (l link) Read(p []byte) (int, error) {
	// Several short waits rather than one long one, so that a pause of this
	// process uses up only one of them.
	for range silence / pingInterval {
		if err := l.SetReadDeadline(time.Now().Add(pingInterval)); err != nil {
			return 0, err
		}
		if n, err := l.Conn.Read(p); !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
	}
	_ = l.Close() // frees a writer that is stuck with the client's lock
	return 0, fmt.Errorf("the server has been silent for %s", silence)
}

func isFileError(err error) bool {
	_, ok := errors.AsType[*fs.PathError](err)
	return ok
}
