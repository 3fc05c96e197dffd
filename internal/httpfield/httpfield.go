// Package httpfield has the rules of HTTP that both an MCP connection and an OAuth
// login follow.
package httpfield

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
