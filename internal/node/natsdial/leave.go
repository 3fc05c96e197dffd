package natsdial

import (
	"log/slog"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/internal/rpc"
)

// spreadTime is how long a cluster is given to learn of a new subscription.
const spreadTime = 250 * time.Millisecond

// leaver moves a connection off a NATS node that has said that it will shut down.
type leaver struct {
	log *slog.Logger
	// leaving is set while the old link is being closed on purpose.
	leaving *atomic.Bool
}

// leave is a lame-duck handler. The node takes no new clients by then, so whatever answers is another.
func (l leaver) leave(nc *nats.Conn) {
	log := l.log.With("url", Redact(nc.ConnectedUrl()))
	standby, err := standbyOptions(nc).Connect()
	if err != nil {
		log.Warn("this NATS node is shutting down, and no other answers", "error", err)
		return
	}
	defer standby.Close()
	log.Info("this NATS node is shutting down; moving to another")
	endBridge, err := rpc.Bridge(nc, standby)
	defer endBridge()
	if err == nil {
		err = standby.FlushTimeout(silence)
	}
	if err != nil {
		log.Warn("calls may be cut off in the move", "error", err)
	}
	time.Sleep(spreadTime)

	l.leaving.Store(true)
	err = nc.ForceReconnect()
	l.leaving.Store(false)
	// A flush is answered once the new link has every subscription.
	if err == nil && nc.FlushTimeout(silence) == nil {
		time.Sleep(spreadTime)
	}
}

// standbyOptions are those of a brief second connection, to any node that nc knows.
func standbyOptions(nc *nats.Conn) nats.Options {
	o := nc.Opts
	o.AllowReconnect, o.LameDuckModeHandler, o.DisconnectedErrCB = false, nil, nil
	o.Servers = append([]string{}, o.Servers...)
	current, err := url.Parse(nc.ConnectedUrl())
	for _, discovered := range nc.DiscoveredServers() {
		if u, malformed := url.Parse(discovered); err == nil && malformed == nil {
			u.User = current.User
			o.Servers = append(o.Servers, u.String())
		}
	}
	return o
}
