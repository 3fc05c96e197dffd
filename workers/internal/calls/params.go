package calls

import (
	"context"
	"errors"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/rpc"
)

// readParams takes in the params, up to a limit, and finds what they name.
func readParams(limit func(*Server) int) Stage {
	return func(ctx context.Context, r *Request, next Handler) rpc.Reply {
		params, failure := r.ReadBody(ctx, limit(r.Server))
		if failure != nil {
			return Refuse(failure)
		}
		kind, name, failure := parseParams(r.Method, params)
		if failure != nil {
			return Refuse(failure)
		}
		if r.Capabilities != "" && rawjson.Check([]byte(r.Capabilities)) != nil {
			return rpc.Fail(events.BadRequest, "the capabilities are not valid JSON")
		}
		r.params, r.kind, r.name = params, kind, name
		return next(ctx, r)
	}
}

func maxRequestBytes(s *Server) int { return s.Record.Limits().MaxRequestBytes }

func maxSubscribeBytes(*Server) int { return 64 << 10 }

func parseParams(method string, params []byte) (kind events.Kind, name string, failure *events.Error) {
	if err := rawjson.Check(params); err != nil {
		return "", "", events.Errorf(events.BadRequest, "the request's arguments cannot be used: %v", err)
	}
	holder, err := rawjson.View(params), error(nil)
	switch method {
	case "tools/call":
		kind = events.Tool
	case "prompts/get":
		kind = events.Prompt
	case "resources/read", "resources/subscribe":
		kind = events.Resource
	case "completion/complete":
		holder, err = rawjson.Only(holder, "ref")
		kind = events.Resource
		if holder.Get("type").Str == "ref/prompt" {
			kind = events.Prompt
		}
	default:
		return "", "", events.Errorf(events.BadRequest, "method %q is not relayed", method)
	}
	value, ambiguous := rawjson.Only(holder, kind.NameField())
	if err := errors.Join(err, ambiguous); err != nil {
		return "", "", events.Errorf(events.BadRequest, "the params of %s: %v", method, err)
	}
	if !holder.IsObject() || value.Type != gjson.String {
		return "", "", events.Errorf(events.BadRequest, "the params of %s must be an object with a string %q", method, kind.NameField())
	}
	return kind, strings.Clone(value.Str), nil
}
