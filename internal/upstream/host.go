package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/netguard"
	"github.com/toolberth/toolberth/internal/redact"
)

const (
	// hostTimeout is how long a probe waits for a connection.
	hostTimeout = 10 * time.Second
	// hostHold is how long a host must then keep the connection open. A forwarded port
	// with nothing behind it accepts, and hangs up.
	hostHold = 250 * time.Millisecond
)

var (
	defaultPorts = map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}
	errHungUp    = errors.New("it hangs up before any request is sent")
)

// Host is what is dialled to reach a server: its origin, or the proxy on the way.
// Hosts can be compared. What is dialled under a guard is a host of its own.
type Host struct {
	scheme, address string
	guard           *netguard.Guard
}

// HostOf returns an endpoint's host, or false if it has none that can be probed.
func HostOf(e events.Endpoint, guard *netguard.Guard) (Host, bool) {
	u, err := url.Parse(e.URL)
	if err != nil || e.Command != "" {
		return Host{}, false
	}
	if guard == nil {
		proxy, err := http.ProxyFromEnvironment(&http.Request{URL: u})
		if err != nil {
			return Host{}, false
		}
		u = cmp.Or(proxy, u)
	}
	name, port := strings.ToLower(u.Hostname()), cmp.Or(u.Port(), defaultPorts[u.Scheme])
	// Only net/http knows how it spells an international name to the resolver.
	if name == "" || port == "" || strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
		return Host{}, false
	}
	return Host{scheme: u.Scheme, address: net.JoinHostPort(name, port), guard: guard}, true
}

// Probe returns why the host is down, or nil. It connects and sends nothing, so what it finds
// holds for every server there. The guard's refusal and this process's lack of descriptors
// say nothing of the host.
func (h Host) Probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, hostTimeout)
	defer cancel()
	conn, err := poolFor(h.guard, nil).Transport.DialContext(ctx, "tcp", h.address)
	if errors.Is(err, netguard.ErrForbidden) || shortOfDescriptors(err) {
		return nil
	}
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetReadDeadline(time.Now().Add(hostHold))
	if _, err := conn.Read(make([]byte, 1)); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("%s: %w", h.address, errHungUp)
	}
	return nil
}

// HostDown words the error of a [Host.Probe] as the failure of one server there.
func HostDown(e events.Endpoint, probe error) *Error {
	return networkError(probe, false, redact.New(&e))
}

// Unanswered reports whether nothing came from the server, so that the fault may be its
// host's. Any HTTP status is an answer: a balancer's 502 may be for one route.
func (e *Error) Unanswered() bool {
	switch e.Cause {
	case events.CauseUnreachable, events.CauseDNS, events.CauseTransport, events.CauseTimeout:
		return e.status == 0 && e.RetryAfter == 0
	}
	return false
}
