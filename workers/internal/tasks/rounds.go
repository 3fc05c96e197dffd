package tasks

import (
	"context"
	"maps"
	"slices"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/workers/internal/calls"
)

// A modern server asks for input by ending the request, and is sent another with the
// answers. In between the task is only a record: it holds nothing, and outlives any worker.

// maxRounds bounds the requests that are made for one task.
const maxRounds = 32

// nextRound stores the questions of an input_required result and the request that follows
// it, and returns the edit that makes them the task's.
func (x *run) nextRound(ctx context.Context, reply callReply) func(*record) bool {
	giveUp := func(format string, args ...any) func(*record) bool {
		return x.fail(events.Errorf(events.OutcomeUnknown, format, args...), nil)
	}
	if x.round+1 >= maxRounds {
		return giveUp("the server asked for input %d times in one call", maxRounds)
	}
	result, questions := rawjson.View(reply.Body), map[string]question{}
	for key, asked := range result.Get("inputRequests").ForEach {
		method, params := asked.Get("method").Str, asked.Get("params").Raw
		if !reply.interactive {
			return giveUp(`the server asked for input, which it may do only with "interactive": true in its config`)
		} else if refusal := cannotAnswer(string(x.request.Capabilities), method, params); refusal != nil {
			return giveUp("the server needed input to finish: %s", calls.Refuse(refusal).Error.Message)
		} else if len(questions) == maxQuestions || len(key.Str) > maxProgressBytes {
			return giveUp("the server asked more than %d questions at once, or gave one too long a key", maxQuestions)
		}
		body, err := x.records.writeBody(ctx, x.id, rawjson.Bytes(params))
		if err != nil {
			return x.fail(errNotStored(err), nil)
		}
		questions[newQuestionKey()] = question{Method: method, Params: body, ServerKey: key.Str}
	}
	next := x.request
	next.Body = rawjson.Bytes(rawjson.With(rawjson.View(next.Body),
		rawjson.Remove("inputResponses"), rawjson.Set("requestState", result.Get("requestState").Raw)))
	request, err := x.records.writeRequest(ctx, x.id, next)
	if err != nil {
		return x.fail(errNotStored(err), nil)
	}
	return func(r *record) bool {
		if !x.claim.on(r) {
			return false
		}
		x.conversation.noteProgress(r)
		r.Claim, r.Round, r.Request, r.Bytes, r.Questions = nil, r.Round+1, request, r.Bytes+request.Size, nil
		r.StateLost = r.StateLost || reply.Restarted
		for key, q := range questions {
			r.add(key, q)
		}
		r.goOn()
		return true
	}
}

// nextRequest returns what to send for a task that is due, with the answers of its last round.
func (s records) nextRequest(ctx context.Context, r *record, room budget.Meter) (rpc.Request, error) {
	req, err := s.readRequest(ctx, r, room)
	if err != nil || len(r.Questions) == 0 {
		return req, err
	}
	var responses []rawjson.Member
	for _, key := range slices.Sorted(maps.Keys(r.Questions)) {
		q := r.Questions[key]
		answer, err := s.readAnswer(ctx, *q.Answer, room)
		if err != nil {
			return req, err
		} else if answer.Error != "" {
			return req, events.Errorf(events.OutcomeUnknown, "the caller refused to answer the server's question: %s", clip(string(answer.Error), maxProgressBytes))
		}
		responses = append(responses, rawjson.Set(q.ServerKey, string(answer.Result)))
	}
	req.Body = rawjson.Bytes(rawjson.With(rawjson.View(req.Body), rawjson.Set("inputResponses", rawjson.Object(responses...))))
	return req, nil
}

// cannotAnswer is [mcpwire.CannotAnswer], as the error that a server is answered with.
func cannotAnswer(capabilities, method, params string) error {
	if e := mcpwire.CannotAnswer(capabilities, method, params); e != nil {
		return &events.Error{Code: events.ServerError, Message: e.Message, Server: events.Raw(mcpwire.ErrorJSON(e))}
	}
	return nil
}
