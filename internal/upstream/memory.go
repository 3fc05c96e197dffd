package upstream

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/lazyregexp"
)

const tailBytes = 8 << 10

// stackFrame is a line of a trace of Node, Java or .NET. Those follow their cause, and would crowd it out.
var stackFrame = lazyregexp.New(`(?m)^[ \t]+at .*\n`)

// Memory is what outlasts a connection to one endpoint: how the server was last
// reached, and what its latest children printed. The zero value is ready to use.
type Memory struct {
	// probeWasBusy says that the latest probe got a status such as 429 or 503.
	probeWasBusy atomic.Bool

	mu       sync.Mutex
	worked   approach
	children [2]*output // the previous child's, which says why it died, and the latest's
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

func (m *Memory) newOutput(s *secrets) *output {
	o, forAdmins := &output{forAnyone: s}, &secrets{endpoint: s.endpoint, forAdmins: true}
	for _, t := range []*tail{&o.noise, &o.prompt, &o.stderr} {
		t.secrets, t.margin = forAdmins, forAdmins.margin()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.children = [2]*output{m.children[1], o}
	return o
}

// Stderr returns the tail of what the server's latest children wrote to standard
// error, and to standard output outside the protocol, with secrets struck.
func (m *Memory) Stderr() string {
	if m == nil {
		return ""
	}
	m.mu.Lock()
	children := m.children
	m.mu.Unlock()
	return lastBytes(children[0].String()+children[1].String(), tailBytes)
}

// output is what one child printed. Each source has a tail of its own, since a
// write by one in the middle of another's secret would hide it from striking.
type output struct {
	noise, prompt, stderr tail
	forAnyone             *secrets
}

func (o *output) String() string {
	if o == nil {
		return ""
	}
	// A flood on one leaves room for the other.
	noise, stderr := o.noise.String()+o.prompt.String(), o.stderr.String()
	noise = lastBytes(noise, max(tailBytes/4, tailBytes-len(stderr)))
	return noise + lastBytes(stderr, tailBytes-len(noise))
}

// lastLines returns the end of the output, for an error message. That is stored in the
// server's record, which more than admins can read.
func (o *output) lastLines() string {
	text := stackFrame.ReplaceAllString(o.forAnyone.strike(withoutLoginLinks(o.String()), 0), "")
	lines := strings.Split(strings.TrimSpace(lastBytes(text, 1<<10)), "\n")
	return strings.Join(lines[max(0, len(lines)-12):], "\n")
}

func lastBytes(text string, n int) string {
	return strings.ToValidUTF8(text[max(0, len(text)-n):], "")
}

// tail keeps the end of a stream. It strikes when read, so a flood costs only a copy.
type tail struct {
	secrets *secrets
	margin  int

	mu  sync.Mutex
	raw []byte
}

func (t *tail) Write(p []byte) (int, error) {
	keep := tailBytes + t.margin
	t.mu.Lock()
	defer t.mu.Unlock()
	t.raw = append(t.raw, p[max(0, len(p)-keep):]...)
	if len(t.raw) > 2*keep {
		t.raw = append(t.raw[:0], t.raw[len(t.raw)-keep:]...)
	}
	return len(p), nil
}

func (t *tail) reset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.raw = nil
}

func (t *tail) String() string {
	t.mu.Lock()
	raw := string(t.raw)
	t.mu.Unlock()
	// Striking again finds a secret that had colour codes inside it.
	text := t.secrets.strike(printable(t.secrets.strike(raw, max(0, len(raw)-tailBytes))), 0)
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text
}
