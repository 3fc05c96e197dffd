package gateway

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// How long a call runs before it becomes a task: on a server marked for tasks, and on one
// where only the server's own task makes it one.
const defaultTaskAfter, longerThanAnyCall = 10 * time.Second, 365 * 24 * time.Hour

func (r *request) takesTasks() bool {
	return gjson.Get(r.capabilities, mcpwire.ModernTasksPath).IsObject()
}

// allowTask lets a modern client's call become a task: when its server makes one, or on a
// server marked for tasks once it has run for a while.
func (c *calls) allowTask(r *request, to catalog.Target, req *client.Request) {
	switch takes := r.takesTasks(); {
	case takes && to.MarkedForTasks():
		req.Task = &client.TaskOptions{After: cmp.Or(c.taskAfter, defaultTaskAfter)}
	case takes:
		req.Task = &client.TaskOptions{After: longerThanAnyCall}
	case r.view.Server != "" && to.MakesTasks():
		// At its own endpoint a modern server decides what such a client gets.
		req.Capabilities = mcpwire.DecliningTasks(req.Capabilities)
	}
}

func needsTasks(r *request) reply {
	missing := mcpwire.Errorf(mcp.CodeMissingRequiredClientCapabilities, "%s needs the extension %s among the client's capabilities", r.method, mcpwire.TasksExtension)
	missing.Data = []byte(`{"requiredCapabilities":{"extensions":` + mcpwire.TasksDeclared + `}}`)
	return errorReply(missing).withStatus(http.StatusBadRequest)
}

// getModernTask serves tasks/get.
func getModernTask(r *request, t shownTask) reply {
	return detailedTask(r, t, `"resultType":"complete"`)
}

// detailedTask returns an object with that first member, and a task with its questions or its outcome.
func detailedTask(r *request, t shownTask, first string) reply {
	open := "{" + first + "," + strings.TrimSuffix(taskJSON(r, t.Task)[1:], "}")
	switch t.State {
	case events.TaskInputRequired:
		return result(open + `,"inputRequests":` + inputRequests(t.Questions) + "}")
	case events.TaskFailed:
		return result(open + `,"error":` + t.outcome(r).parts[0] + "}")
	case events.TaskCompleted:
		parts := t.outcome(r).parts
		if parts[1] == "" { // only the last part can be large
			parts[0], parts[1] = "", parts[0]
		}
		return reply{parts: [3]string{open + `,"result":` + parts[0], parts[1], "}"}}
	}
	return result(open + "}")
}

func inputRequests(questions map[string]events.Question) string {
	var requests []rawjson.Member
	for _, key := range slices.Sorted(maps.Keys(questions)) {
		q := questions[key]
		requests = append(requests, rawjson.Set(key, rawjson.Object(rawjson.Set("method", rawjson.Quote(q.Method)), rawjson.Set("params", string(q.Params)))))
	}
	return rawjson.Object(requests...)
}

// updateTask serves tasks/update, which answers some of a task's questions.
func updateTask(r *request, t shownTask) reply {
	responses, err := rawjson.Only(r.params, "inputResponses")
	if err != nil || !responses.IsObject() {
		return errorf(jsonrpc.CodeInvalidParams, `in params, "inputResponses" must be one object`)
	}
	answers := map[string]events.Answer{}
	for key := range t.Questions {
		if response := rawjson.Get(responses, key); response.IsObject() {
			answers[key] = events.Answer{Result: events.Raw(response.Raw)}
		} else if response.Exists() {
			return errorf(jsonrpc.CodeInvalidParams, "in inputResponses, %q must be an object", key)
		}
	}
	if len(answers) > 0 {
		if _, err := r.tasks().Answer(r.ctx, t.ID, answers); err != nil {
			return taskFailure(r, err)
		}
	}
	return r.result("{}")
}

// cancelModernTask serves tasks/cancel, which is no error for a task that is over.
func cancelModernTask(r *request, t shownTask) reply {
	if !t.State.Over() {
		if _, err := r.tasks().Cancel(r.ctx, t.ID); err != nil {
			return taskFailure(r, err)
		}
	}
	return r.result("{}")
}
