package upstream

import (
	"bytes"
	"context"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

const (
	maxRootRounds = 8
	// statePrefix marks a requestState of ours: a JSON object with the keys of the
	// roots requests that the caller was not shown, and the server's own state. The
	// caller's retry may reach another connection, so nothing is kept here.
	statePrefix = "toolberth.roots.v1:"
)

// roots returns the result of roots/list.
func (c *Conn) roots() string {
	list := make([]string, len(c.endpoint.Roots))
	for i, uri := range c.endpoint.Roots {
		list[i] = `{"uri":` + quoted(uri) + `}`
	}
	return `{"roots":[` + strings.Join(list, ",") + `]}`
}

// showsRoots reports whether a caller gets the server's requests for roots with
// its other questions. One that declared roots expects the result as the server
// gave it, though completeResponses overrules its answer.
func (c *Conn) showsRoots(r *Request) bool {
	return c.endpoint.Interactive && rawjson.Check(r.Capabilities) == nil && rawjson.View(r.Capabilities).Get("roots").IsObject()
}

// callWithRoots calls a modern server, and answers its requests for roots.
func (c *Conn) callWithRoots(ctx context.Context, r *Request, limit int) (outlined, *Error) {
	if err := c.completeResponses(r); err != nil {
		return outlined{}, err
	}
	for round := range maxRootRounds {
		raw, err := c.callOnce(ctx, r, limit)
		if err != nil {
			return outlined{}, err.unsent(err.NotRun && round == 0)
		}
		if !bytes.Contains(raw.outline, []byte(`"input_required"`)) || c.showsRoots(r) {
			return raw, nil
		}
		result := rawjson.View(raw.json)
		requests, state := result.Get("inputRequests"), result.Get("requestState").Raw
		var answers, hidden []member
		var keys []string
		requests.ForEach(func(key, request gjson.Result) bool {
			if request.Get("method").Str == mcpwire.MethodListRoots && key.Type == gjson.String {
				answers, hidden, keys = append(answers, member{key.Str, c.roots()}), append(hidden, member{key: key.Str}), append(keys, key.Raw)
			}
			return len(keys) < maxRootRounds
		})
		if keys == nil || result.Get("resultType").Str != "input_required" {
			return raw, nil
		}
		if others := withMembers(requests, hidden...); others != "{}" {
			ours := withMembers(noMeta, member{"keys", "[" + strings.Join(keys, ",") + "]"}, member{"state", state})
			raw.json = []byte(withMembers(result, member{"inputRequests", others}, member{"requestState", quoted(statePrefix + ours)}))
			return raw, nil
		}
		next := *r
		next.Params = []byte(withMembers(rawjson.View(r.Params),
			member{"inputResponses", withMembers(noMeta, answers...)}, member{"requestState", state}))
		r = &next
	}
	return outlined{}, errorf(events.CauseProtocol, "the server asked for roots %d times in one call", maxRootRounds)
}

// completeResponses adds to a caller's retry the answers about roots that it was
// not asked for, and overrules any that it gave.
func (c *Conn) completeResponses(r *Request) *Error {
	params := rawjson.View(r.Params)
	responses, err := rawjson.Only(params, "inputResponses")
	if err != nil {
		return errorf(events.CauseProtocol, "in the request's params, %v", err).unsent(true)
	}
	if !responses.Exists() && !bytes.Contains(r.Params, []byte(statePrefix)) {
		return nil
	}
	var keys []gjson.Result
	responses.ForEach(func(key, response gjson.Result) bool {
		if roots, err := rawjson.Only(response, "roots"); roots.Exists() || err != nil {
			keys = append(keys, key)
		}
		return true
	})
	state := params.Get("requestState")
	if ours, ok := strings.CutPrefix(state.Str, statePrefix); ok && rawjson.Check([]byte(ours)) == nil {
		keys, state = append(keys, gjson.Get(ours, "keys").Array()...), gjson.Get(ours, "state")
	}
	if len(keys) > 2*maxRootRounds {
		return errorf(events.CauseProtocol, "the request has %d answers about roots, which are not a caller's to give", len(keys)).unsent(true)
	}
	for _, key := range keys {
		responses = gjson.Parse(withMembers(responses, member{key.Str, c.roots()}))
	}
	if keys != nil {
		r.Params = []byte(withMembers(params, member{"inputResponses", responses.Raw}, member{"requestState", state.Raw}))
	}
	return nil
}
