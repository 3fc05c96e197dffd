package mcptest

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
)

const (
	codeMissingCapability = -32021
	tasksExtension        = `{"io.modelcontextprotocol/tasks":{}}`
	relatedTask           = "io.modelcontextprotocol/related-task"
	taskPollMs            = 50
)

// OfferTasks lists tools whose calls can be tasks, each with "optional" or "required",
// in place of any of those names. It must come before a client does. A task does what
// its tool's name selects, or what [Server.Handle] says, and is counted like a call. In
// both eras it asks its questions with [Request.Ask].
func (s *Server) OfferTasks(support map[string]string) {
	capability := rawjson.Set("tasks", `{"cancel":{},"requests":{"tools":{"call":{}}}}`)
	if s.opts.Era == Modern {
		capability = rawjson.Set("extensions", tasksExtension)
	}
	tools := slices.DeleteFunc(slices.Clone(s.opts.Tools), func(tool string) bool { return support[gjson.Get(tool, "name").Str] != "" })
	for _, name := range slices.Sorted(maps.Keys(support)) {
		tool := Tool(name)
		if s.opts.Era != Modern {
			tool = rawjson.With(gjson.Parse(tool), rawjson.Set("execution", `{"taskSupport":`+quote(support[name])+`}`))
		}
		tools = append(tools, tool)
	}
	s.set(func() { s.opts.Capabilities = rawjson.With(gjson.Parse(allCapabilities), capability) })
	s.SetTools(tools...)

	all := &tasks{server: s, support: support, byID: map[string]*task{}}
	s.Intercept("tools/call", all.create)
	for _, method := range []string{"tasks/get", "tasks/cancel", "tasks/update", "tasks/result"} {
		s.Intercept(method, all.serve)
	}
}

// SetStatus sets the status message of the task that r runs as, if it does.
func (r *Request) SetStatus(message string) {
	if t, ok := r.out.(*task); ok {
		r.server.set(func() { t.message = message })
	}
}

type tasks struct {
	server  *Server
	support map[string]string
	byID    map[string]*task // under server.mu
}

func (r *Request) takesTasks() bool {
	if r.Modern {
		return r.Get(metaPrefix + `clientCapabilities.extensions.io\.modelcontextprotocol/tasks`).IsObject()
	}
	return r.Method != "tools/call" || r.Get("task").IsObject()
}

func needsTasks(r *Request) *Reply {
	if !r.Modern {
		return Fail(codeMethodNotFound, "the tool must be called as a task")
	}
	return &Reply{Status: http.StatusBadRequest, Error: fmt.Sprintf(
		`{"code":%d,"message":"this needs tasks","data":{"requiredCapabilities":{"extensions":%s}}}`, codeMissingCapability, tasksExtension)}
}

func (all *tasks) create(r *Request) *Reply {
	s, support := all.server, all.support[r.Get("name").Str]
	switch {
	case support == "required" && !r.takesTasks():
		return needsTasks(r)
	case support == "" || !r.takesTasks():
		return nil
	}
	t := &task{id: rand.Text(), modern: r.Modern, created: time.Now(), status: "working", questions: map[string]string{}, done: make(chan struct{})}
	t.run = s.newRequest(context.Background(), r.message, r.Header, t)
	s.set(func() { t.run.ID, t.run.Modern, t.run.session, all.byID[t.id] = quote(t.id), false, r.session, t })
	state := read(s, t.stateLocked)
	go t.work()
	if r.Modern {
		return Result(`{"resultType":"task","content":[],` + state + `}`)
	}
	return Result(`{"task":{` + state + `}}`)
}

func (all *tasks) serve(r *Request) *Reply {
	s, id := all.server, r.Get("taskId").Str
	t := read(s, func() *task { return all.byID[id] })
	switch {
	case r.Modern && r.Method == "tasks/result", !r.Modern && r.Method == "tasks/update":
		return nil
	case r.Modern && r.Header != nil && r.Header.Get("Mcp-Name") != id:
		return Fail(codeHeaderMismatch, "Mcp-Name is not the task's ID").withStatus(http.StatusBadRequest)
	case !r.takesTasks():
		return needsTasks(r)
	case t == nil:
		return Fail(codeInvalidParams, "unknown task")
	case r.Method == "tasks/result":
		return t.result(r)
	case r.Method == "tasks/update":
		t.answer(r.Get("inputResponses"))
	case r.Method == "tasks/cancel":
		t.run.cancel(nil)
		<-t.done
	}
	if r.Modern && r.Method != "tasks/get" {
		return Result(`{"resultType":"complete"}`)
	}
	return r.complete(read(s, t.stateLocked))
}

