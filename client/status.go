package client

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
)

// Status is where a server stands, as a watcher sees it.
type Status struct {
	Tenant string       `json:"tenant"`
	Name   string       `json:"name"`
	State  events.State `json:"state"`
	Since  time.Time    `json:"since,omitzero"`
	// Listed says whether there is a catalog, even an empty one.
	Listed bool `json:"listed"`
	// Stale marks a catalog that may be out of date, and Expired one that has
	// been so for longer than its tools should stay on offer.
	Stale   bool `json:"stale"`
	Expired bool `json:"expired,omitempty"`
	// Start says when the server is connected. Asleep marks one that starts on use and is
	// stopped now: its catalog stays on offer, and a call starts it.
	Start  events.Start `json:"start,omitempty"`
	Asleep bool         `json:"asleep,omitempty"`
	// Held says whether a change awaits approval.
	Held bool `json:"held,omitempty"`
	// Sharing says who shares a connection. With private instances, the rest is about
	// the connection that lists the catalog.
	Sharing events.Sharing `json:"sharing,omitempty"`
	// Owner is the ID of the worker that holds the connection.
	Owner    string `json:"owner"`
	Revision uint64 `json:"revision"`
	Digest   string `json:"digest,omitempty"`
	// Tools counts the stored catalog's tools, before any filter.
	Tools int `json:"tools"`

	// Error and Cause say why the server is not ready.
	Error   string       `json:"error"`
	Cause   events.Cause `json:"cause,omitempty"`
	Attempt int          `json:"attempt,omitempty"`
	NextTry time.Time    `json:"nextTry,omitzero"`
}

// statusOf returns what a record alone says.
func statusOf(r *events.Record) Status {
	s := Status{
		Tenant: r.Tenant, Name: r.Name, State: r.State, Since: r.Since, Stale: r.Stale(), Held: len(r.Held) > 0,
		Sharing: r.Sharing, Owner: r.Owner, Error: r.Error, Cause: r.Cause,
	}
	if r.Catalog != nil {
		s.Listed, s.Revision, s.Digest, s.Tools = true, r.Revision, r.Catalog.Digest, r.Catalog.Tools
	}
	if registry.StartsOnUse(r) {
		s.Start, s.Asleep = events.OnUse, r.Asleep
	}
	if r.Retry != nil {
		s.Attempt, s.NextTry = r.Retry.Attempt, r.Retry.NextTry
	}
	if s.Asleep { // only a call has it tried
		s.NextTry = time.Time{}
	}
	return s
}

// orphaned amends the status of a server whose owner is not beating, since the
// record cannot say so itself.
func (s Status) orphaned(r *events.Record, live []events.Worker) Status {
	reason := unplaceable(r, live)
	switch {
	case !registry.MaySleep(r):
		s.Stale = s.Listed
	case reason == "": // the next owner takes it over asleep, and a call waits for that
		return s
	}
	if s.State == events.Ready {
		s.State = events.Reconnecting
	}
	if reason != "" {
		s.Cause, s.Error = events.CauseNoOwner, reason
	} else if r.Owner != "" {
		s.Cause, s.Error = events.CauseNoOwner, fmt.Sprintf("its worker, %s, has stopped beating", r.Owner)
	}
	return s
}

// unplaceable returns why no live worker may own the server, or "" if one may.
func unplaceable(r *events.Record, live []events.Worker) string {
	if len(live) == 0 {
		return "no worker is running"
	}
	if slices.ContainsFunc(live, func(w events.Worker) bool { return !w.Draining && registry.MayOwn(&w, r) }) {
		return ""
	}
	var flags, needs []string
	if r.Transport == events.Stdio {
		flags = append(flags, "--allow-stdio")
	}
	for _, label := range slices.Sorted(maps.Keys(r.Placement)) {
		if feature, needed := registry.NeededFeature(label); needed {
			needs = append(needs, feature)
		} else {
			flags = append(flags, "--label "+label+"="+r.Placement[label])
		}
	}
	start := strings.TrimSpace("start one with toolberth worker " + strings.Join(flags, " "))
	// A worker that has the features shows that only flags are wanting.
	if !slices.ContainsFunc(live, func(w events.Worker) bool {
		return !slices.ContainsFunc(needs, func(feature string) bool { return !slices.Contains(w.Features, feature) })
	}) {
		return fmt.Sprintf("needs a newer worker, which enforces %q: upgrade toolberth, and %s", needs, start)
	}
	return "no eligible worker: " + start
}
