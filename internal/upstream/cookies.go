package upstream

import (
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/internal/redact"
)

// Caps on the cookies of one connection. A cookie that would pass one is ignored.
const maxCookies, maxCookieBytes = 50, 16 << 10

// cookies keeps what a server sets for one connection, such as a load balancer's
// choice of replica. A connection has one origin and one identity.
type cookies struct {
	// host is the configured Host header, under which the server knows itself.
	host    string
	secrets *redact.Secrets

	jar atomic.Pointer[cookiejar.Jar] // nil until a cookie is set
	// kept counts what is in the jar, which has no bound of its own.
	mu   sync.Mutex
	kept map[cookieKey]keptCookie
}

type cookieKey struct{ name, domain, path string }

type keptCookie struct {
	// previous is still a secret: a request under way may have carried it.
	value, previous string
	expires         time.Time
}

func (c keptCookie) expired() bool { return !c.expires.IsZero() && !c.expires.After(time.Now()) }

// addTo returns h with the cookies for u. It does not change h. A cookie of the
// server's replaces a configured one of the same name.
func (c *cookies) addTo(h http.Header, u *url.URL) http.Header {
	jar := c.jar.Load()
	if jar == nil {
		return h
	}
	set := jar.Cookies(c.named(u))
	if len(set) == 0 {
		return h
	}
	var pairs []string
	for pair := range strings.SplitSeq(h.Get("Cookie"), ";") {
		pair = strings.TrimSpace(pair)
		name, _, _ := strings.Cut(pair, "=")
		if pair != "" && !slices.ContainsFunc(set, func(s *http.Cookie) bool { return s.Name == name }) {
			pairs = append(pairs, pair)
		}
	}
	for _, cookie := range set {
		value := cookie.Value
		if cookie.Quoted {
			value = `"` + value + `"`
		}
		pairs = append(pairs, cookie.Name+"="+value)
	}
	h = maps.Clone(h)
	h["Cookie"] = []string{strings.Join(pairs, "; ")}
	return h
}

// keep stores the cookies of a response from u, whatever its status.
func (c *cookies) keep(resp *http.Response, u *url.URL) {
	if resp.Header["Set-Cookie"] == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.kept == nil {
		jar, _ := cookiejar.New(nil) // it never fails
		c.jar.Store(jar)
		c.kept = map[cookieKey]keptCookie{}
	}
	maps.DeleteFunc(c.kept, func(_ cookieKey, kept keptCookie) bool { return kept.expired() })
	for _, cookie := range resp.Cookies() {
		if c.admitLocked(cookie, u) {
			c.jar.Load().SetCookies(c.named(u), []*http.Cookie{cookie})
		}
	}
	var values []redact.Cookie
	for key, kept := range c.kept {
		values = append(values, redact.Cookie{Name: key.name, Value: kept.value}, redact.Cookie{Name: key.name, Value: kept.previous})
	}
	c.secrets.SetCookies(values)
}

// admitLocked counts a cookie, and reports whether there is room for it.
func (c *cookies) admitLocked(cookie *http.Cookie, u *url.URL) bool {
	key := cookieKey{cookie.Name, cookie.Domain, cookie.Path}
	if !strings.HasPrefix(key.path, "/") {
		key.path = u.Path[:max(0, strings.LastIndex(u.Path, "/"))]
	}
	next := keptCookie{value: cookie.Value, previous: c.kept[key].value, expires: cookie.Expires}
	if cookie.MaxAge != 0 {
		next.expires = time.Now().Add(time.Duration(min(cookie.MaxAge, 1<<30)) * time.Second)
	}
	if next.expired() {
		delete(c.kept, key)
		return true
	}
	count, size := 1, len(cookie.Raw)
	for other, kept := range c.kept {
		if other != key {
			count, size = count+1, size+len(other.name)+len(other.domain)+len(other.path)+len(kept.value)
		}
	}
	if count > maxCookies || size > maxCookieBytes {
		return false
	}
	c.kept[key] = next
	return true
}

func (c *cookies) named(u *url.URL) *url.URL {
	if c.host == "" {
		return u
	}
	return &url.URL{Scheme: u.Scheme, Host: c.host, Path: u.Path}
}
