package gateway

import (
	"errors"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/search"
)

var errNotReadOnly = errors.New("the tool is not marked as read-only")

// callWith points the model to the way to run a read-only tool. For any other it is no member.
func callWith(readOnly bool) rawjson.Member {
	if !readOnly {
		return rawjson.Remove("callWith")
	}
	return rawjson.Set("callWith", rawjson.Quote(callReadOnlyTool))
}

// pinReadOnly returns the caller's server as it is now, if the tool is marked read-only there.
// A call through it is refused if its catalog changes before the call is sent.
func pinReadOnly(r *request, to catalog.Target) (*client.Server, error) {
	if !search.ReadOnly(to.Definition()) {
		return nil, errNotReadOnly
	}
	if to.Connects() || to.Reads() { // which the gateway answers
		return nil, nil
	}
	server, err := r.view.Client().Instance(r.ctx, to.Server, r.identity())
	if err != nil {
		return nil, err
	}
	if tool, _ := server.Tool(to.Name); !search.ReadOnly(string(tool.JSON)) {
		return nil, errNotReadOnly
	}
	return server, nil
}
