package upstream

import (
	"sync"
	"sync/atomic"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/upstream/output"
)

// Memory is what outlasts a connection to one endpoint: how the server was last
// reached, and what its latest children printed. The zero value is ready to use.
type Memory struct {
	// probeWasBusy says that the latest probe got a status such as 429 or 503.
	probeWasBusy atomic.Bool
	printed      output.History

	mu     sync.Mutex
	worked approach
}

// approach is a way to open a connection.
type approach struct {
	transport events.Transport
	skipProbe bool
}

func (m *Memory) recall() approach {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.worked
}

func (m *Memory) remember(a approach) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.worked = a
}

// Stderr returns the tail of what the server's latest children wrote to standard
// error, and to standard output outside the protocol, with secrets struck.
func (m *Memory) Stderr() string {
	if m == nil {
		return ""
	}
	return m.printed.String()
}

// LoginLink returns the login link that the latest child has printed, or "".
func (m *Memory) LoginLink() string { return m.printed.LoginLink() }
