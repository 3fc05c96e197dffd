package workers

import (
	"context"
	"encoding/json"
	"os"
	"sync"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/environ"
	"github.com/toolberth/toolberth/internal/redact"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/wake"
	"github.com/toolberth/toolberth/workers/internal/calls"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// inspectOne answers with what only a server's owner knows about it.
func inspectOne(_ context.Context, r *calls.Request) rpc.Reply {
	a := r.Server.Activity()
	a.LastError = r.Caller.CallError(a.Server, a.LastError)
	if r.Caller.May(access.SeeOutput, access.Target{}) {
		a.Stderr, a.LoginLink = r.Server.Memory.Stderr(), awaitedLink(r.Server.Server, a)
		if record, settings := r.Server.Record.Current(); settings.Spec != nil && !owned.OnDemand(record) {
			a.Endpoint, a.Sandbox = redact.Show(&settings.Spec.Endpoint), redact.ShowSandbox(&settings.Spec.Endpoint)
			a.Withheld = withheld(r.Server.Server, a.Stderr)
		}
	}
	return calls.Answer([]events.Activity{a})
}

// awaitedLink returns the login link of a child that is starting, or that has yet to
// answer a call well.
func awaitedLink(s *owned.Server, a events.Activity) string {
	if a.Starting || a.Running > 0 && a.Calls == a.Failures {
		return s.Memory.LoginLink()
	}
	return ""
}

// troubled reports whether a server's calls fail, or all have, whoever is to blame.
func troubled(a events.Activity) bool { return a.Streak > 0 || a.Failures > 0 && a.Failures == a.Calls }

// variables are the worker's own.
var variables = sync.OnceValue(func() map[string]string { return environ.Parse(os.Environ()) })

// withheld names the variables that a child with that output seems to need and is not given.
func withheld(s *owned.Server, stderr string) []string {
	r, settings := s.Record.Current()
	if settings.Spec == nil || settings.Spec.Endpoint.Command == "" {
		return nil
	}
	return environ.Withheld(r.Name, settings.Spec.Endpoint, variables(), stderr)
}

// inspectAll answers a request that names no server, for every server of the caller's
// that this worker owns. A private instance adds its calls under its server's name,
// and for an admin the login link that it waits on and the variables that it lacks, but nothing else.
// One that is a local client's is counted, and may be asked for its output.
func inspectAll(t *table) calls.Stage {
	return func(ctx context.Context, req *calls.Request, next calls.Handler) rpc.Reply {
		if req.Key != "" {
			return next(ctx, req)
		}
		asked, failure := readInspect(ctx, req)
		if failure != nil {
			return calls.Refuse(failure)
		}
		found := []events.Activity{}
		var shown shownOutput
		for s := range t.Servers() {
			r, _ := s.State().Record.Current()
			if r.Tenant != req.Tenant || owned.OnDemand(r) || r.Removed || wake.Closed(s.State().Exit.Retired()) ||
				!req.Caller.May(access.See, access.Server(r.Name)) {
				continue
			}
			a := s.calls.Activity()
			a.LastError = req.Caller.CallError(r.Name, a.LastError)
			if req.Caller.May(access.SeeOutput, access.Target{}) {
				var complaints string
				if r.Retry != nil || troubled(a) {
					complaints = s.State().Memory.Stderr()
				}
				a.LoginLink, a.Withheld = awaitedLink(s.State(), a), withheld(s.State(), complaints)
			}
			if r.Private != nil && r.Private.Worker != "" {
				if r.State == events.Ready {
					a.Instances = 1
				}
				if r.Name == asked.OutputOf && req.Caller.May(access.SeeOutput, access.Target{}) {
					shown.consider(s.State(), len(found), r.State != events.Ready || troubled(a))
				}
			}
			if r.Private != nil {
				a.Listed, a.Transport, a.Protocol, a.Streaming, a.Slowed = time.Time{}, "", "", false, false
			}
			found = append(found, a)
		}
		if shown.text != "" {
			found[shown.index].Stderr = shown.text
		}
		return calls.Answer(found)
	}
}

func readInspect(ctx context.Context, req *calls.Request) (asked rpc.Inspect, failure *events.Error) {
	const limit = 4 << 10
	body, failure := req.ReadBody(ctx, limit)
	if failure == nil && len(body) > 0 && json.Unmarshal(body, &asked) != nil {
		failure = events.Errorf(events.BadRequest, "the request is not an object")
	}
	return asked, failure
}

// shownOutput is that of the instance which a person most likely asks about: one in
// trouble, or else the one that was used last.
type shownOutput struct {
	text     string
	index    int
	troubled bool
	used     time.Time
}

func (o *shownOutput) consider(s *owned.Server, index int, troubled bool) {
	used := s.Usage.IdleAt(events.Limits{})
	if o.troubled && !troubled || o.troubled == troubled && used.Before(o.used) {
		return
	}
	if text := s.Memory.Stderr(); text != "" {
		*o = shownOutput{text, index, troubled, used}
	}
}
