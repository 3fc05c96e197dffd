package calls

import (
	"bytes"
	"context"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// errElsewhere is a replica's refusal of a call that it leaves to the others. [Refuse]
// answers it with Moved.
var errElsewhere = events.Errorf(events.Unavailable, "another replica must take the call")

// mayReach reports whether a request may go to a private record. To a replica it may, if it
// could go to its server.
func mayReach(r *Request, record *events.Record) bool {
	if !registry.IsReplica(record) {
		return isOwn(r.Caller, record)
	}
	return r.Op != rpc.OpDescribe && r.Op != rpc.OpRefresh &&
		record.Tenant == r.Caller.Tenant && r.Caller.May(access.See, access.Server(record.Name))
}

// passOn sends a call on that another replica can serve sooner. It comes before the call is
// counted or its params are fetched, so that asking costs the caller nothing.
func passOn(ctx context.Context, r *Request, next Handler) rpc.Reply {
	if !r.IfFree && !r.Key.Private() {
		return next(ctx, r)
	}
	record, settings := r.Server.Record.Current()
	if !registry.Serving(record) && (r.IfFree || registry.IsReplica(record)) {
		return Moved
	}
	if !r.IfFree {
		return next(ctx, r)
	}
	places := settings.Limits.Concurrency
	if record.Transport == events.Stdio {
		places = 1 // a child may well do one thing at a time, whatever it is sent
	}
	if load := r.Server.queue.backlog(places); load > 0 {
		return rpc.Reply{Moved: true, Load: load}
	}
	return next(ctx, r)
}

// backlog counts the calls running and waiting, or is 0 if any call could start at once with
// fewer than places running.
func (q *queue) backlog(places int) int {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.running < places && q.waiting == 0 && !q.alone {
		return 0
	}
	return q.running + q.waiting
}

// servesHere reports whether a replica can judge a call as its parent's owner would, and can
// run it. A tool that it does not know is left to that owner, who may list again for it.
func servesHere(r *Request, settings *owned.Settings, index *owned.Index) bool {
	parent := settings.Parent
	if settings.Spec == nil || index == nil || index.Copied.Source != owned.SourceOf(parent) || r.Pin != nil && r.Pin.AheadOf(parent) {
		return false
	}
	name := owned.Name{Kind: r.kind, Name: r.name}
	_, listed := index.ReadOnly[r.name]
	return index.Held[name] || !index.Copied.Differs[name] && (listed || r.kind != events.Tool)
}

// rounds keeps the round trips of one call at one replica, since a server's requestState may
// mean something only to the child that gave it. The state goes out with the replica's mark,
// and comes back without.
func rounds(ctx context.Context, r *Request, next Handler) rpc.Reply {
	record, _ := r.Server.Record.Current()
	replica := registry.IsReplica(record)
	if !replica && !registry.HasReplicas(record) {
		return next(ctx, r)
	}
	if mark, state, _ := rpc.RequestState(r.params); mark != "" {
		r.params = rawjson.AppendWith(nil, rawjson.View(r.params), rawjson.Set("requestState", rawjson.Quote(state)))
	}
	reply := next(ctx, r)
	if !replica || !bytes.Contains(reply.Body, []byte(`"input_required"`)) {
		return reply
	}
	result := rawjson.View(reply.Body)
	if state := result.Get("requestState"); state.Type == gjson.String && result.Get("resultType").Str == "input_required" {
		reply.Body = rawjson.AppendWith(nil, result, rawjson.Set("requestState", rawjson.Quote(rpc.ReplicaMark(r.Key)+state.Str)))
	}
	return reply
}
