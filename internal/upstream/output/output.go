// Package output keeps the end of what a server's children print outside the protocol,
// and gives it out with secrets struck.
package output

import (
	"io"
	"strings"
	"sync"

	"github.com/toolberth/toolberth/internal/lazyregexp"
	"github.com/toolberth/toolberth/internal/redact"
)

const tailBytes = 8 << 10

// stackFrame is a line of a trace of Node, Java or .NET. Those follow their cause, and would crowd it out.
var stackFrame = lazyregexp.New(`(?m)^[ \t]+at .*\n`)

// History has the output of an endpoint's two latest children. The zero value is ready to use.
type History struct {
	mu       sync.Mutex
	children [2]*Child // the previous child's, which says why it died, and the latest's
}

// Begin returns the output of a new child, whose secrets are s.
func (h *History) Begin(s *redact.Secrets) *Child {
	c, forAdmins := &Child{forAnyone: s}, s.ForAdmins()
	for _, t := range []*tail{&c.noise, &c.prompt, &c.stderr} {
		t.secrets, t.margin = forAdmins, forAdmins.Margin()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.children = [2]*Child{h.children[1], c}
	return c
}

// String returns the tail of both children's output, for admins.
func (h *History) String() string {
	h.mu.Lock()
	children := h.children
	h.mu.Unlock()
	return lastBytes(children[0].text()+children[1].text(), tailBytes)
}

// Child is what one child printed. Each source has a tail of its own, since a
// write by one in the middle of another's secret would hide it from striking.
type Child struct {
	noise, prompt, stderr tail
	forAnyone             *redact.Secrets
}

// Stderr returns the writer for the child's standard error.
func (c *Child) Stderr() io.Writer { return &c.stderr }

// Stdout passes the child's standard output on, and keeps a prompt that it finds there.
func (c *Child) Stdout(from io.Reader) io.Reader { return &promptReader{from: from, prompt: &c.prompt} }

// Noise keeps a line of standard output that was not MCP.
func (c *Child) Noise(line []byte) {
	_, _ = c.noise.Write(line) // a tail never fails
	_, _ = c.noise.Write([]byte("\n"))
}

func (c *Child) text() string {
	if c == nil {
		return ""
	}
	// A flood on one leaves room for the other.
	noise, stderr := c.noise.String()+c.prompt.String(), c.stderr.String()
	noise = lastBytes(noise, max(tailBytes/4, tailBytes-len(stderr)))
	return noise + lastBytes(stderr, tailBytes-len(noise))
}

// LastLines returns the end of the output, for an error message. That is stored in the
// server's record, which more than admins can read.
func (c *Child) LastLines() string {
	text := stackFrame.ReplaceAllString(c.forAnyone.Strike(withoutLoginLinks(c.text()), 0), "")
	lines := strings.Split(strings.TrimSpace(lastBytes(text, 1<<10)), "\n")
	return strings.Join(lines[max(0, len(lines)-12):], "\n")
}

func lastBytes(text string, n int) string {
	return strings.ToValidUTF8(text[max(0, len(text)-n):], "")
}

// tail keeps the end of a stream. It strikes when read, so a flood costs only a copy.
type tail struct {
	secrets *redact.Secrets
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
	text := t.secrets.Strike(redact.Printable(t.secrets.Strike(raw, max(0, len(raw)-tailBytes))), 0)
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text
}
