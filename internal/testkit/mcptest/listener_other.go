//go:build !unix

package mcptest

import "net"

// stopListening has nothing to do where children inherit no sockets.
func stopListening(net.Listener) {}
