package embedded

import (
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// LastStartFile is an entry of the data folder that a [Check] may write. Its name has the
// first release remove it at each start, so while it is there that release has not run.
const LastStartFile = beaconPrefix + "second-copy.lock"

// Check examines the store before each start of the server, which its error prevents. Until
// it calls open the store's files are at rest. Open starts a server that only the returned
// connection reaches, and that ends when the check does.
type Check func(open func() (*nats.Conn, error)) error

func (s *Server) runCheck() error {
	if s.check == nil {
		return nil
	}
	var private *server.Server
	var nc *nats.Conn
	defer func() {
		if private != nil {
			nc.Close()
			stop(private)
		}
	}()
	return s.check(func() (_ *nats.Conn, err error) {
		options := s.options.Clone()
		options.ServerName = "toolberth-check"
		if private, _, err = s.launch(options); err != nil {
			return nil, err
		}
		nc, err = nats.Connect("", nats.InProcessServer(private), nats.UserInfo(options.Username, options.Password),
			nats.Timeout(time.Minute), nats.NoReconnect())
		return nc, err
	})
}
