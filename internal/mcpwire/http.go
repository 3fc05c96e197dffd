package mcpwire

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Origin returns a URL's scheme, host and port in one spelling. Credentials go
// only to the origin that they are for.
func Origin(u *url.URL) string {
	host := strings.ToLower(u.Host)
	if port := u.Port(); u.Scheme == "https" && port == "443" || u.Scheme == "http" && port == "80" {
		host = strings.TrimSuffix(host, ":"+port)
	}
	return u.Scheme + "://" + host
}

// RetryAfter reads a Retry-After header, which holds seconds or a date.
func RetryAfter(value string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(value); err == nil {
		return max(date.Sub(now), 0)
	}
	return 0
}

// The media types of a message, and of a stream of them.
const (
	TypeJSON   = "application/json"
	TypeEvents = "text/event-stream"
)

// MediaType returns the Content-Type in lower case, without its parameters.
func MediaType(h http.Header) string {
	media, _, _ := strings.Cut(FirstHeader(h, "Content-Type"), ";")
	return strings.ToLower(strings.TrimSpace(media))
}

// FirstHeader is [http.Header.Get] for a name that is in net/http's spelling already.
func FirstHeader(h http.Header, name string) string {
	if values := h[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// IsHeaderName reports whether HTTP allows name as the name of a header.
func IsHeaderName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
	})
}

// IsHeaderValue reports whether HTTP allows value in a header.
func IsHeaderValue(value string) bool {
	return !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f })
}
