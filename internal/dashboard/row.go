package dashboard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/admin/advice"
)

// health is a server's state, or for a ready server whatever else is amiss.
type health string

const (
	failing health = "failing"
	stale   health = "stale"
	holding health = "held"
)

// healths is the order of the list. All before pending are problems.
var healths = []health{
	health(events.Reconnecting), health(events.NeedsAuth), health(events.Invalid), failing, stale, holding,
	health(events.Pending), health(events.Ready), health(events.Disabled),
}

// rank puts a state that only a newer worker knows among the worst.
func (h health) rank() int { return max(0, slices.Index(healths, h)) }

func (h health) problem() bool { return h.rank() <= holding.rank() }

func (v viewer) health(e *entry) health {
	switch s := e.server.Status(); {
	case s.State == events.Pending && s.Error != "": // no worker may take it
		return health(events.Reconnecting)
	case s.State != events.Ready:
		return health(s.State)
	case e.activity.Failing():
		return failing
	case s.Stale:
		return stale
	case s.Held && v.admin():
		return holding
	}
	return health(events.Ready)
}

// tools counts the server's tools that the viewer may see.
func (v viewer) tools(e *entry) int {
	if v.Tools == nil {
		return e.tools
	}
	n := 0
	for tool := range e.server.Tools() {
		if v.May(access.See, access.Tool(e.server.Name(), tool.Name)) {
			n++
		}
	}
	return n
}

// row is a server in the list.
type row struct {
	Name       string `json:"name"`
	Target     string `json:"target,omitempty"`
	Health     health `json:"health"`
	Owner      string `json:"owner,omitempty"`
	HasCatalog bool   `json:"hasCatalog"`
	Tools      int    `json:"tools"`
	Listed     string `json:"listed,omitempty"`
	Stale      bool   `json:"stale,omitempty"`
	Error      string `json:"error,omitempty"`
	Attempt    int    `json:"attempt,omitempty"`
	NextTry    string `json:"nextTry,omitempty"`
	// Streak and LastFailure are set while the server is failing its calls.
	Streak      int      `json:"streak,omitempty"`
	LastFailure string   `json:"lastFailure,omitempty"`
	Traffic     *traffic `json:"traffic,omitempty"`
	// Matches has tools that the search found.
	Matches []string `json:"matches,omitempty"`
}

func (v viewer) row(e *entry, taken int) row {
	s := e.server.Status()
	r := row{
		Name: s.Name, Target: e.record.Target, Health: v.health(e), Owner: s.Owner,
		HasCatalog: s.Listed, Tools: v.tools(e), Listed: stamp(e.activity.Listed), Stale: s.Stale,
		Error: v.Reason(s.Error), Attempt: s.Attempt, NextTry: stamp(s.NextTry), Traffic: e.series.traffic(taken),
	}
	if r.Health == failing {
		r.Streak, r.LastFailure = e.activity.Streak, clip(v.Reason(e.activity.LastFailure), maxLine)
	}
	return r
}

// detail is a server on its own page.
type detail struct {
	row
	State    events.State `json:"state"`
	Since    string       `json:"since,omitempty"`
	Expired  bool         `json:"expired,omitempty"`
	Revision uint64       `json:"revision"`
	// Version changes whenever the page should fetch the catalog again.
	Version string `json:"version"`
	// What and Next say in plain words what is wrong, and what to do.
	What string `json:"what,omitempty"`
	Next string `json:"next,omitempty"`

	Transport events.Transport `json:"transport,omitempty"`
	Protocol  string           `json:"protocol,omitempty"`
	Streaming bool             `json:"streaming,omitempty"`
	Sharing   events.Sharing   `json:"sharing,omitempty"`
	Calls     uint64           `json:"calls"`
	Running   int              `json:"running"`
	Queued    int              `json:"queued"`

	// Source and Held are for admins.
	Source string       `json:"source,omitempty"`
	Held   []heldChange `json:"held,omitempty"`
}

// heldChange is one that awaits approval: the server's own, or that of a caller's credential.
type heldChange struct {
	Caller string `json:"caller"`
	Digest string `json:"digest"`
}

func (v viewer) detail(e *entry, taken int) detail {
	s, a := e.server.Status(), e.activity
	d := detail{
		row: v.row(e, taken), State: s.State, Since: stamp(s.Since), Expired: s.Expired, Revision: s.Revision,
		Version:   fmt.Sprint(e.record.UID, s.Revision, e.record.SpecSum),
		Transport: cmp.Or(a.Transport, e.record.Transport), Protocol: a.Protocol, Streaming: a.Streaming, Sharing: e.record.Sharing,
		Calls: a.Calls, Running: a.Running, Queued: a.Queued,
	}
	s.Held = false // a held change has a card of its own
	if d.Health == failing {
		d.What, d.Next = advice.ForCalls(s, a)
	} else {
		d.What, d.Next = advice.For(s, e.record.Target)
	}
	if v.admin() {
		d.Source = e.record.Source
		for _, caller := range slices.Sorted(maps.Keys(e.record.Held)) {
			d.Held = append(d.Held, heldChange{caller, e.record.Held[caller].Digest})
		}
	}
	return d
}
