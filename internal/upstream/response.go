package upstream

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// statusError describes and closes a response that is not a success.
func (c *httpClient) statusError(r *httpRequest, resp *http.Response) *Error {
	// The status is the news. A body that stalls must not hold it back.
	stop := time.AfterFunc(drainWait, func() { _ = resp.Body.Close() }).Stop
	body, _ := io.ReadAll(io.LimitReader(resp.Body, envelopeBytes))
	stop()
	_ = resp.Body.Close()

	e := &Error{Cause: events.CauseHTTP, status: resp.StatusCode, RetryAfter: mcpwire.RetryAfter(resp.Header.Get("Retry-After"), time.Now())}
	switch e.status {
	case http.StatusUnauthorized, http.StatusForbidden:
		e.Cause, e.NotRun = events.CauseAuth, true
	case http.StatusRequestEntityTooLarge, http.StatusTooManyRequests:
		e.NotRun = true
	}
	isMCP := mcpwire.Frame{Data: body}.Messages(func(m mcpwire.Message) {
		if m.Error == nil || m.Flaw != mcpwire.Sound {
			return
		}
		inner := serverError(m.Error, c.secrets)
		e.said, e.code = inner.said, inner.code
		if !e.NotRun && !e.transient() && (m.ID != nil || e.status < 500) {
			e.Server = inner.Server
		}
	})
	e.garbled = !isMCP && !e.NotRun
	if !isMCP && mcpwire.MediaType(resp.Header) != "text/html" {
		e.said = c.secrets.Quote(rawText(body))
	}
	e.Message = strings.TrimSpace(fmt.Sprintf("HTTP %d %s", e.status, http.StatusText(e.status)))
	if e.said != "" {
		e.Message += ": " + e.said
	}
	if e.Cause == events.CauseAuth {
		e.Message = c.refusal(r, e.status) + " (" + e.Message + ")"
	}
	return e
}

// refusal words a 401 or 403 by whether the request had a credential. Any configured
// header may be one, and so may a query.
func (c *httpClient) refusal(r *httpRequest, status int) string {
	switch {
	case r.header["Authorization"] != nil || c.hasOwnHeaders || c.url.Load().RawQuery != "":
		return "the server refused the credentials"
	case status == http.StatusUnauthorized:
		return "the server asks for credentials"
	}
	return "the server refused access"
}

// rawText returns the message in a JSON error body, or else the body.
func rawText(body []byte) string {
	if rawjson.Check(body) == nil {
		if message := rawjson.View(body).Get("error.message").Str; message != "" {
			return message
		}
	}
	return string(body)
}

func (c *httpClient) notMCP(resp *http.Response) *Error {
	coding := ""
	if name := resp.Header.Get("Content-Encoding"); name != "" {
		coding = fmt.Sprintf(", content coding %q", c.secrets.Quote(name))
	}
	return errorf(events.CauseNotMCP, "the answer (HTTP %d, content type %q%s) is not MCP; check the URL's path",
		resp.StatusCode, c.secrets.Quote(mcpwire.MediaType(resp.Header)), coding).asGarbled()
}
