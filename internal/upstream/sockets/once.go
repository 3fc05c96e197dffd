package sockets

import (
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/toolberth/toolberth/internal/upstream/batch"
)

// repeatableHeader, with a nil value, is net/http's mark of a request that may be
// sent again when an idle socket proves dead. It is never written.
const repeatableHeader = "Idempotency-Key"

// MarkRepeatable says that a request with this header does no harm if it arrives twice.
func MarkRepeatable(h http.Header) { h[repeatableHeader] = nil }

// Unsent reports whether a route's error is that of a request of which no byte was written.
func Unsent(err error) bool {
	_, unsent := errors.AsType[notSent](err)
	return unsent
}

// Untaken reports whether a route's error is that of a request which the server did not process.
func Untaken(err error) bool { return untakenStream.MatchString(err.Error()) }

// notSent is a RoundTripper's error for a request of which no byte was written.
type notSent interface {
	error
	NotSent()
}

type noSocketError struct{ error }

func (noSocketError) NotSent()        {}
func (e noSocketError) Unwrap() error { return e.error }

// untakenStream matches net/http's words for a request that an HTTP/2 server says
// it did not process, or whose socket was closing before it was written. It wants to
// rewind a body without GetBody only in that last case. If the words change, such a
// call is only reported as unknown.
var untakenStream = regexp.MustCompile(`^http2: Transport: cannot retry err \[.*(graceful shutdown GOAWAY|REFUSED_STREAM|conn not usable)` +
	`|^net/http: cannot rewind body after connection loss$`)

// maxTries is how often a request that was not taken is sent. A refusal says that the
// server is busy, but one that retires its sockets often may turn a request away from
// several in a row.
func maxTries(err error) int {
	if strings.Contains(err.Error(), "REFUSED_STREAM") {
		return 3
	}
	return 30
}

// atMostOnce makes the standard transport deliver a request to one server at most
// once, unless it is repeatable. It is sent again only if none of it was written or
// the server says that it took none of it, so it may have run exactly when its last
// try got a socket. Otherwise the error is [notSent]. A body must have GetBody.
type atMostOnce struct {
	standard *http.Transport
	// http2 says whether the latest response came over HTTP/2.
	http2 atomic.Bool
}

func (t *atMostOnce) RoundTrip(original *http.Request) (*http.Response, error) {
	var connected, multiplexed atomic.Bool
	ctx := httptrace.WithClientTrace(original.Context(), &httptrace.ClientTrace{
		GetConn: func(string) { connected.Store(false) },
		GotConn: func(info httptrace.GotConnInfo) {
			connected.Store(true)
			secure, ok := info.Conn.(*tls.Conn)
			multiplexed.Store(ok && secure.ConnectionState().NegotiatedProtocol == "h2")
			// Only in HTTP/1 does a failed write show that a request may be sent again.
			if multiplexed.Load() {
				if socket, ok := secure.NetConn().(*batch.Conn); ok {
					socket.Start()
				}
			}
		},
	})
	values, marked := original.Header[repeatableHeader]
	repeatable := marked && values == nil
	for tries := 1; ; tries++ {
		req := original.WithContext(ctx)
		if tries > 1 && req.Body != nil {
			var err error
			if req.Body, err = original.GetBody(); err != nil {
				return nil, err
			}
		}
		// Given GetBody, net/http also repeats an HTTP/2 request that was reset with
		// PROTOCOL_ERROR, which proves nothing. Without it, it says why it would have.
		switch {
		case req.Body == nil || repeatable:
		case t.http2.Load():
			req.GetBody = nil
		default:
			req.GetBody = func() (io.ReadCloser, error) {
				if multiplexed.Load() {
					return nil, errors.New("the server reset the request")
				}
				return original.GetBody()
			}
		}
		resp, err := t.standard.RoundTrip(req)
		switch {
		case err == nil:
			t.http2.Store(resp.ProtoMajor == 2)
			return resp, nil
		case tries < maxTries(err) && Untaken(err):
		case !connected.Load():
			return nil, noSocketError{err}
		default:
			return nil, err
		}
	}
}
