package calls

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/telemetry/metrics"
)

// account writes a call's audit record and counts it, whatever becomes of it in the
// later stages. One that is sent on to another worker is counted there, and a task when it runs.
func account(worker string, bodies store.Bodies, log *audit.Writer, durations metrics.Series[metrics.Timer]) Stage {
	return func(ctx context.Context, r *Request, next Handler) rpc.Reply {
		began, usage := time.Now(), &r.Server.Usage
		usage.Enter()
		defer usage.Leave()
		reply := next(ctx, r)
		if reply.Moved || r.HandedOn {
			return reply
		}

		took, outcome := time.Since(began), r.outcome(ctx, reply)
		durations.Of(outcome).Observe(took)
		// A refusal says nothing of the server, unless it is for the server's being down.
		if outcome == string(events.Unavailable) || r.sent && isFailure(outcome) {
			usage.NoteFailure(took, outcome, r.failure(ctx, bodies, reply, took))
		} else if r.sent {
			usage.NoteCall(took, outcome)
		}
		record := audit.Record{
			Time: began, Tenant: r.Tenant, Caller: r.Caller.Name, Act: r.Method, Server: r.Server.Record.Name, Name: r.name,
			Outcome: outcome, Duration: events.Duration(took), Worker: worker, Person: r.Caller.Person,
		}
		if r.Caller.ID == access.LocalName {
			record.Agent = r.Agent
		}
		if r.Approved != nil {
			record.Approval, record.DecidedBy = r.Approved.Task, r.Approved.By
		}
		if _, settings := r.Server.Record.Current(); settings.Spec != nil && settings.Spec.AuditPayloads && r.params != nil {
			record.Arguments, record.Result = payload(rawjson.View(r.params).Get("arguments").Raw), payload(rawjson.Text(reply.Body))
			if r.kind == events.Tool { // all that a replay against other rules needs
				record.Arguments, record.Groups = cmp.Or(record.Arguments, "{}"), groupsOf(r.Caller)
			}
		}
		if reply.Error != nil {
			record.Rule = reply.Error.Rule
		}
		log.Write(record)
		return reply
	}
}

func isFailure(outcome string) bool {
	return outcome == audit.ToolError || outcome == string(events.ServerError) || outcome == string(events.OutcomeUnknown)
}

func groupsOf(c *access.Caller) events.Raw {
	if len(c.Groups) == 0 {
		return ""
	}
	list, _ := rawjson.Marshal(c.Groups) // strings always encode
	return events.Raw(list)
}

// payload copies JSON for an audit record, unless the record would keep only its size.
func payload(raw string) events.Raw {
	if len(raw) > audit.MaxPayload {
		return events.Raw(raw)
	}
	return events.Raw(strings.Clone(raw))
}

// outcome classes a call's reply, for the audit stream, metrics and traces.
func (r *Request) outcome(ctx context.Context, reply rpc.Reply) string {
	switch {
	case reply.Moved:
		return "moved"
	case reply.Error == nil && r.toolError:
		return audit.ToolError
	case reply.Error == nil:
		return audit.OK
	case errors.Is(ctx.Err(), context.Canceled):
		return audit.Cancelled
	}
	return string(reply.Error.Code)
}
