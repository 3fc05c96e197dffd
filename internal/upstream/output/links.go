package output

import (
	"bytes"
	"io"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/lazyregexp"
)

// A child that needs a login often prints a link, and answers nothing until a person has
// followed it. Whoever does lends the child an account, so the link is for admins.

var (
	link      = lazyregexp.New(`https?://[^\s<>"'\x60\\]*[^\s<>"'\x60\\.,;:!)\]]`)
	loginWord = lazyregexp.New(`(?i)auth|log.?in|sign.?in|device|consent|activat|verif|visit|browser`)
)

// loginLinks returns the links in a text that seem to be for a login, by their own words
// or by those of their line and the one before.
func loginLinks(text string) (links []string) {
	before := ""
	for line := range strings.Lines(text) {
		if loginWord.MatchString(before + line) {
			links = append(links, link.FindAllString(line, -1)...)
		}
		if strings.TrimSpace(line) != "" {
			before = line
		}
	}
	return links
}

// LoginLink returns the login link that the latest child has printed, or "". Of several,
// such as the provider's address and a callback's, the longest is the one to follow.
func (h *History) LoginLink() (longest string) {
	h.mu.Lock()
	latest := h.children[1]
	h.mu.Unlock()
	for _, found := range loginLinks(latest.text()) {
		if len(found) >= len(longest) {
			longest = found
		}
	}
	return longest
}

// withoutLoginLinks cuts each login link down to its origin.
func withoutLoginLinks(text string) string {
	links := loginLinks(text)
	return link.ReplaceAllStringFunc(text, func(found string) string {
		parts := strings.SplitN(found, "/", 4)
		if origin, _, hasQuery := strings.Cut(strings.Join(parts[:3], "/"), "?"); slices.Contains(links, found) && (len(parts) > 3 || hasQuery) {
			return origin + "/…"
		}
		return found
	})
}

// promptReader passes a child's standard output on. Until the child speaks MCP it also keeps
// the line that has been begun, since a prompt ends in no newline.
type promptReader struct {
	from   io.Reader
	prompt *tail // nil once the child has spoken
}

func (r *promptReader) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	switch text := p[:n]; {
	case r.prompt == nil:
	case bytes.Contains(text, []byte(`"jsonrpc"`)):
		r.prompt.reset()
		r.prompt = nil
	default:
		end := bytes.LastIndexByte(text, '\n')
		if end >= 0 {
			r.prompt.reset()
		}
		_, _ = r.prompt.Write(text[end+1:]) // a tail never fails
	}
	return n, err
}
