package dashboard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/admin/advice"
	"github.com/toolberth/toolberth/internal/registry"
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
	health(events.Pending), health(events.Ready), health(events.LocalOnly), health(events.Disabled),
}

// rank puts a state that only a newer worker knows among the worst.
func (h health) rank() int { return max(0, slices.Index(healths, h)) }

func (h health) problem() bool { return h.rank() <= holding.rank() }

func (s visibleServer) health() health {
	switch status := s.server.Status(); {
	case status.State == events.Pending && status.Error != "": // no worker may take it
		return health(events.Reconnecting)
	case status.State != events.Ready:
		return health(status.State)
	case s.activity.Failing():
		return failing
	case status.Stale:
		return stale
	case status.Held && s.showWithheld:
		return holding
	}
	return health(events.Ready)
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
	Expired    bool   `json:"expired,omitempty"`
	Asleep     bool   `json:"asleep,omitempty"`
	Error      string `json:"error,omitempty"`
	Attempt    int    `json:"attempt,omitempty"`
	NextTry    string `json:"nextTry,omitempty"`
	// Account is "connected" or "missing" for a server that each caller uses with an account of its own.
	Account string `json:"account,omitempty"`
	// ReplicasReady is set for a server with replicas, as in "2 of 3", and ReplicasShort if that is not all.
	ReplicasReady string `json:"replicasReady,omitempty"`
	ReplicasShort bool   `json:"replicasShort,omitempty"`
	// LastError is in the list only while the server is failing its calls, as Streak and LastFailure are.
	LastError   *events.CallError `json:"lastError,omitempty"`
	Streak      int               `json:"streak,omitempty"`
	LastFailure string            `json:"lastFailure,omitempty"`
	Traffic     *traffic          `json:"traffic,omitempty"`
	// Matches and HeldMatches have tools that the search found.
	Matches     []string `json:"matches,omitempty"`
	HeldMatches []string `json:"heldMatches,omitempty"`
}

func (s visibleServer) row(taken int) row {
	status := s.server.Status()
	r := row{
		Name: status.Name, Target: s.record.Target, Health: s.health(), Owner: status.Owner,
		HasCatalog: status.Listed, Tools: s.tools, Listed: stamp(s.activity.Listed), Stale: status.Stale, Expired: status.Expired, Asleep: status.Asleep,
		Error: s.reason, Attempt: status.Attempt, NextTry: stamp(status.NextTry), Traffic: s.series.traffic(taken),
	}
	if r.Health == failing {
		r.Streak, r.LastFailure, r.LastError = s.activity.Streak, clip(s.lastFailure, maxLine), s.lastError
	}
	if replicas := s.server.Replicas(); replicas != nil {
		wanted := int(replicas.Wanted)
		if replicas.Wanted == events.AllWorkers {
			wanted = len(replicas.Each)
		}
		r.ReplicasReady, r.ReplicasShort = fmt.Sprintf("%d of %d", replicas.Ready, wanted), replicas.Ready < wanted
	}
	if registry.IsPersonal(s.record) {
		r.Account = "missing"
		if s.record.Callers[s.viewer] != "" {
			r.Account = "connected"
		}
	}
	return r
}

// detail is a server on its own page.
type detail struct {
	row
	State    events.State `json:"state"`
	Since    string       `json:"since,omitempty"`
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

	Replicas *client.Replicas `json:"replicas,omitempty"`

	// Accounts, Source and Held are for admins. The first counts the callers who have a credential of their own.
	Accounts int          `json:"accounts,omitempty"`
	Source   string       `json:"source,omitempty"`
	Held     []heldChange `json:"held,omitempty"`
}

// heldChange is one that awaits approval: the server's own, or that of a caller's credential.
type heldChange struct {
	Caller string `json:"caller"`
	Digest string `json:"digest"`
}

func (s visibleServer) detail(taken int) detail {
	status, a := s.server.Status(), s.activity
	d := detail{
		row: s.row(taken), State: status.State, Since: stamp(status.Since), Revision: status.Revision,
		Version:   fmt.Sprint(s.record.UID, status.Revision, s.record.SpecSum),
		Transport: cmp.Or(a.Transport, s.record.Transport), Protocol: a.Protocol, Streaming: a.Streaming, Sharing: s.record.Sharing,
		Calls: a.Calls, Running: a.Running, Queued: a.Queued,
	}
	a.LastError = s.lastError
	d.Replicas, d.LastError = s.server.Replicas(), s.lastError
	if d.Replicas != nil {
		d.Replicas.Each[0].Error = access.WithoutOutput(d.Replicas.Each[0].Error) // as the others' are
	}
	status.Held = false // a held change has a card of its own
	if d.Health == failing {
		d.What, d.Next = advice.ForCalls(status, a)
	} else {
		d.What, d.Next = advice.For(status, s.record.Target)
	}
	if s.showWithheld {
		d.Source, d.Accounts = s.record.Source, len(s.record.Callers)
		for _, caller := range slices.Sorted(maps.Keys(s.record.Held)) {
			d.Held = append(d.Held, heldChange{caller, s.record.Held[caller].Digest})
		}
	}
	return d
}
