package httpapi

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/stall"
)

// The limits on bodies other than calls'.
const (
	maxApplyBytes = 16 << 20
	maxSmallBytes = 1 << 20
	maxTokenBytes = 64 << 10
)

// exchange is one request and its response.
type exchange struct {
	*api
	w      http.ResponseWriter
	r      *http.Request
	peer   stall.Guard
	held   budget.Reservation
	query  query
	caller *access.Caller
	client *client.Client
	tenant admin.Tenant
	// begun is the content type of the response, once that has begun.
	begun string
}

func (x *exchange) server() string { return x.r.PathValue("server") }

// decode reads a body of at most limit bytes, which has only members that T has.
func decode[T any](ctx context.Context, x *exchange, limit int) (body T, err error) {
	room := x.held.Arguments(ctx)
	data, err := mcpwire.ReadUpload(&x.peer, x.r.ContentLength, limit, &room)
	if full, ok := errors.AsType[*mcpwire.NoRoomError](err); ok {
		_, _ = full.Skim(&x.peer) // few clients read an answer before they have sent all
		return body, full.Refusal
	} else if errors.Is(err, mcpwire.ErrOversize) {
		return body, events.Errorf(events.TooLarge, "the body is over the limit of %d bytes", limit)
	} else if err != nil {
		return body, badRequest("reading the body: %v", err)
	}
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	if err := rawjson.Check(data); err != nil {
		return body, badRequest("the body must be a JSON object: %v", err)
	} else if data[0] != '{' {
		return body, badRequest("the body must be a JSON object")
	} else if unknown := rawjson.Unknown[T](data); len(unknown) > 0 {
		return body, badRequest("the body has %.100q, which this route does not take", unknown[0])
	}
	err = json.Unmarshal(data, &body)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		kind, _, _ := strings.Cut(wrong.Value, " ")
		return body, badRequest("%.100q cannot be this %s", wrong.Field, kind)
	} else if _, ok := errors.AsType[*time.ParseError](err); ok {
		return body, badRequest("a time must be in the form of RFC 3339, such as 2030-01-31T12:00:00Z")
	} else if err != nil {
		return body, badRequest("%v", err)
	}
	return body, nil
}

func (x *exchange) begin(status int, contentType string) {
	x.begun = contentType
	setHeaders(x.w.Header(), contentType)
	x.w.WriteHeader(status)
}

func setHeaders(h http.Header, contentType string) {
	h.Set("Content-Type", contentType)
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
}

const (
	typeJSON   = "application/json"
	typeEvents = "text/event-stream"
)

// reply answers with a value.
func (x *exchange) reply(status int, value any) error {
	body, err := rawjson.Marshal(value)
	if err != nil {
		return err
	}
	return x.replyRaw(status, body, []byte("\n"))
}

// replyRaw answers with the parts of one JSON value.
func (x *exchange) replyRaw(status int, parts ...[]byte) error {
	x.begin(status, typeJSON)
	for _, part := range parts {
		if _, err := x.peer.Write(part); err != nil {
			return err
		}
	}
	return nil
}

// replyLarge is reply for a value that may hold a catalog, which counts until it is sent.
func (x *exchange) replyLarge(ctx context.Context, value any) error {
	body, err := x.encodeCounted(ctx, value)
	if err != nil {
		return err
	}
	return x.replyRaw(http.StatusOK, body, []byte("\n"))
}

func (x *exchange) encodeCounted(ctx context.Context, value any) ([]byte, error) {
	body, err := rawjson.Marshal(value)
	if err != nil {
		return nil, err
	}
	x.held.Clear()
	room := x.held.Arguments(ctx)
	return body, room.Grow(len(body))
}

func (x *exchange) replyNothing(status int) error {
	x.w.WriteHeader(status)
	return nil
}

// list is a response that is a JSON array, of which only one item is held at a time.
type list struct {
	x   *exchange
	out *bufio.Writer // nil until the first item
}

func (l *list) add(ctx context.Context, item any) error {
	body, err := l.x.encodeCounted(ctx, item)
	if err != nil {
		return err
	}
	separator := ",\n"
	if l.out == nil {
		l.x.begin(http.StatusOK, typeJSON)
		l.out, separator = bufio.NewWriter(&l.x.peer), "["
	}
	_, _ = l.out.WriteString(separator) // the writer keeps the error
	_, err = l.out.Write(body)
	return err
}

func (l *list) end() error {
	if l.out == nil {
		return l.x.replyRaw(http.StatusOK, []byte("[]\n"))
	}
	_, _ = l.out.WriteString("]\n") // the writer keeps the error
	return l.out.Flush()
}

// replyList answers with the items, unless there is an error.
func replyList[T any](ctx context.Context, x *exchange, items []T, err error) error {
	if err != nil {
		return err
	}
	l := list{x: x}
	for _, item := range items {
		if err := l.add(ctx, item); err != nil {
			return err
		}
	}
	return l.end()
}
