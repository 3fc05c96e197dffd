package upstream

import (
	"bytes"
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

// roots are the folders that a server may use. They are the endpoint's, never a
// caller's. A legacy server asks for them in a request, and a modern one in the
// result of a call, which is then sent again with the answer.
type roots struct {
	uris        []string
	interactive bool
}

// list returns the result of roots/list.
func (r roots) list() string {
	list := make([]string, len(r.uris))
	for i, uri := range r.uris {
		list[i] = uriParams(uri)
	}
	return rawjson.Object(rawjson.Set("roots", rawjson.Array(list)))
}

// shownTo reports whether a caller gets the server's requests for roots with its
// other questions. One that declared roots expects the result as the server gave
// it, though completeRetry overrules its answer.
func (r roots) shownTo(call *Request) bool {
	return r.interactive && rawjson.Check(call.Capabilities) == nil && rawjson.View(call.Capabilities).Get("roots").IsObject()
}

// answer deals with the requests for roots in a modern result. If they are all that
// it asks, it returns the params with which to call again. Otherwise it returns the
// result for the caller.
func (r roots) answer(call *Request, got outlined) (forCaller, retry []byte) {
	if !bytes.Contains(got.outline, []byte(`"input_required"`)) || r.shownTo(call) {
		return got.json, nil
	}
	result := rawjson.View(got.json)
	requests, state := result.Get("inputRequests"), result.Get("requestState").Raw
	var answers, hidden []rawjson.Member
	var keys []string
	requests.ForEach(func(key, request gjson.Result) bool {
		if request.Get("method").Str == mcpwire.MethodListRoots && key.Type == gjson.String {
			answers = append(answers, rawjson.Set(key.Str, r.list()))
			hidden = append(hidden, anyCase(key.Str, ""))
			keys = append(keys, key.Raw)
		}
		return len(keys) < maxRootRounds
	})
	if keys == nil || result.Get("resultType").Str != "input_required" {
		return got.json, nil
	}
	others := rawjson.With(requests, hidden...)
	if len(gjson.Parse(others).Map()) == 0 {
		return nil, withResponses(rawjson.View(call.Params), rawjson.Object(answers...), state)
	}
	ours := statePrefix + rawjson.Object(rawjson.Set("keys", rawjson.Array(keys)), rawjson.Set("state", state))
	return rawjson.AppendWith(nil, result, anyCase("inputRequests", others), anyCase("requestState", rawjson.Quote(ours))), nil
}

// completeRetry adds to a caller's params the answers about roots that it was not
// asked for, and overrules any that it gave.
func (r roots) completeRetry(raw []byte) ([]byte, *Error) {
	params := rawjson.View(raw)
	responses, err := rawjson.Only(params, "inputResponses")
	if err != nil {
		return nil, ambiguousParams(err)
	}
	if !responses.Exists() && !bytes.Contains(raw, []byte(statePrefix)) {
		return raw, nil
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
	if keys == nil {
		return raw, nil
	}
	if len(keys) > 2*maxRootRounds {
		return nil, errorf(events.CauseProtocol, "the request has %d answers about roots, which are not a caller's to give", len(keys)).unsent(true)
	}
	for _, key := range keys {
		responses = gjson.Parse(rawjson.With(responses, anyCase(key.Str, r.list())))
	}
	return withResponses(params, responses.Raw, state.Raw), nil
}

func withResponses(params gjson.Result, responses, state string) []byte {
	return rawjson.AppendWith(nil, params, anyCase("inputResponses", responses), anyCase("requestState", state))
}
