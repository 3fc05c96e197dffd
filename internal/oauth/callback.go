package oauth

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// callback is where a login's answer arrives: a loopback listener to which the
// browser comes back, or the terminal.
type callback struct {
	uri, path, state string
	// responses has room for the one response that counts.
	responses chan url.Values
	// detour, if set, may send the browser to another address in place of a response.
	detour atomic.Pointer[detour]

	server  *http.Server // nil if the answer can only be pasted
	serving sync.WaitGroup

	pasted chan string // nil until the terminal is read
	closed chan struct{}
}

// detour is a second authorization request, for when the first is refused.
type detour struct {
	when    func(response url.Values) bool
	address string
	taken   atomic.Bool
}

// listen opens the callback for a redirect URI, or with "" for one of its own on a
// port, or with 0 on any.
func listen(ctx context.Context, uri string, port int) (*callback, error) {
	if uri == "" && port != 0 {
		// A fixed port goes with a client that a person registered, often for
		// another MCP client, and those spell the host this way.
		uri = fmt.Sprintf("http://localhost:%d/callback", port)
	}
	u, err := url.Parse(cmp.Or(uri, "http://127.0.0.1:0/callback"))
	if err != nil {
		return nil, errors.New("oauth.redirectUri is not a URL")
	}
	c := &callback{uri: uri, path: cmp.Or(u.Path, "/"), state: rand.Text(), responses: make(chan url.Values, 1), closed: make(chan struct{})}
	address, needed := listenAddress(u, port)
	if address == "" {
		return c, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil && needed {
		return nil, fmt.Errorf("listen for the login's answer: %w; free the port, or change oauth.callbackPort or oauth.redirectUri", err)
	} else if err != nil {
		return c, nil //nolint:nilerr // the answer can be pasted
	}
	c.uri = cmp.Or(uri, "http://"+listener.Addr().String()+"/callback")
	c.server = &http.Server{Handler: http.HandlerFunc(c.serve), ReadHeaderTimeout: requestTimeout}
	c.serving.Go(func() { _ = c.server.Serve(listener) })
	return c, nil
}

// listenAddress returns the loopback address to which a redirect URI leads, itself or
// through a proxy to port, and whether the configuration names that port.
func listenAddress(u *url.URL, port int) (address string, named bool) {
	host := "127.0.0.1"
	if ip, err := netip.ParseAddr(u.Hostname()); err == nil && ip.IsLoopback() {
		host = ip.String()
	}
	switch local := u.Scheme == "http" && isLoopback(u); {
	case local && u.Port() != "":
		return net.JoinHostPort(host, u.Port()), true
	case port != 0:
		return net.JoinHostPort(host, strconv.Itoa(port)), true
	case local:
		return net.JoinHostPort(host, "80"), false
	}
	return "", false
}

func (c *callback) serve(w http.ResponseWriter, r *http.Request) {
	response := r.URL.Query()
	// Any web page can send a request here, so a stray one must not end the login.
	if r.Method != http.MethodGet || r.URL.Path != c.path || !c.expects(response) {
		http.Error(w, "This is not the login that toolberth is waiting for.", http.StatusBadRequest)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	if d := c.detour.Load(); d != nil && d.when(response) && !d.taken.Swap(true) {
		http.Redirect(w, r, d.address, http.StatusFound)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	fmt.Fprintln(w, "toolberth has the answer. Close this page, and see the terminal for the outcome.")
	select {
	case c.responses <- response:
	default:
	}
}

func (c *callback) expects(response url.Values) bool {
	return subtle.ConstantTimeCompare([]byte(response.Get("state")), []byte(c.state)) == 1
}

// await returns the authorization response, from the browser or from paste.
func (c *callback) await(ctx context.Context, paste io.Reader) (url.Values, error) {
	if paste != nil && c.pasted == nil {
		c.pasted = make(chan string)
		go c.read(paste)
	}
	select {
	case response := <-c.responses:
		return response, nil
	case line := <-c.pasted:
		u, err := url.Parse(line)
		if err != nil || !u.Query().Has("state") || u.Query().Has("code_challenge") {
			return nil, fmt.Errorf("what was pasted is not the login's answer; log in again, and paste the whole address that starts with %s", c.uri)
		}
		if !c.expects(u.Query()) {
			return nil, errors.New("the pasted address belongs to another login; log in again")
		}
		return u.Query(), nil
	case <-ctx.Done():
		return nil, fmt.Errorf("wait for the login in the browser: %w", ctx.Err())
	}
}

func (c *callback) read(paste io.Reader) {
	for lines := bufio.NewScanner(paste); lines.Scan(); {
		if line := strings.Trim(lines.Text(), " \t\"'<>"); line != "" {
			select {
			case c.pasted <- line:
			case <-c.closed:
				return
			}
		}
	}
}

// close gives the browser a moment to get its page.
func (c *callback) close() {
	close(c.closed)
	if c.server == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_, _ = c.server.Shutdown(ctx), c.server.Close()
	c.serving.Wait()
}
