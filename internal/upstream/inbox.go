package upstream

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// listeners are the OnChange and OnResource of [Options], either of which may be nil.
type listeners struct {
	onChange   func()
	onResource func(uri string, params []byte)
}

func (l listeners) listChanged() {
	if l.onChange != nil {
		l.onChange()
	}
}

func (l listeners) resourceChanged(uri string, params []byte) {
	if l.onResource != nil {
		l.onResource(uri, params)
	}
}

func (l listeners) resourceMayHaveChanged(uri string) { l.resourceChanged(uri, []byte(uriParams(uri))) }

// inbox passes each message from the server to whoever it is for.
type inbox struct {
	pending     *pending
	questions   *questions
	listeners   listeners
	protocol    *protocol
	interactive bool
}

func (in *inbox) receive(m mcpwire.Message, from *exchange) {
	if from != nil && from.task != nil {
		from = from.task.call
	}
	switch {
	case m.Method == "":
		in.response(m)
	case m.ID != nil:
		from = in.source(m, from, in.questionSource)
		m.Params = mcpwire.WithoutRelatedTask(m.Params)
		in.questions.answer(m, from)
	case mcpwire.IsListChanged(m.Method):
		in.listeners.listChanged()
	case m.Flaw == mcpwire.Sound:
		in.notification(m, from)
	}
}

func (in *inbox) response(m mcpwire.Message) {
	x := in.pending.find(m.ID)
	if m.ID == nil && m.Error != nil {
		// It is for the only request under way, if that is a call or the probe. The
		// others may closely follow a message that an old server refuses in this way.
		x = in.pending.sole(func(x *exchange) bool { return x.acknowledged == nil && x.task.name() == "" })
		if x != nil && !x.isCall() && (!x.handshake || x.method != mcpwire.MethodDiscover) {
			return
		}
	}
	if x != nil {
		x.answer.put(m)
	}
}

func (in *inbox) notification(m mcpwire.Message, from *exchange) {
	params := rawjson.View(m.Params)
	switch m.Method {
	case mcpwire.NotifyProgress:
		in.progress(m, from)
	case mcpwire.NotifyLog:
		in.log(m, from)
	case mcpwire.NotifyTaskStatus:
		if x := in.pending.ofTask(params.Get("taskId").Str); x != nil {
			x.task.wake()
		}
	case mcpwire.NotifyResourceUpdated:
		if uri := params.Get("uri").Str; uri != "" {
			in.listeners.resourceChanged(strings.Clone(uri), m.Params)
		}
	case mcpwire.NotifyAcknowledged:
		x := from
		if x == nil {
			x = in.pending.find([]byte(rawjson.Get(params.Get("_meta"), mcpwire.MetaSubscription).Raw))
		}
		if x != nil && x.acknowledged != nil {
			x.acknowledged(m.Params)
		}
	case mcpwire.NotifyCancelled:
		id := params.Get("requestId").Raw
		// A modern server ends a subscription this way, and may send no result for it.
		if x := in.pending.find([]byte(id)); x != nil && x.acknowledged != nil {
			x.answer.put(mcpwire.Message{ID: []byte(id), Result: []byte("{}")})
		}
		in.questions.withdraw(id)
	}
}

// progress gives a notification its caller's own token back; see [encoder.appendMeta].
func (in *inbox) progress(m mcpwire.Message, from *exchange) {
	params := rawjson.View(m.Params)
	x := in.pending.find([]byte(params.Get(mcpwire.MetaProgressToken).Raw))
	if x == nil || !x.isCall() {
		return
	}
	x.heard.Store(int64(time.Since(x.sent)))
	if x.call.Clock != nil {
		x.call.Clock.Progress()
	}
	if x.call.OnNotify == nil || x.token == "" && !x.call.Progress {
		return
	}
	if x.token != "" {
		m.Params = rawjson.AppendWith(make([]byte, 0, len(m.Params)+len(x.token)), params, rawjson.Set(mcpwire.MetaProgressToken, x.token))
	}
	if x.task != nil {
		m.Params = mcpwire.WithoutRelatedTask(m.Params)
	}
	x.callbacks.notify(notification{m.Method, m.Params}, x == from)
}

func (in *inbox) log(m mcpwire.Message, from *exchange) {
	x := in.source(m, from, in.logSource)
	if x == nil || !x.isCall() || x.call.OnNotify == nil || x.call.LogLevel == "" {
		return
	}
	level := rawjson.View(m.Params).Get("level").Str
	if slices.Index(mcpwire.LogLevels, level) >= slices.Index(mcpwire.LogLevels, x.call.LogLevel) {
		x.callbacks.notify(notification{m.Method, mcpwire.WithoutRelatedTask(m.Params)}, x == from)
	}
}

// source returns the call that a question or log message belongs to, if that is known.
// One that names a task is never put down to a call that cannot be that task.
func (in *inbox) source(m mcpwire.Message, from *exchange, guess func() *exchange) *exchange {
	id := mcpwire.RelatedTask(rawjson.View(m.Params))
	if x := cmp.Or(in.pending.ofTask(id), from); x != nil {
		return x
	}
	// The message may have overtaken the result that tells the task's ID.
	if x := guess(); x != nil && (id == "" || x.task != nil && cmp.Or(x.task.name(), id) == id) {
		return x
	}
	return nil
}

// logSource returns the call that a log message on a shared stream belongs to, if
// that is known. A modern server logs only for requests that asked. A legacy one
// logs when it likes, so a message is tied to a call only where requests are.
func (in *inbox) logSource() *exchange {
	if in.protocol.modern() {
		return in.pending.sole(func(x *exchange) bool { return x.isCall() && x.call.LogLevel != "" })
	}
	return in.questionSource()
}

// questionSource returns the call that raised a request on a shared stream, if known.
func (in *inbox) questionSource() *exchange {
	if !in.interactive {
		return nil
	}
	return cmp.Or(in.pending.sole((*exchange).isRunningCall), in.pending.sole((*exchange).isCall))
}