// task is a call that runs apart from its request. It is that call's sink.
type task struct {
	id      string
	modern  bool
	created time.Time
	run     *Request
	done    chan struct{}

	// Under Server.mu.
	status, message string
	questions       map[string]string // the requests of Ask, by raw ID
	waiter          *Request          // the latest tasks/result
	reply           *Reply
}

func (t *task) work() {
	defer close(t.done)
	defer t.run.finish()
	reply := t.run.server.call(t.run)
	t.run.server.set(func() {
		switch t.reply = reply; {
		case t.run.ctx.Err() != nil:
			t.status, t.reply = "cancelled", Fail(codeInvalidParams, "the task was cancelled")
		case reply.Error != "", !t.modern && gjson.Get(reply.Result, "isError").Bool():
			t.status = "failed"
		default:
			t.status = "completed"
		}
	})
}

// send keeps a question until the client comes for it. A legacy client gets notifications
// on its session's stream.
func (t *task) send(message string) {
	s, m := t.run.server, gjson.Parse(message)
	if !t.modern {
		m = gjson.Parse(rawjson.With(m, rawjson.Set("params", t.related(m.Get("params").Raw))))
	}
	if id := m.Get("id"); id.Exists() {
		waiter := read(s, func() *Request { t.questions[id.Raw] = m.Raw; return t.waiter })
		if waiter != nil {
			waiter.out.send(m.Raw)
		}
	} else if !t.modern {
		s.broadcast(m.Get("method").Str, m.Get("params").Raw, func(st *stream) bool { return st.request.session == t.run.session })
	}
}

func (t *task) related(object string) string {
	return rawjson.With(gjson.Parse(object), rawjson.Set("_meta", `{"`+relatedTask+`":{"taskId":`+quote(t.id)+`}}`))
}

// openLocked returns the questions that have no answer yet.
func (t *task) openLocked() map[string]string {
	maps.DeleteFunc(t.questions, func(id, _ string) bool { return t.run.session.asks[id] == nil })
	return t.questions
}

// stateLocked returns the members of the task as its era has them.
func (t *task) stateLocked() string {
	status, more := t.status, ""
	if open := t.openLocked(); len(open) > 0 {
		var requests []string
		for id, m := range open {
			requests = append(requests, id+`:{"method":`+gjson.Get(m, "method").Raw+`,"params":`+gjson.Get(m, "params").Raw+`}`)
		}
		status, more = "input_required", `,"inputRequests":{`+strings.Join(requests, ",")+`}`
	}
	switch status {
	case "completed":
		more = `,"result":` + rawjson.With(gjson.Parse(t.reply.Result), rawjson.Set("resultType", `"complete"`))
	case "failed":
		more = `,"error":` + t.reply.Error
	}
	at := quote(t.created.UTC().Format(time.RFC3339))
	state := fmt.Sprintf(`"taskId":%q,"status":%q,"statusMessage":%s,"createdAt":%s,"lastUpdatedAt":%[4]s`, t.id, status, quote(t.message), at)
	if t.modern {
		return state + fmt.Sprintf(`,"ttlMs":null,"pollIntervalMs":%d`, taskPollMs) + more
	}
	return state + fmt.Sprintf(`,"ttl":null,"pollInterval":%d`, taskPollMs)
}

// answer serves tasks/update.
func (t *task) answer(responses gjson.Result) {
	t.run.server.set(func() {
		for key, response := range responses.ForEach {
			if t.openLocked()[key.Raw] != "" {
				t.run.session.asks[key.Raw] <- `{"result":` + response.Raw + `}`
				delete(t.run.session.asks, key.Raw)
			}
		}
	})
}

// result serves tasks/result.
func (t *task) result(r *Request) *Reply {
	for _, question := range read(r.server, func() map[string]string { t.waiter = r; return maps.Clone(t.openLocked()) }) {
		r.out.send(question)
	}
	select {
	case <-r.ctx.Done():
		return Ignore()
	case <-t.done:
	}
	if t.reply.Result == "" {
		return t.reply
	}
	return Result(t.related(t.reply.Result))
}
