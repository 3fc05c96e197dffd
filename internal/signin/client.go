package signin

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/toolberth/toolberth/internal/netaddr"
)

const (
	maxRedirects = 10
	maxURL       = 512
	maxName      = 80

	// dashboardID is the client ID of the gateway's own page, which needs no consent.
	dashboardID = "dashboard"
)

// client is a program that asks for a grant.
type client struct {
	Name      string   `json:"name"`
	Redirects []string `json:"redirects"`
}

// newClient checks what a client says of itself.
func newClient(name string, redirects []string) (client, error) {
	if len(redirects) == 0 || len(redirects) > maxRedirects {
		return client{}, fmt.Errorf("redirect_uris must have from 1 to %d URIs", maxRedirects)
	}
	for _, redirect := range redirects {
		if err := checkRedirect(redirect); err != nil {
			return client{}, err
		}
	}
	return client{cmp.Or(printable(name), "An unnamed client"), redirects}, nil
}

// browserSchemes are those that a browser would run or load itself, and not hand to an app.
var browserSchemes = []string{"about", "blob", "data", "file", "filesystem", "ftp", "javascript", "vbscript", "view-source", "ws", "wss"}

func checkRedirect(redirect string) error {
	u, err := url.Parse(redirect)
	switch {
	case len(redirect) > maxURL:
		return fmt.Errorf("a redirect URI is longer than %d bytes", maxURL)
	case err != nil || u.Scheme == "" || u.User != nil || strings.ContainsFunc(redirect, func(r rune) bool { return r <= ' ' || r > '~' || r == '#' || r == '\\' }):
		return errors.New("a redirect URI must be absolute and in ASCII, with no user name and no fragment")
	case slices.Contains(browserSchemes, u.Scheme), u.Scheme == "http" && !onLoopback(u), u.Scheme == "https" && u.Hostname() == "":
		return errors.New("a redirect URI must be https, or http on loopback, or have the scheme of an app")
	}
	return nil
}

func onLoopback(u *url.URL) bool { return u.Scheme == "http" && netaddr.IsLoopback(u.Hostname()) }

// allows reports whether a code may go to this URI: one of the client's own, letter for letter.
// On loopback the port may differ, since a program there takes whichever is free (RFC 8252).
func (c client) allows(redirect string) bool {
	return checkRedirect(redirect) == nil &&
		slices.ContainsFunc(c.Redirects, func(own string) bool { return withoutLoopbackPort(own) == withoutLoopbackPort(redirect) })
}

func withoutLoopbackPort(redirect string) string {
	u, err := url.Parse(redirect)
	if err != nil || !onLoopback(u) || u.Port() == "" {
		return redirect
	}
	return strings.Replace(redirect, u.Host, strings.TrimSuffix(u.Host, ":"+u.Port()), 1)
}

// printable returns a name that another party chose, short and without what could move or hide other text.
func printable(name string) string {
	runes := slices.DeleteFunc([]rune(strings.Join(strings.Fields(name), " ")), func(r rune) bool { return !unicode.IsPrint(r) })
	if len(runes) > maxName {
		return string(runes[:maxName]) + "…"
	}
	return string(runes)
}
