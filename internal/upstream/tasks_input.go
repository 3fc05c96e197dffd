package upstream

import (
	"context"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// maxTaskQuestions is how many questions a modern server's task may ask at once.
const maxTaskQuestions = 32

// ask puts to the caller each of a modern task's questions that is new, and takes back
// those that the server no longer asks.
func (f *follower) ask(ctx context.Context, questions gjson.Result) {
	open := questions.Map()
	if len(open) > maxTaskQuestions {
		f.giveUp(errorf(events.CauseProtocol, "the server's task asks more than %d questions at once", maxTaskQuestions))
		return
	}
	for key, withdraw := range f.asked {
		if !open[key].Exists() {
			withdraw()
			delete(f.asked, key)
		}
	}
	if f.asked == nil {
		f.asked = map[string]context.CancelFunc{}
	}
	for name, question := range questions.ForEach {
		key := strings.Clone(name.Str)
		if f.asked[key] != nil {
			continue
		}
		asking, withdraw := context.WithCancel(ctx)
		f.asked[key] = withdraw
		f.helpers.Go(func() { f.relay(ctx, asking, key, question) })
	}
}

// relay gives the server the answer to one question, for as long as asking lasts. The
// modern form has no way to refuse one, so a question with no answer ends the task.
func (f *follower) relay(ctx, asking context.Context, key string, question gjson.Result) {
	answer, err := f.answer(asking, question)
	if err == nil {
		_, err = f.send(ctx, mcpwire.MethodUpdateTask, rawjson.Set("inputResponses", rawjson.Object(rawjson.Set(key, answer))))
		if err != nil {
			err = lostTask(ctx, err)
		}
	}
	if err != nil && asking.Err() == nil {
		f.giveUp(err)
	}
	f.task.wake()
}

func (f *follower) answer(ctx context.Context, question gjson.Result) (string, *Error) {
	call, roots := f.call, f.tasks.roots
	method, params := question.Get("method").Str, question.Get("params")
	switch {
	case method == mcpwire.MethodListRoots:
		return roots.list(), nil
	case !roots.interactive:
		return "", errorf(events.CauseProtocol, `the server asked for input, which it may do only with "interactive": true in its config`)
	case call.OnAsk == nil || method != mcpwire.MethodElicit && method != mcpwire.MethodSample || !params.IsObject():
		return "", errorf(events.CauseProtocol, "the server needed input to finish, which the caller cannot give: %.40q", method)
	}
	answer, err := call.OnAsk(ctx, strings.Clone(method), []byte(params.Raw))
	if err == nil {
		err = rawjson.Check(answer)
	}
	switch {
	case err != nil:
		return "", errorf(events.CauseProtocol, "the server needed input to finish, and got none: %v", err)
	case method == mcpwire.MethodElicit:
		return withDefaults(rawjson.View(answer), params), nil
	}
	return string(answer), nil
}
