package httpapi

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/store"
)

const stateEvent = "state"

// Event is an event with its place in the stream.
type Event struct {
	events.Event
	Position uint64 `json:"position"`
}

// State is how a server stands when a stream starts. Only the last has a position.
type State struct {
	Type     string       `json:"type"`
	Server   string       `json:"server"`
	Status   admin.Server `json:"status"`
	Position uint64       `json:"position,omitempty"`
}

// Reset says that events were missed. The state of every server that is left follows it.
type Reset struct {
	Type    string `json:"type"`
	Message string `json:"message"`
}

func followEvents(ctx context.Context, x *exchange) error {
	lastID := x.r.Header.Get("Last-Event-ID")
	after, err := strconv.ParseUint(cmp.Or(lastID, x.query.Get("after"), "0"), 10, 63)
	if err != nil {
		return badRequest("Last-Event-ID must be the id of an event of this stream")
	}
	leave, err := x.takePlace()
	if err != nil {
		return err
	}
	defer leave()
	resumes, err := canResume(ctx, x.Store, x.caller.Tenant, after)
	if err != nil {
		return err
	}
	reset := message{name: "reset", value: Reset{"reset", "that position is no longer kept: forget what you knew, and take the states that follow"}}
	return x.stream(ctx, 0, func(ctx context.Context, out chan<- message) error {
		offer(ctx, out, message{})
		if (after > 0 || lastID != "") && !resumes {
			offer(ctx, out, reset)
			after = 0
		}
		return x.tenant.Watch(ctx, after, func(change admin.Change) bool {
			if change.Event == nil && resumes { // the position has gone since
				offer(ctx, out, reset)
			}
			resumes = false
			return offer(ctx, out, messageOf(change))
		})
	})
}

func messageOf(change admin.Change) message {
	m := message{position: change.Position}
	if e := change.Event; e != nil && !strings.ContainsAny(string(e.Type), "\r\n") {
		m.name, m.value = string(e.Type), Event{*e, change.Position}
	} else if s := change.Server; s != nil {
		m.name, m.value = stateEvent, State{stateEvent, s.Name, *s, change.Position}
	}
	return m
}

func canResume(ctx context.Context, s *store.Store, tenant string, position uint64) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return s.CanResume(ctx, tenant, position)
}

func readAudit(ctx context.Context, x *exchange) (err error) {
	q := admin.AuditQuery{AllTenants: x.query.flag("allTenants"), Follow: x.query.flag("follow")}
	if x.query.Has("since") {
		if q.Since, err = time.Parse(time.RFC3339, x.query.Get("since")); err != nil {
			return badRequest("since must be an RFC 3339 time, such as 2030-01-31T12:00:00Z")
		}
	}
	leave, err := x.takePlace()
	if err != nil {
		return err
	}
	defer leave()
	if q.Follow {
		return x.stream(ctx, 0, func(ctx context.Context, out chan<- message) error {
			offer(ctx, out, message{})
			return admin.ReadAudit(ctx, x.caller, x.Store, q, func(r audit.Record) bool {
				return offer(ctx, out, message{name: "record", value: r})
			})
		})
	}
	records := list{x: x}
	var unsent error
	err = admin.ReadAudit(ctx, x.caller, x.Store, q, func(r audit.Record) bool {
		unsent = records.add(ctx, r)
		return unsent == nil
	})
	if err := cmp.Or(err, unsent); err != nil {
		return err
	}
	return records.end()
}
