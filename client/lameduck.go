package client

import (
	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/internal/rpc"
)

// LeaveNode moves a connection off a NATS node that is about to shut down, without losing the
// calls of the clients and workers that use it. Connect with nats.LameDuckModeHandler(LeaveNode).
func LeaveNode(nc *nats.Conn) {
	_ = rpc.Move(nc, nc.ForceReconnect) // or else it reconnects when the node closes it
}
