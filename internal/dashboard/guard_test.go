package dashboard

import (
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
)

var routes = map[string]access.Role{
	"GET me":                   access.Read,
	"GET live?view=servers":    access.Read,
	"GET catalog?server=up":    access.Read,
	"GET history?server=up":    access.Read,
	"GET diff?server=up":       access.Read,
	"GET definition?server=up": access.Read,

	"POST call?server=up&tool=echo": access.Call,

	"GET held?server=up":       access.Admin,
	"POST refresh?server=up":   access.Admin,
	"POST reconnect?server=up": access.Admin,
	"POST approve?server=up":   access.Admin,
}

func TestEveryRouteNeedsATokenOfItsRole(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	up := s.add("acme", events.Spec{Name: "up"}, "echo")
	roles := []access.Role{access.Read, access.Call, access.Admin}
	for rank, role := range roles {
		u := s.user(access.Token{Role: role})
		for route, needed := range routes {
			user{site: s}.want(http.StatusUnauthorized, route, "{}")
			user{site: s, token: u.token + "x"}.want(http.StatusUnauthorized, route, "{}")
			status, body := s.send(u.request(t.Context(), route, "{}"))
			if allowed := rank >= slices.Index(roles, needed); allowed == (status == http.StatusForbidden) || status == http.StatusUnauthorized {
				t.Errorf("%s as %s: %d %s", route, role, status, body)
			}
		}
	}
	if counts := up.Counts(); counts.Executions != 2 || counts.Connections != 2 {
		t.Errorf("want a call each from two roles and one reconnect, and the server saw %+v", counts)
	}
}

func TestAnotherSiteCannotUseAnOpenListener(t *testing.T) {
	t.Parallel()
	s := newSite(t, func(s *site, o *Options) { o.Open = s.directory.Local("acme") })
	up := s.add("acme", events.Spec{Name: "up"}, "echo")
	anyone := user{site: s}
	for name, forge := range map[string]func(http.Header){
		"a form":           func(h http.Header) { h.Del(pageHeader) },
		"another site":     func(h http.Header) { h.Set("Sec-Fetch-Site", "cross-site") },
		"another port":     func(h http.Header) { h.Set("Sec-Fetch-Site", "same-site") },
		"an older browser": func(h http.Header) { h.Set("Origin", "https://elsewhere.example") },
	} {
		for route := range routes {
			r := anyone.request(t.Context(), route, "{}")
			forge(r.Header)
			if status, _ := s.send(r); status != http.StatusForbidden {
				t.Errorf("%s from %s: status %d", route, name, status)
			}
		}
	}
	anyone.want(http.StatusMethodNotAllowed, "GET call?server=up&tool=echo", "{}")
	anyone.want(http.StatusOK, "POST call?server=up&tool=echo", "{}")
	if counts := up.Counts(); counts.Executions != 1 || counts.Connections != 1 {
		t.Errorf("want only the page's own call, and the server saw %+v", counts)
	}
}

func TestThePageLoadsOnlyItsOwnFilesUnderAStrictPolicy(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	get := func(path, tag string) (int, http.Header, string) {
		r := must(http.NewRequestWithContext(t.Context(), "GET", s.web.URL+path, nil))
		r.Header.Set("If-None-Match", tag)
		response, err := s.web.Client().Do(r)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		return response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)))
	}
	reference := regexp.MustCompile(`(?:(?:src|href)="|from ')(?:ui/|\./)?([^"']+)`)
	paths, seen := []string{"/"}, map[string]bool{}
	for i := 0; i < len(paths); i++ {
		status, header, body := get(paths[i], "")
		if status != http.StatusOK || header.Get("Content-Type") == "" || header.Get("X-Content-Type-Options") != "nosniff" {
			t.Fatalf("%s: %d %v", paths[i], status, header)
		}
		csp := header.Get("Content-Security-Policy")
		for _, rule := range []string{"default-src 'none'", "frame-ancestors 'none'", "require-trusted-types-for 'script'"} {
			if !strings.Contains(csp, rule) || strings.Contains(csp, "unsafe") {
				t.Errorf("%s has the policy %q, want %s and nothing unsafe", paths[i], csp, rule)
			}
		}
		if status, _, _ := get(paths[i], header.Get("ETag")); status != http.StatusNotModified {
			t.Errorf("%s, already cached: status %d", paths[i], status)
		}
		for _, match := range reference.FindAllStringSubmatch(body, -1) {
			if !seen[match[1]] {
				paths, seen[match[1]] = append(paths, "/ui/"+match[1]), true
			}
		}
	}
	if embedded := must(files.ReadDir("ui")); len(embedded) != len(paths) {
		t.Errorf("%d files are embedded, and the page uses %v", len(embedded), paths)
	}
	// MCP clients look here, and must not take the page for an answer.
	if status, _, _ := get("/.well-known/oauth-protected-resource", ""); status != http.StatusNotFound {
		t.Errorf("an unknown path: status %d", status)
	}
}

func TestActsCountAgainstTheRateLimitAndLookingDoesNot(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	up := s.add("acme", events.Spec{Name: "up"}, "echo")
	u := s.user(access.Token{Role: access.Admin, Rate: access.Rate{Count: 1, Per: time.Hour}})
	u.want(http.StatusOK, "GET catalog?server=up", "")
	u.want(http.StatusOK, "POST call?server=up&tool=echo", "{}")
	u.want(http.StatusTooManyRequests, "POST call?server=up&tool=echo", "{}")
	u.want(http.StatusTooManyRequests, "POST refresh?server=up", "")
	u.want(http.StatusOK, "GET catalog?server=up", "")
	if ran := up.Executions("echo"); ran != 1 {
		t.Errorf("the tool ran %d times", ran)
	}
}
