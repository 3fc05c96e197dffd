// Package remote is the command line's client of the HTTP API. Its methods are those of
// packages admin and client, so that a command does not mind which it has.
package remote

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/httpapi"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// maxAnswerBytes bounds an answer, or one event of a stream.
const maxAnswerBytes = 1 << 30

// Client is one token's access to a gateway.
type Client struct {
	// Me is who the token is.
	Me httpapi.Me

	base, token string
	web         *http.Client
	// toolset is set by Within.
	toolset string
}

// Dial asks the gateway at a URL who the token is.
func Dial(ctx context.Context, address, token string) (*Client, error) {
	c := &Client{
		base: strings.TrimSuffix(strings.TrimRight(address, "/"), httpapi.Prefix), token: token,
		// A redirect would turn a write into a GET, or take the token elsewhere.
		web: &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}
	err := c.do(ctx, get("/me", nil), &c.Me)
	if refusal, ok := errors.AsType[*events.Error](err); ok {
		err = errors.New(refusal.Message)
	}
	if err != nil {
		return nil, fmt.Errorf("reaching the HTTP API at %s: %w", c.base, err)
	}
	return c, nil
}

type request struct {
	method, path string
	query        url.Values
	body         any
	header       http.Header
}

func get(path string, query url.Values) request {
	return request{method: http.MethodGet, path: path, query: query}
}

func post(path string, body any) request {
	return request{method: http.MethodPost, path: path, body: body}
}

// segment returns a name as part of a path. Dots are escaped, or ".." would be no name.
func segment(name string) string { return "/" + strings.ReplaceAll(url.PathEscape(name), ".", "%2E") }

// open sends a request. Its error is an [*events.Error] if the API gave one.
func (c *Client) open(ctx context.Context, r request) (*http.Response, error) {
	var body []byte
	if r.body != nil {
		var err error
		if body, err = rawjson.Marshal(r.body); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, r.method, c.base+httpapi.Prefix+r.path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.URL.RawQuery = r.query.Encode()
	maps.Copy(req.Header, r.header)
	req.Header.Set("Content-Type", "application/json")
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	resp, err := c.web.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, failed.Err
	} else if err != nil || resp.StatusCode < http.StatusMultipleChoices {
		return resp, err
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(resp.Body, maxAnswerBytes)) // what came is enough to tell
	if failure := readFailure(text); failure != nil {
		return nil, failure
	}
	line, _, _ := strings.Cut(strings.TrimSpace(string(text)), "\n")
	return nil, fmt.Errorf("the answer is %s, and not from toolberth's API: %.200q", resp.Status, cmp.Or(resp.Header.Get("Location"), line))
}

func readFailure(text []byte) *events.Error {
	var f httpapi.Failure
	if json.Unmarshal(text, &f) != nil || f.Error.Code == "" {
		return nil
	}
	return f.Err()
}

// do sends a request, and reads the answer's body, if it has one, into a value.
func (c *Client) do(ctx context.Context, r request, into any) error {
	resp, err := c.open(ctx, r)
	if refusal, ok := errors.AsType[*events.Error](err); ok && refusal.Code == events.BadRequest {
		return errors.New(refusal.Message) // package admin's own have no code
	} else if err != nil {
		return err
	}
	return readAnswer(resp, into)
}

func readAnswer(resp *http.Response, into any) error {
	defer resp.Body.Close()
	if into == nil || resp.StatusCode == http.StatusNoContent {
		return nil
	}
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxAnswerBytes)).Decode(into); err != nil {
		return fmt.Errorf("reading the answer: %w", err)
	}
	return nil
}

func fetch[T any](ctx context.Context, c *Client, r request) (answer T, err error) {
	err = c.do(ctx, r, &answer)
	return answer, err
}

// readEvents passes on a stream's events until it ends, which is an error, or handle
// returns false. It keeps the position.
func readEvents(resp *http.Response, at *mcpwire.Position, handle func(name string, data []byte) (bool, error)) error {
	defer resp.Body.Close()
	stream := mcpwire.NewEvents(resp.Body, *at, true, func() int { return maxAnswerBytes })
	for {
		e, err := stream.Next()
		*at = stream.Position
		if err != nil {
			return fmt.Errorf("the gateway's stream ended: %w", err)
		} else if e.Type == "error" {
			return cmp.Or(readFailure(e.Data), events.Errorf(events.OutcomeUnknown, "the gateway's error could not be read"))
		}
		if more, err := handle(e.Type, e.Data); err != nil || !more {
			return err
		}
	}
}
