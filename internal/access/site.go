package access

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/glob"
)

// Site says under which names a listener may be reached, and by which web pages.
type Site struct {
	// Loopback says that the listener is bound to a loopback address.
	Loopback bool
	// Hosts are globs of host names, allowed besides localhost and IP addresses.
	// A listener off loopback with none allows any name: it cannot know its own,
	// and it always asks for a token, which a page that rebinds a name lacks.
	Hosts []string
	// Origins are globs of the origins whose pages may call the listener, besides its own.
	Origins []string
	// Public, if set, is allowed as a host and as an origin.
	Public PublicURL
}

// Check reports a host or an origin that no request could match.
func (s Site) Check() error {
	for _, host := range s.Hosts {
		if host == "" || strings.ContainsAny(host, "/: ") {
			return fmt.Errorf("--allow-host %q is not a host name: write it with no scheme or port, as in mcp.example.com or *.example.com", host)
		}
	}
	for _, origin := range s.Origins {
		if scheme, host, _ := strings.Cut(origin, "://"); origin != "*" && (scheme == "" || host == "" || strings.ContainsAny(host, "/ ")) {
			return fmt.Errorf("--allow-origin %q is not an origin: write a scheme, a host and no path, as in https://app.example.com", origin)
		}
	}
	return nil
}

// Guard refuses requests for a foreign Host, which is how DNS rebinding shows,
// and from a foreign Origin. It answers CORS for the origins that are allowed.
// Health probes pass under any name, since they disclose nothing.
func (s Site) Guard(next http.Handler) http.Handler {
	hosts, origins := lower(s.Hosts), lower(s.Origins)
	anyHost := !s.Loopback && len(hosts) == 0
	if public, err := url.Parse(string(s.Public)); err == nil && public.Host != "" {
		hosts = append(hosts, public.Hostname())
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		probe := r.URL.Path == "/healthz" || r.URL.Path == "/readyz"
		if !anyHost && !probe && !hostAllowed(hosts, r.Host) {
			http.Error(w, "This listener does not answer to that host name. Start it with --allow-host NAME to add one.", http.StatusForbidden)
			return
		}
		if origin := r.Header.Get("Origin"); origin != "" && origin != string(s.Public) && !sameOrigin(origin, r.Host) {
			if origin == "null" || !glob.Match(origins, strings.ToLower(origin)) {
				http.Error(w, "Pages of that origin may not call this listener. Start it with --allow-origin ORIGIN to add one.", http.StatusForbidden)
				return
			}
			if answerCORS(w, r, origin) {
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}

func lower(globs []string) []string {
	globs = slices.Clone(globs)
	for i := range globs {
		globs[i] = strings.ToLower(globs[i])
	}
	return globs
}

func hostAllowed(globs []string, hostPort string) bool {
	host, _, err := net.SplitHostPort(hostPort)
	if err != nil {
		host = strings.Trim(hostPort, "[]")
	}
	// An address cannot be rebound.
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	return host == "localhost" || glob.Match(globs, host)
}

// sameOrigin leaves the scheme out, since a proxy in front may have ended TLS.
func sameOrigin(origin, host string) bool {
	u, err := url.Parse(origin)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && strings.EqualFold(u.Host, host)
}

// answerCORS lets a page read the response, and reports whether the request was
// a preflight, which it answers. Cookies are never allowed.
func answerCORS(w http.ResponseWriter, r *http.Request, origin string) bool {
	h := w.Header()
	h.Add("Vary", "Origin")
	h.Set("Access-Control-Allow-Origin", origin)
	h.Set("Access-Control-Expose-Headers", "Mcp-Session-Id, Mcp-Protocol-Version, WWW-Authenticate, Retry-After")
	if r.Method != http.MethodOptions || r.Header.Get("Access-Control-Request-Method") == "" {
		return false
	}
	h.Set("Access-Control-Allow-Methods", "GET, POST, PUT, DELETE")
	h.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	h.Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
	return true
}
