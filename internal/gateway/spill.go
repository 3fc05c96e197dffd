package gateway

import (
	"errors"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/gateway/link"
	"github.com/toolberth/toolberth/internal/gateway/spill"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// metaWhole in a request's _meta is how a program says that the result is not for a model.
const metaWhole = "toolberth/whole"

// stateLostBytes is enough for what withStateLost adds, besides the server's name.
const stateLostBytes = 200

// spilled returns a tool's result, or its summary if it is over its server's spillOver.
func spilled(r *request, to catalog.Target, body gjson.Result, stateLost bool) gjson.Result {
	limit, spare := to.SpillOver, 0
	if stateLost {
		spare = stateLostBytes + len(to.Server)
	}
	if limit == 0 || len(body.Raw)+spare <= limit || r.wantsWhole() {
		return body
	}
	schema, forModel := r.view.Spills().Output(r.ctx, to, r.showsApps())
	if !forModel {
		return body
	}
	s := spill.Summarize(body, limit)
	s.Schema, s.Spare, s.Reader = schema, spare, r.view.Spills().ReaderName(r.ctx)
	s.ID, s.Failure = r.view.Spills().Store().Keep(r.ctx, r.view.Caller, link.Origin{Server: to.Server, Tool: to.Name, Limit: limit}, s.Text)
	return gjson.Parse(s.JSON())
}

func (r *request) wantsWhole() bool {
	return rawjson.Get(r.params.Get("_meta"), metaWhole).Type == gjson.True
}

// listedReader returns what the tool that reads stored results adds to the end of a list.
func listedReader(r *request, k catalog.Kind, follows bool) string {
	if k != catalog.Tools {
		return ""
	}
	to, ok := r.view.Spills().Reader(r.ctx)
	switch {
	case !ok:
		return ""
	case follows:
		return "," + to.Definition()
	}
	return to.Definition()
}

// namesReader reports whether a name is that of the tool that reads stored results.
func namesReader(r *request, name string) bool {
	_, ok := r.view.Spills().FindReader(r.ctx, catalog.Tools, name)
	return ok
}

// readSpilled serves the tool that reads stored results.
func readSpilled(r *request, to catalog.Target, params string) reply {
	if r.asksForTask() {
		return errorf(jsonrpc.CodeMethodNotFound, "%s cannot be a task; call it without params.task", to.Name)
	}
	query, err := spill.ParseQuery(gjson.Get(params, "arguments"))
	if err != nil {
		return failureReply(r, events.Errorf(events.BadRequest, "in the arguments of %s, %v", to.Name, err))
	}
	// As arguments, since a refusal for lack of room loses nothing.
	text, from, err := r.view.Spills().Store().Open(r.ctx, r.view.Caller, query.ID, r.held.Arguments(r.ctx))
	if err == nil && !r.view.ShowsTool(from.Server, from.Tool) {
		err = link.ErrNoSpill
	}
	_, coded := errors.AsType[*events.Error](err)
	switch {
	case err == nil:
		return r.result(query.Answer(text, from.Limit))
	case errors.Is(err, link.ErrNoSpill):
		err = events.Errorf(events.BadRequest, "%v", err)
	case !coded:
		err = events.Errorf(events.Unavailable, "the stored result could not be read: %v", err)
	}
	return failureReply(r, err)
}
