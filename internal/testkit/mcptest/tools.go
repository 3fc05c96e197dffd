package mcptest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Handle says what a listed tool does. Unlike an intercepted call, its runs are
// counted. If run returns nil, the tool goes on to do what its name selects.
func (s *Server) Handle(tool string, run Hook) { s.set(func() { put(&s.handlers, tool, run) }) }

// Unblock lets the calls to "block" that are counted as Running return. Later ones block again.
func (s *Server) Unblock() {
	s.set(func() {
		if s.unblock != nil {
			close(s.unblock)
			s.unblock = nil
		}
	})
}

func (r *Request) arguments() string { return cmp.Or(r.Get("arguments").Raw, "{}") }

func (s *Server) call(r *Request) *Reply {
	name, id := r.Get("name").Str, r.Get("arguments.id")
	// The second half of an input_required round trip is the same execution.
	resumed := r.Modern && r.Get("inputResponses").Exists()

	s.mu.Lock()
	if !slices.Contains(s.definitionsLocked(ToolList, r.auth).names, name) {
		s.mu.Unlock()
		return Fail(codeInvalidParams, "unknown tool "+name)
	}
	if !resumed {
		// Cloned, or each key would keep its whole request alive.
		put(&s.tally.byTool, strings.Clone(name), s.tally.byTool[name]+1)
		if id.Exists() {
			put(&s.tally.byID, strings.Clone(id.String()), s.tally.byID[id.String()]+1)
		}
		s.tally.add(r.auth, func(c *Counts) { c.Executions++ })
	}
	s.tally.add(r.auth, func(c *Counts) { c.Running++; c.Peak = max(c.Peak, c.Running) })
	if s.unblock == nil {
		s.unblock = make(chan struct{})
	}
	handler, unblock := s.handlers[name], s.unblock
	s.mu.Unlock()

	defer func() {
		cancelled := r.ctx.Err() != nil && !r.wasCut()
		s.count(r.auth, func(c *Counts) {
			c.Running--
			if cancelled {
				c.Cancellations++
			}
		})
	}()
	if handler != nil {
		if reply := handler(r); reply != nil {
			return reply
		}
	}
	return r.builtin(name, unblock)
}

func (r *Request) builtin(name string, unblock <-chan struct{}) *Reply {
	switch name {
	case "block":
		select {
		case <-unblock:
		case <-r.ctx.Done():
			return Ignore()
		}
	case "sleep":
		if !r.pause() {
			return Ignore()
		}
	case "progress":
		if !r.progress() {
			return Ignore()
		}
	case "log":
		r.Notify("notifications/message", `{"level":"info","data":`+cmp.Or(r.Get("arguments.message").Raw, `"logged"`)+`}`)
	case "big":
		return r.complete(`"content":[{"type":"text","text":"` + strings.Repeat("x", int(r.Get("arguments.bytes").Uint())) + `"}]`)
	case "error":
		return r.complete(content("the tool failed") + `,"isError":true`)
	case "fail":
		return &Reply{Error: `{"code":-32050,"message":"the tool failed","data":` + r.arguments() + `}`}
	case "cut":
		return Cut()
	case "elicit":
		return r.input("elicitation/create",
			`{"mode":"form","message":"Your name?","requestedSchema":{"type":"object","properties":{"name":{"type":"string"}}}}`)
	case "sample":
		return r.input("sampling/createMessage",
			`{"messages":[{"role":"user","content":{"type":"text","text":"Say hello."}}],"maxTokens":16}`)
	case "roots":
		return r.input("roots/list", "{}")
	case "counter":
		n := read(r.server, func() int { r.session.counter++; return r.session.counter })
		return r.complete(content(strconv.Itoa(n)))
	}
	arguments := r.arguments()
	return r.complete(content(arguments) + `,"structuredContent":` + arguments)
}

// pause waits for the "ms" argument, and reports whether the call is still wanted.
func (r *Request) pause() bool {
	select {
	case <-time.After(time.Duration(r.Get("arguments.ms").Int()) * time.Millisecond):
		return true
	case <-r.ctx.Done():
		return false
	}
}

func (r *Request) progress() bool {
	token, steps := r.Get("_meta.progressToken").Raw, cmp.Or(r.Get("arguments.steps").Int(), 3)
	for step := range steps {
		if token != "" {
			r.Notify("notifications/progress", fmt.Sprintf(`{"progressToken":%s,"progress":%d,"total":%d}`, token, step+1, steps))
		}
		if !r.pause() {
			return false
		}
	}
	return true
}

// input asks the client something, as the request's era does, and returns the answer as text.
func (r *Request) input(method, params string) *Reply {
	if !r.Modern {
		answer, err := r.Ask(method, params)
		if err != nil {
			return r.complete(content(err.Error()) + `,"isError":true`)
		}
		return r.complete(content(answer))
	}
	answer := r.Get("inputResponses.question")
	if !answer.Exists() {
		return Result(`{"resultType":"input_required","requestState":"asked","inputRequests":{"question":{"method":` +
			quote(method) + `,"params":` + params + `}}}`)
	}
	if r.Get("requestState").Str != "asked" {
		return Fail(codeInvalidParams, "requestState did not come back")
	}
	return r.complete(content(answer.Raw))
}
