//go:build !unix

package inline

import "net"

// Here an idle socket cannot be looked at without waiting, so every request is
// left to net/http.
const canPeek = false

func peeker(net.Conn) func() bool { return func() bool { return false } }
