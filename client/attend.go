package client

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/store"
)

const (
	notifyProgress = "notifications/progress"
	// keepAliveInterval is the time between the progress reports of a call that awaits approval.
	keepAliveInterval = 2 * time.Second
	// attendOutageLimit is how long such a call waits for a fleet that does not answer.
	attendOutageLimit = 5 * time.Minute
	// withdrawTimeout bounds the withdrawal of a call whose caller has given up. If that
	// fails, the fleet soon finds that nobody attends it.
	withdrawTimeout = 2 * time.Second
)

// ErrWithdrawn is wrapped by the failure of a call that was given up while a rule held it
// for approval. The call did not run, through no fault of its server.
var ErrWithdrawn = errors.New("the call was withdrawn")

// withdrawn adds [ErrWithdrawn] to a failure whose text already says so.
type withdrawn struct{ error }

func (w withdrawn) Unwrap() []error { return []error{w.error, ErrWithdrawn} }

// attendant waits for the task that a rule has made of an ordinary call, so that its caller
// sees only a slow call.
type attendant struct {
	tasks Tasks
	req   Request
	task  events.Task // as last seen
	// reports counts the attendant's own. The server's progress goes on from there, since it may only rise.
	reports int
	asked   map[string]context.CancelFunc // by the question's key
}

// attend returns the outcome of a held call. The end of ctx withdraws it.
func (c *Client) attend(ctx context.Context, req Request, task events.Task) (Result, error) {
	a := &attendant{tasks: c.Tasks(req.Caller), req: req, task: task, asked: map[string]context.CancelFunc{}}
	if err := a.wait(ctx); err != nil {
		a.withdraw(ctx, err)
	}
	switch {
	case a.task.Error == nil:
		return Result{JSON: rawjson.Bytes(string(a.task.Result)), StateLost: a.task.StateLost}, nil
	case a.task.State == events.TaskCancelled && a.task.Error.NotRun():
		return Result{}, withdrawn{withContext(ctx, a.task.Error)}
	}
	return Result{}, withContext(ctx, a.task.Error)
}

// wait returns nil once the task is over.
func (a *attendant) wait(ctx context.Context) error {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	changes, first := make(chan events.Task), a.task
	helpers.Go(func() { stop(a.tasks.follow(ctx, first, changes)) })
	keepAlive := time.NewTicker(keepAliveInterval)
	defer keepAlive.Stop()
	for a.reportWaiting(); !a.task.State.Over(); {
		leaving := a.req.Withdraw
		if a.task.Decision != nil {
			leaving = nil
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-leaving:
			return errors.New("its caller is leaving")
		case <-keepAlive.C:
			a.reportWaiting()
		case next := <-changes:
			if next.Progress != a.task.Progress {
				a.reportProgress(gjson.Parse(string(next.Progress)))
			}
			a.task = next
			a.relayQuestions(ctx, &helpers)
		}
	}
	return nil
}

// follow passes on each version of a task until the last. Its requests tell the fleet that the
// caller is still there, and none names a version that has not been passed on.
func (t Tasks) follow(ctx context.Context, task events.Task, changes chan<- events.Task) error {
	for pace, heard := store.Backoff(ctx), time.Now(); !task.State.Over(); {
		next, err := t.one(ctx, rpc.OpTaskGet, rpc.Task{ID: task.ID, Seen: task.Version, Attends: true}, nil)
		if err != nil {
			if !t.passing(err) || time.Since(heard) > attendOutageLimit || !store.Pause(pace) {
				return err
			}
			continue
		}
		task, heard = next, time.Now()
		pace.Reset()
		select {
		case changes <- task:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// withdraw ends the task, and leaves its outcome in a.task.
func (a *attendant) withdraw(ctx context.Context, why error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTimeout)
	defer cancel()
	last, err := a.tasks.Cancel(ctx, a.task.ID)
	if err == nil {
		a.task = last
		return
	}
	if errors.Is(err, events.Denied) { // the token has ended, which a gateway shows only by ending ctx
		why = err
	}
	if failure, ok := errors.AsType[*events.Error](why); ok {
		a.task.Error = events.Errorf(failure.Code, "%s", failure.Message)
	} else {
		a.task.State, a.task.Error = events.TaskCancelled, events.Errorf(events.Unavailable, "%v", why)
	}
	a.task.Error.Message = "stopped waiting for the held call: " + a.task.Error.Message
	if a.task.Decision != nil { // until its caller has seen that, a worker does not release it
		a.task.Error.Code = events.OutcomeUnknown
	}
}

func (a *attendant) reportWaiting() {
	if a.req.OnNotify == nil || a.task.State != events.TaskAwaitingApproval && a.task.State != events.TaskQueued {
		return
	}
	a.req.OnNotify(notifyProgress, []byte(rawjson.Object(
		rawjson.Set("progressToken", rawjson.View(a.req.Params).Get("_meta.progressToken").Raw),
		rawjson.Set("progress", strconv.Itoa(a.reports)), rawjson.Set("message", rawjson.Quote(a.task.Message)),
		rawjson.Set("_meta", rawjson.Object(rawjson.Set(rpc.MetaApproval, rawjson.Quote(a.task.ID)))),
	)))
	a.reports++
}

func (a *attendant) reportProgress(report gjson.Result) {
	if a.req.OnNotify == nil || !report.IsObject() {
		return
	}
	var raised []rawjson.Member
	for _, name := range []string{"progress", "total"} {
		if n := report.Get(name); n.Type == gjson.Number && n.Num < 1<<53 && n.Num >= 0 {
			raised = append(raised, rawjson.Set(name, strconv.FormatFloat(n.Num+float64(a.reports), 'f', -1, 64)))
		}
	}
	a.req.OnNotify(notifyProgress, []byte(rawjson.With(report, raised...)))
}

// relayQuestions puts the task's new questions to the caller, and takes back those that are closed.
func (a *attendant) relayQuestions(ctx context.Context, helpers *sync.WaitGroup) {
	for key, withdraw := range a.asked {
		if _, open := a.task.Questions[key]; !open {
			withdraw()
		}
	}
	for key, q := range a.task.Questions {
		if a.asked[key] != nil {
			continue
		}
		open, withdraw := context.WithCancel(ctx)
		a.asked[key] = withdraw
		id := a.task.ID
		helpers.Go(func() {
			answers := map[string]events.Answer{key: a.ask(open, q)}
			for pace := store.Backoff(open); ; {
				_, err := a.tasks.Answer(open, id, answers)
				if err != nil && !a.tasks.passing(err) && answers[key].Error == "" {
					answers[key] = refusal(err)
				} else if !a.tasks.passing(err) || !store.Pause(pace) {
					return
				}
			}
		})
	}
}

func (a *attendant) ask(ctx context.Context, q events.Question) events.Answer {
	if a.req.OnAsk == nil {
		return refusal(errors.New("the caller takes no questions during a call that was held for approval"))
	}
	result, err := a.req.OnAsk(ctx, q.Method, []byte(q.Params))
	if err != nil {
		return refusal(err)
	}
	return events.Answer{Result: events.Raw(result)}
}

func refusal(err error) events.Answer {
	if failure, ok := errors.AsType[*events.Error](err); ok && failure.Server != "" {
		return events.Answer{Error: failure.Server}
	}
	return events.Answer{Error: events.Raw(`{"code":-32603,"message":` + rawjson.Quote(err.Error()) + `}`)}
}
