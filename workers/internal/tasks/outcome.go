package tasks

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/store"
)

const (
	// storeLimit is how long a result waits for room in the store, or for the store itself.
	storeLimit = 10 * time.Minute
	// maxErrorBytes bounds the message of a failure in a record.
	maxErrorBytes = 2 << 10
)

// settle stores what became of a run, through any outage. If that fails, the worker is
// stopping, and whoever finds its claim ends the task.
func (x *run) settle(reply callReply) {
	edit, release := x.outcome(reply)
	defer release()
	err := store.Retry(x.writes, func() error {
		_, err := x.records.change(x.writes, x.id, edit)
		if errors.Is(err, store.ErrNoStore) || errors.Is(err, store.ErrNewerFormat) {
			return backoff.Permanent(err)
		}
		return err
	})
	if err != nil {
		x.records.Log.Warn("the outcome of a task could not be stored", "task", x.id, "error", err)
	}
}

// outcome stores the bodies of a reply, and returns the edit that points the record at
// them. They count against their caller until release is called.
func (x *run) outcome(reply callReply) (edit func(*record) bool, release func()) {
	release = func() {}
	failure, data := reply.Error, reply.Body
	if reply.Moved {
		return x.giveBack, release
	} else if failure != nil {
		data = rawjson.Bytes(string(failure.Server))
	}
	if r, _ := x.mirror.watch(x.id); len(data) == 0 || r != nil && r.State.Over() {
		return x.fail(failure, nil), release
	}

	ctx, cancel := context.WithTimeout(x.writes, storeLimit)
	defer cancel()
	result, size := rawjson.View(rawjson.Outline(reply.Body)), len(data)
	asks := result.Get("resultType").Str == "input_required"
	if asks {
		size += len(x.request.Body)
	}
	free, err := x.awaitRoom(ctx, size)
	if err != nil {
		return x.fail(errNotStored(err), nil), release
	}
	if asks {
		return x.nextRound(ctx, reply), free
	}
	body, err := x.records.writeBody(ctx, x.id, data)
	switch {
	case err != nil:
		return x.fail(errNotStored(err), nil), free
	case failure != nil:
		return x.fail(failure, &body), free
	}
	return func(r *record) bool {
		if !x.mayEnd(r) {
			return false
		}
		x.conversation.noteProgress(r)
		r.end(events.TaskCompleted, nil)
		r.Outcome, r.Bytes = &body, r.Bytes+body.Size
		r.ToolError, r.StateLost = result.Get("isError").Type == gjson.True, r.StateLost || reply.Restarted
		return true
	}, free
}

// awaitRoom reserves room in the store, and waits for tasks to expire if it must.
func (x *run) awaitRoom(ctx context.Context, size int) (release func(), err error) {
	err = store.Retry(ctx, func() error {
		var refusal *events.Error
		if release, refusal = x.usage.reserveBody(x.owner, size); refusal == nil {
			return nil
		} else if refusal.Code == events.TooLarge {
			return backoff.Permanent(errors.New(refusal.Message))
		}
		return errors.New(refusal.Message)
	})
	return release, err
}

// mayEnd reports whether the run's reply is the task's outcome. It may lack the claim
// because it was refused before it got so far, or because the store has lost that write.
func (x *run) mayEnd(r *record) bool { return x.claim.on(r) || x.mayClaim(r) }

// giveBack leaves a task to the next run. This one provably sent nothing that ran.
func (x *run) giveBack(r *record) bool {
	claimed := x.claim.on(r)
	if claimed {
		r.Claim = nil
		if r.Round == 0 {
			r.State = events.TaskQueued
		}
	}
	return x.mayClaim(r) && r.leaveReplica() || claimed
}

// fail returns the edit that ends a task with a failure. The server's own error is in body.
func (x *run) fail(failure *events.Error, body *store.TaskBody) func(*record) bool {
	if failure == nil {
		failure = events.Errorf(events.OutcomeUnknown, "the server's answer was empty")
	}
	kept := &events.Error{Code: failure.Code, Message: clip(failure.Message, maxErrorBytes), Ran: failure.Ran, Connect: failure.Connect, Rule: failure.Rule}
	if kept.Code == events.OutcomeUnknown && x.stopping.Err() != nil {
		kept.Message = "while worker " + x.claim.Worker + " was being stopped: " + kept.Message
	}
	return func(r *record) bool {
		if !x.mayEnd(r) {
			return false
		}
		r.Claim = nil // the failure itself says whether this round ran
		x.conversation.noteProgress(r)
		r.end(events.TaskFailed, kept)
		if body != nil {
			r.Outcome, r.Bytes = body, r.Bytes+body.Size
		}
		return true
	}
}

func errNotStored(cause error) *events.Error {
	failure := events.Errorf(events.TooLarge, "the call ran, but its result could not be stored: %v", cause)
	failure.Ran = true
	return failure
}
