package dashboard

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// waitingCalls follows which calls await approval, only so that a page knows when to list them again.
type waitingCalls struct {
	ids     map[string]bool // for the feed's goroutine alone
	changes atomic.Uint64
}

// note takes in a task's event, and reports whether it changes the list.
func (w *waitingCalls) note(e *events.Event) bool {
	switch {
	case e.Type == events.TaskAwaitingApproval.Event():
		if w.ids == nil {
			w.ids = map[string]bool{}
		}
		w.ids[e.Task] = true
	case w.ids[e.Task]:
		delete(w.ids, e.Task)
	default:
		return false
	}
	w.changes.Add(1)
	return true
}

// approval is a held call as the page shows it: as text, with nothing in it that would not show.
type approval struct {
	ID          string `json:"id"`
	Caller      string `json:"caller"`
	Server      string `json:"server"`
	Tool        string `json:"tool"`
	Description string `json:"description,omitempty"`
	Reason      string `json:"reason,omitempty"`
	// Arguments and Extra are left out of a list, and wherever the page could not show all of both.
	Extra     string `json:"extra,omitempty"`
	Arguments string `json:"arguments,omitempty"`
	Headers   string `json:"headers,omitempty"`
	Created   string `json:"created"`
	Expires   string `json:"expires"`
	Own       bool   `json:"own,omitempty"`
	DecidedBy string `json:"decidedBy,omitempty"`
	Allowed   bool   `json:"allowed,omitempty"`
}

func newApproval(a events.ApprovalRequest) approval {
	spell := rawjson.SpellText
	shown := approval{
		ID: a.ID, Caller: spell(cmp.Or(a.Person, a.Caller)), Server: spell(a.Server), Tool: spell(a.Tool), Description: spell(a.Description),
		Reason: spell(a.Reason), Created: stamp(a.Created), Expires: stamp(a.Expires), Own: a.Own, Headers: spell(strings.Join(a.Headers, ", ")),
	}
	if len(a.Arguments)+len(a.Extra) <= maxShown {
		shown.Arguments = indent([]byte(rawjson.Spell(string(a.Arguments))))
		shown.Extra = indent([]byte(rawjson.Spell(string(a.Extra))))
	}
	if d := a.Decision; d != nil {
		shown.DecidedBy, shown.Allowed = spell(cmp.Or(d.Person, d.By)), d.Allowed
	}
	return shown
}

// onApprovals makes a handler of a function that asks about held calls in the viewer's name.
func onApprovals[T any](d *Dashboard, answer func(context.Context, client.Approvals, *http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), actTimeout)
		defer cancel()
		v := viewerOf(r)
		c, err := d.options.Clients(ctx, v.Tenant)
		if err != nil {
			fail(w, err)
			return
		}
		value, err := answer(ctx, c.Approvals(client.Caller{Assertion: v.Signed()}), r)
		if err != nil {
			fail(w, err)
			return
		}
		reply(w, http.StatusOK, value)
	}
}

func listApprovals(ctx context.Context, held client.Approvals, _ *http.Request) ([]approval, error) {
	all, err := held.List(ctx)
	list := make([]approval, len(all))
	for i, a := range all {
		a.Arguments, a.Extra, a.Description = "", "", ""
		list[i] = newApproval(a)
	}
	return list, err
}

func getApproval(ctx context.Context, held client.Approvals, r *http.Request) (approval, error) {
	a, err := held.Get(ctx, r.URL.Query().Get("id"))
	return newApproval(a), err
}

func decideApproval(allow bool) func(context.Context, client.Approvals, *http.Request) (approval, error) {
	return func(ctx context.Context, held client.Approvals, r *http.Request) (approval, error) {
		a, err := held.Decide(ctx, r.URL.Query().Get("id"), allow, r.URL.Query().Get("reason"))
		return newApproval(a), err
	}
}
