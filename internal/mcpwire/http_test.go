package mcpwire

import (
	"net/url"
	"testing"
	"time"
)

func TestRetryAfterReadsSecondsAndDates(t *testing.T) {
	t.Parallel()
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for value, want := range map[string]time.Duration{
		"3": 3 * time.Second, "Thu, 01 Jan 2026 00:01:00 GMT": time.Minute, "Wed, 01 Jan 2025 00:00:00 GMT": 0, "-1": 0, "soon": 0,
	} {
		if got := RetryAfter(value, now); got != want {
			t.Errorf("RetryAfter(%q) = %v, want %v", value, got, want)
		}
	}
}

func TestOriginDropsOnlyTheSchemesOwnPort(t *testing.T) {
	t.Parallel()
	for address, want := range map[string]string{
		"https://me:pw@A.test:443/x?y": "https://a.test", "http://a.test:80": "http://a.test",
		"https://a.test:80": "https://a.test:80", "http://a.test:443": "http://a.test:443", "http://[::1]:8080": "http://[::1]:8080",
	} {
		u, err := url.Parse(address)
		if err != nil {
			t.Fatal(err)
		}
		if got := Origin(u); got != want {
			t.Errorf("Origin(%s) = %s, want %s", address, got, want)
		}
	}
}
