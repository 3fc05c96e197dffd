package oauth

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"
)

// callback is the loopback listener to which a login's browser comes back.
type callback struct {
	uri, state string
	// responses has room for the one response that counts.
	responses chan url.Values
	server    *http.Server
	serving   sync.WaitGroup
}

// listen opens the callback on a port, or with 0 on any.
func listen(ctx context.Context, port int) (*callback, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return nil, fmt.Errorf("listen for the login's answer: %w; free the port, or change oauth.callbackPort", err)
	}
	c := &callback{uri: "http://" + listener.Addr().String() + "/callback", state: rand.Text(), responses: make(chan url.Values, 1)}
	if port != 0 {
		// A fixed port goes with a client that a person registered, often for
		// another MCP client, and those spell the host this way.
		c.uri = fmt.Sprintf("http://localhost:%d/callback", port)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /callback", c.serve)
	c.server = &http.Server{Handler: mux, ReadHeaderTimeout: requestTimeout}
	c.serving.Go(func() { _ = c.server.Serve(listener) })
	return c, nil
}

func (c *callback) serve(w http.ResponseWriter, r *http.Request) {
	// Any web page can send a request here, so a stray one must not end the login.
	if !c.expects(r.URL.Query()) {
		http.Error(w, "This is not the login that toolberth is waiting for.", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	fmt.Fprintln(w, "toolberth has the answer. Close this page, and see the terminal for the outcome.")
	select {
	case c.responses <- r.URL.Query():
	default:
	}
}

func (c *callback) expects(response url.Values) bool {
	return subtle.ConstantTimeCompare([]byte(response.Get("state")), []byte(c.state)) == 1
}

// await returns the authorization response, from the browser or from paste.
func (c *callback) await(ctx context.Context, paste io.Reader) (url.Values, error) {
	pasted := make(chan string, 1)
	if paste != nil {
		go func() {
			for lines := bufio.NewScanner(paste); lines.Scan(); {
				if line := strings.Trim(lines.Text(), " \t\"'<>"); line != "" {
					pasted <- line
					return
				}
			}
		}()
	}
	select {
	case response := <-c.responses:
		return response, nil
	case line := <-pasted:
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

// close gives the browser a moment to get its page.
func (c *callback) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_, _ = c.server.Shutdown(ctx), c.server.Close()
	c.serving.Wait()
}
