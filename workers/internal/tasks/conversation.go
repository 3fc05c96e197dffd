package tasks

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/wake"
)

const (
	// maxProgressBytes bounds a progress report, and a server's message, in a record.
	maxProgressBytes = 1 << 10
	// maxQuestions bounds those that one task has open.
	maxQuestions = 32
	// answerLimit is how long a question waits for its answer.
	answerLimit = time.Hour
)

// conversation is what a server sends during a run: progress and questions. They go to
// the caller while there is one, and after that into the task's record.
type conversation struct {
	bucket
	id    string
	owner budget.Owner
	claim claim

	reported wake.Signal // there is progress to save
	answered wake.Signal // the caller has answered a question

	mu       sync.Mutex
	caller   rpc.Listener
	asking   int // questions that are with the caller
	progress events.Raw
	message  string
}

func newConversation(b bucket, id string, owner budget.Owner, c claim) *conversation {
	return &conversation{bucket: b, id: id, owner: owner, claim: c, reported: wake.NewSignal(), answered: wake.NewSignal()}
}

func (c *conversation) attach(caller rpc.Listener) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.caller = caller
}

// detach lets the caller go, unless it has a question in hand.
func (c *conversation) detach() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.asking == 0 {
		c.caller = rpc.Listener{}
	}
	return c.asking == 0
}

func (c *conversation) notify(method string, params []byte) {
	c.mu.Lock()
	defer c.mu.Unlock() // held, so that nothing reaches a caller who has been let go
	if c.caller.Notify != nil {
		c.caller.Notify(method, params)
	}
	if method == mcpwire.NotifyProgress {
		c.progress = shortProgress(params)
		c.reported.Raise()
	}
}

// shortProgress copies a progress report, or of a long one what MCP defines.
func shortProgress(params []byte) events.Raw {
	if len(params) <= maxProgressBytes && rawjson.Check(params) == nil {
		return events.Raw(params)
	}
	report := rawjson.View(params)
	members := []rawjson.Member{rawjson.Set("message", rawjson.Quote(clip(report.Get("message").Str, maxProgressBytes)))}
	for _, name := range []string{"progress", "total"} {
		if number := report.Get(name).Raw; len(number) <= 32 && rawjson.Check([]byte(number)) == nil {
			members = append(members, rawjson.Set(name, number))
		}
	}
	return events.Raw(rawjson.Object(members...))
}

func (c *conversation) setMessage(message string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.message = clip(message, maxProgressBytes)
	c.reported.Raise()
}

// noteProgress puts the latest progress in a record, and reports whether that is new.
func (c *conversation) noteProgress(r *record) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	before, said := r.Progress, r.Message
	if c.progress != "" {
		r.Progress = c.progress
	}
	r.Message = c.message
	return r.Progress != before || r.Message != said
}

func (c *conversation) saveProgress(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lagLimit)
	defer cancel()
	if _, err := c.records.change(ctx, c.id, func(r *record) bool { return c.claim.on(r) && c.noteProgress(r) }); err != nil {
		c.reported.Raise()
	}
}

// askCaller puts a question to the caller, if there is one who answers.
func (c *conversation) askCaller(ctx context.Context, method string, params []byte) (answer []byte, asked bool, err error) {
	c.mu.Lock()
	ask := c.caller.Ask
	if ask != nil {
		c.asking++
	}
	c.mu.Unlock()
	if ask == nil {
		return nil, false, nil
	}
	answer, err = ask(ctx, method, params)
	c.mu.Lock()
	c.asking--
	c.mu.Unlock()
	c.answered.Raise()
	return answer, true, err
}

// askTask leaves a question in the record until it is answered, or the server withdraws it.
func (c *conversation) askTask(ctx context.Context, method string, params []byte, room budget.Meter) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	key := newQuestionKey()
	defer c.withdraw(ctx, key)
	if err := c.pose(ctx, key, method, params); err != nil {
		return nil, err
	}
	r := c.mirror.await(ctx, c.id, func(r *record) bool { return r.Questions[key].Answer != nil })
	if r == nil {
		return nil, ctx.Err()
	}
	answer, err := c.records.readAnswer(ctx, *r.Questions[key].Answer, room)
	switch {
	case err != nil:
		return nil, err
	case answer.Error != "":
		return nil, &events.Error{Code: events.ServerError, Message: "the caller refused", Server: answer.Error}
	}
	return []byte(answer.Result), nil
}

func (c *conversation) pose(ctx context.Context, key, method string, params []byte) error {
	release, refusal := c.usage.reserveBody(c.owner, len(params))
	if refusal != nil {
		return refusal
	}
	defer release()
	body, err := c.records.writeBody(ctx, c.id, params)
	if err != nil {
		return err
	}
	r, err := c.records.change(ctx, c.id, func(r *record) bool {
		return c.claim.on(r) && r.add(key, question{Method: method, Params: body})
	})
	if err == nil && (r == nil || r.Questions[key].Method == "") {
		err = events.Errorf(events.Busy, "the task is over, or has %d questions open", maxQuestions)
	}
	return err
}

// withdraw takes a question out of the record. The task's end does so too.
func (c *conversation) withdraw(ctx context.Context, key string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lagLimit)
	defer cancel()
	_, _ = c.records.change(ctx, c.id, func(r *record) bool {
		if _, open := r.Questions[key]; !open {
			return false
		}
		delete(r.Questions, key)
		r.goOn()
		return true
	})
}

func newQuestionKey() string { return "question-" + strings.ToLower(rand.Text()[:10]) }

// add gives a task a question, unless it has that one or too many.
func (r *record) add(key string, q question) bool {
	if _, has := r.Questions[key]; has || len(r.Questions) >= maxQuestions {
		return false
	}
	if r.Questions == nil {
		r.Questions = map[string]question{}
	}
	r.Questions[key], r.Bytes = q, r.Bytes+q.Params.Size
	r.goOn()
	return true
}
