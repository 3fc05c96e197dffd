package calls

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/store"
)

// Approved is a person's leave for one task's call, which comes from the task's record.
type Approved struct {
	Task, By string
	// Definition is the [Definition.Sum] that the call was held with.
	Definition string
	// Attended is set if its caller waits for it as for any call.
	Attended bool
}

// Definition is a tool's, in brief.
type Definition struct {
	// Sum changes with the definition, and with the server's endpoint.
	Sum         string
	Description string
}

// Holder stores a call as a task that awaits approval, and answers for it.
type Holder func(context.Context, *Request, Definition) rpc.Reply

// Approvals returns the server's settings for held calls, and whether they are known. The server may be nil.
func (s *Server) Approvals() (settings events.ApprovalSettings, known bool) {
	if s == nil {
		return settings, false
	}
	_, current := s.Record.Current()
	if current.Spec != nil && current.Spec.Approvals != nil {
		settings = *current.Spec.Approvals
	}
	return settings, current.Spec != nil
}

// approval makes a task of a call that a rule holds, and lets that task's run pass once it is approved.
func approval(bodies store.Bodies, hold Holder) Stage {
	return func(ctx context.Context, r *Request, next Handler) rpc.Reply {
		if r.Hold == nil || r.Approved != nil {
			return next(ctx, r)
		} else if r.Run != nil { // it was accepted under other rules
			return Refuse(r.Hold.Denial(r.Server.Record.Name))
		}
		tool, err := toolToHold(ctx, bodies, r)
		if err != nil {
			return Refuse(err)
		}
		return hold(ctx, r, tool)
	}
}

// toolToHold returns the definition of the call's tool, or why nobody should be asked about the call.
func toolToHold(ctx context.Context, bodies store.Bodies, r *Request) (Definition, error) {
	params := rawjson.View(r.params)
	if _, err := rawjson.Only(params, "arguments"); err != nil {
		return Definition{}, events.Errorf(events.BadRequest, "the params of %s: %v", r.Method, err)
	}
	// These could tell the server more than the admin is shown. A held call's own rounds stay in its task.
	for _, name := range []string{"requestState", "inputResponses"} {
		if given, err := rawjson.Only(params, name); err != nil || given.Type != gjson.Null {
			return Definition{}, events.Errorf(events.Denied, "the call needs a person's approval, so it cannot bring %q from an earlier one; make it afresh", name)
		}
	}
	if _, refusal := check(r); refusal != nil {
		return Definition{}, refusal
	}
	record, err := r.Server.publishedRecord(ctx)
	if err != nil {
		return Definition{}, err
	} else if _, refusal := check(r); refusal != nil { // now with its catalog
		return Definition{}, refusal
	}
	return ReadDefinition(ctx, bodies, record, r.name)
}

// checkApproved refuses an approved call whose tool is no longer the one that was shown. It
// comes after admit, since a server that wakes or reconnects is listed again.
func checkApproved(bodies store.Bodies) Stage {
	return func(ctx context.Context, r *Request, next Handler) rpc.Reply {
		if r.Approved == nil {
			return next(ctx, r)
		}
		record, index := r.Server.recordOfIndex(), r.Server.Catalog.Index()
		if index == nil || record == nil || record.Catalog.Digest != index.Digest {
			return Moved // a catalog is being published, and the task's next run finds it
		}
		tool, err := ReadDefinition(ctx, bodies, record, r.name)
		if err != nil {
			return Refuse(err)
		} else if tool.Sum != r.Approved.Definition {
			return Refuse(ErrDefinitionChanged(record.Name, r.name))
		}
		return next(ctx, r)
	}
}

// ReadDefinition returns a tool as the catalog of a record has it, which must have one.
func ReadDefinition(ctx context.Context, bodies store.Bodies, r *events.Record, tool string) (Definition, error) {
	catalog, err := bodies.ReadLatestCatalog(ctx, r.Catalog.Body)
	if err != nil {
		return Definition{}, events.Errorf(events.Unavailable, "reading the catalog of server %q: %v", r.Name, err)
	}
	i := slices.IndexFunc(catalog.Tools, func(d events.Definition) bool { return d.Name == tool })
	if i < 0 {
		return Definition{}, events.Errorf(events.UnknownTool, "server %q has no tool %q", r.Name, tool)
	}
	found := catalog.Tools[i]
	return Definition{
		Sum:         fmt.Sprintf("%x", sha256.Sum256(rawjson.AppendCanonical([]byte(r.Identity+"\x00"), string(found.JSON)))),
		Description: found.Description(),
	}, nil
}

// ErrDefinitionChanged refuses a call whose approval was for another definition.
func ErrDefinitionChanged(server, tool string) *events.Error {
	return events.Errorf(events.Denied, "tool %q, or the entry of server %q, has changed since the call was held for approval", tool, server)
}
