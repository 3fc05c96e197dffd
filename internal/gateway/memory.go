package gateway

import (
	"errors"
	"net/http"
	"os"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/mcpwire"
)

// reserve returns an empty reservation in the name of the scope's caller.
func (s scope) reserve(b *budget.Budget) budget.Reservation {
	return b.Reserve(budget.Owner{Tenant: s.view.Caller.Tenant, Caller: s.view.Caller.Name})
}

// readUpload reads a request's body into its reservation.
func (r *request) readUpload(req *http.Request, out *response, limit int) ([]byte, *reply) {
	r.upload = r.held.Arguments(req.Context())
	body, err := mcpwire.ReadUpload(&out.client, req.ContentLength, limit, &r.upload)
	if full, ok := errors.AsType[*mcpwire.NoRoomError](err); ok {
		// Few clients read an answer before they have sent all, and it needs their ID.
		var skimmed mcpwire.Frame
		skimmed, err = full.Skim(&out.client)
		if err == nil {
			version := mcpwire.FirstHeader(req.Header, mcpwire.HeaderVersion)
			return nil, new(r.noRoom(skimmed, mcpwire.IsModern(version)))
		}
	}
	switch {
	case err == nil:
		return body, nil
	case errors.Is(err, mcpwire.ErrOversize):
		return nil, tooLarge(limit)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, refusef(http.StatusRequestTimeout, "the request stopped arriving or its token ended, and it was not run")
	}
	return nil, refusef(http.StatusBadRequest, "reading the request: %v", err)
}

// noRoom returns the reply to a message of which only the outline was kept.
func (r *request) noRoom(f mcpwire.Frame, modern bool) reply {
	r.id, r.method, r.modern = f.ID(), gjson.GetBytes(f.Data, "method").Str, modern
	if !r.expectsReply() {
		r.id = ""
		return *refusef(http.StatusServiceUnavailable, "%v", f.NoRoom)
	}
	return failureReply(r, f.NoRoom)
}

// unshare returns text that keeps no large object in memory by sharing its bytes.
func unshare(text string, within int) string {
	if within <= budget.Uncounted {
		return text
	}
	return strings.Clone(text)
}

// unshareTexts leaves the params as the only part of a request that has the bytes that it
// came in. Those are freed when relay replaces the params, so a call holds its arguments once.
func (r *request) unshareTexts(size int) {
	for _, text := range [...]*string{&r.id, &r.method, &r.capabilities, &r.logLevel, &r.progressToken} {
		*text = unshare(*text, size)
	}
}
