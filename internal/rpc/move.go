package rpc

import (
	"fmt"
	"net/url"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// spreadTime is how long a cluster is given to learn of a new subscription.
	spreadTime = 250 * time.Millisecond
	// moveTimeout bounds each wait for a node during a move.
	moveTimeout = 4 * time.Second
)

// Move takes a connection off a NATS node that has said that it will shut down, by calling
// reconnect, and loses no call on the way. The node takes no new clients by then, so
// whatever answers is another. If none does, the connection stays.
func Move(nc *nats.Conn, reconnect func() error) error {
	standby, err := standbyOptions(nc).Connect()
	if err != nil {
		return fmt.Errorf("no other node answers: %w", err)
	}
	defer standby.Close()
	end, err := bridge(nc, standby)
	defer end()
	if err != nil {
		return err
	}
	if err := awaitSubscriptions(standby); err != nil {
		return err
	}
	if err := reconnect(); err != nil {
		return err
	}
	return awaitSubscriptions(nc)
}

// awaitSubscriptions returns once every node should be routing to the connection.
func awaitSubscriptions(nc *nats.Conn) error {
	err := nc.FlushTimeout(moveTimeout)
	time.Sleep(spreadTime)
	return err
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
