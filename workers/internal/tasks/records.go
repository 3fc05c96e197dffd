package tasks

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

const (
	// storeTimeout is how long anyone who is kept waiting waits for the store.
	storeTimeout = 10 * time.Second
	eventFormat  = 1
)

// records reads and writes tasks in the store.
type records struct{ *owned.Env }

// open returns a record and its JSON, or nil for an empty value.
func (s records) open(id string, value []byte) (*record, []byte, error) {
	if value == nil {
		return nil, nil, nil
	}
	plain, err := s.Key.Open(value, "task", id)
	r := new(record)
	if err == nil {
		err = json.Unmarshal(plain, r)
	}
	if err == nil && r.Format > recordFormat {
		err = store.ErrNewerFormat
	}
	if err != nil {
		return nil, nil, fmt.Errorf("reading task %s: %w", id, err)
	}
	return r, plain, nil
}

// read returns a task as the leader has it, or nil.
func (s records) read(ctx context.Context, id string) (*record, error) {
	var entry store.Entry
	if err := store.Retry(ctx, func() (err error) {
		entry, err = s.Store.Tasks.Latest(ctx, store.TaskPrefix+id)
		return err
	}); err != nil {
		return nil, fmt.Errorf("reading task %s: %w", id, err)
	}
	r, _, err := s.open(id, entry.Value)
	return r, err
}

// create stores a new task. After an error it may be there all the same.
func (s records) create(ctx context.Context, r *record) error {
	r.Format, r.Created = recordFormat, time.Now().UTC()
	r.stamp("", s.Worker, r.Created)
	plain, err := rawjson.Marshal(r)
	if err != nil {
		return err
	}
	_, err = s.Store.Tasks.Update(ctx, store.TaskPrefix+r.ID, &store.Entry{}, func(value []byte) ([]byte, error) {
		if value != nil {
			return nil, store.Unchanged
		}
		return s.Key.Seal(plain, "task", r.ID), nil
	})
	return err
}

// change edits a task that is not over, unless edit returns false. It returns the task as
// it then is, or nil if there is none. Edit may be called again, and see its own write.
func (s records) change(ctx context.Context, id string, edit func(*record) bool) (*record, error) {
	return s.update(ctx, id, func(r *record) bool {
		before := r.State
		if before.Over() || !edit(r) {
			return false
		}
		r.stamp(before, s.Worker, time.Now())
		return true
	})
}

func (s records) update(ctx context.Context, id string, edit func(*record) bool) (r *record, err error) {
	_, err = s.Store.Tasks.Update(ctx, store.TaskPrefix+id, nil, func(value []byte) ([]byte, error) {
		var old []byte
		var err error
		if r, old, err = s.open(id, value); err != nil {
			return nil, err
		} else if r == nil || !edit(r) {
			return nil, store.Unchanged
		}
		plain, err := rawjson.Marshal(r)
		return s.Key.Seal(rawjson.KeepUnknown[record](old, plain, nil), "task", id), err
	})
	if err != nil {
		return nil, fmt.Errorf("writing task %s: %w", id, err)
	}
	return r, nil
}

// remove drops a task, its bodies first, so that a failure leaves none behind. It writes
// the marker even if the leader has no such task: a crash of NATS can bring one back on a
// single replica, which some mirrors read.
func (s records) remove(ctx context.Context, id string) error {
	if err := s.Store.Tasks.PurgeBodies(ctx, id); err != nil {
		return err
	}
	return s.Store.Tasks.Put(ctx, store.TaskPrefix+id, nil)
}

// sendEvents copies a task's changes to the event stream, and then takes them out of
// its record. They name neither its caller nor its tool, since the whole tenant can read them.
func (s records) sendEvents(ctx context.Context, r *record) error {
	var sent uint64
	for _, c := range r.Unsent {
		e := events.Event{
			Format: eventFormat, ID: r.ID + "-" + strconv.FormatUint(c.Version, 10), Type: c.State.Event(), Task: r.ID,
			Tenant: r.Tenant, Server: r.Server, UID: r.UID, Time: c.Time, Worker: c.Worker,
		}
		data, err := rawjson.Marshal(e)
		if err == nil {
			_, err = s.Store.Events.Publish(ctx, string(r.Home)+"."+string(e.Type), data, jetstream.WithMsgID(e.ID))
		}
		if err != nil {
			return err
		}
		sent = c.Version
	}
	_, err := s.update(ctx, r.ID, func(r *record) bool {
		had := len(r.Unsent)
		for len(r.Unsent) > 0 && r.Unsent[0].Version <= sent {
			r.Unsent = r.Unsent[1:]
		}
		return len(r.Unsent) < had
	})
	return err
}

func (s records) writeBody(ctx context.Context, id string, parts ...[]byte) (store.TaskBody, error) {
	return s.Store.Tasks.WriteBody(ctx, s.Key, id, parts...)
}

// appendBody appends a body to data, if there is room for it.
func (s records) appendBody(ctx context.Context, data []byte, body store.TaskBody, room budget.Meter) ([]byte, error) {
	if err := room.Grow(body.Size); err != nil {
		return nil, err
	}
	return s.Store.Tasks.AppendBody(ctx, data, s.Key, body)
}

// writeRequest stores a request as its frame: a line of JSON, and then the params.
func (s records) writeRequest(ctx context.Context, id string, req rpc.Request) (store.TaskBody, error) {
	head, err := rawjson.Marshal(&req)
	if err != nil {
		return store.TaskBody{}, err
	}
	head = append(head, '\n')
	if len(req.Body) <= budget.Uncounted { // one write in place of two
		return s.writeBody(ctx, id, append(head, req.Body...))
	}
	return s.writeBody(ctx, id, head, req.Body)
}

func (s records) readRequest(ctx context.Context, r *record, room budget.Meter) (req rpc.Request, err error) {
	data, err := s.appendBody(ctx, nil, r.Request, room)
	if err != nil {
		return req, err
	}
	head, params, _ := bytes.Cut(data, []byte("\n"))
	if err := json.Unmarshal(head, &req); err != nil {
		return req, errors.Join(store.ErrNoTaskBody, err)
	}
	req.Body, req.Token = params, access.Renew(s.Key, r.Tenant, req.Token)
	return req, nil
}

func (s records) readAnswer(ctx context.Context, body store.TaskBody, room budget.Meter) (a events.Answer, err error) {
	data, err := s.appendBody(ctx, nil, body, room)
	if err == nil {
		err = json.Unmarshal(data, &a)
	}
	return a, err
}

// isID reports whether a text could be a task's ID, and so is safe in a key.
func isID(text string) bool { return text != "" && len(text) <= 64 && events.Token(text) == text }

// clip bounds a text that is kept in a record.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}
