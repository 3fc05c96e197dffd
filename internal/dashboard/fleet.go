package dashboard

import (
	"slices"

	"github.com/toolberth/toolberth/events"
)

// pageSize is how many servers a page lists.
const pageSize = 50

// summary counts all the servers that a viewer may see.
type summary struct {
	Servers  int            `json:"servers"`
	Tools    int            `json:"tools"`
	Problems int            `json:"problems"`
	Health   map[health]int `json:"health"`
}

// addTo adds the parts of a page that come from the servers and the workers.
func (h *hub) addTo(p parts, v viewer, q query) {
	h.mu.Lock()
	defer h.mu.Unlock()
	snapshot := h.client.Snapshot()
	seen := make([]visibleServer, 0, snapshot.Len())
	all := summary{Health: map[health]int{}}
	for s := range snapshot.Servers() {
		if !v.seesServer(s.Name()) {
			continue
		}
		e := v.filter(h.entryLocked(s))
		seen = append(seen, e)
		state := e.health()
		all.Servers++
		all.Tools += e.tools
		all.Health[state]++
		if state.problem() {
			all.Problems++
		}
		if q.view == "server" && s.Name() == q.name {
			p["server"] = e.detail(h.taken)
			if e.showWithheld {
				p["progress"] = newProgress(e.record)
			}
		}
	}
	p["summary"] = all
	switch q.view {
	case "servers":
		addList(p, v, q, seen, h.taken)
	case "workers":
		p["workers"] = loads(v, h.client.Workers(), seen, h.taken)
	}
	if h.partial {
		p["warning"] = "a worker is not answering, so some call figures are missing"
	}
}

// addList adds one page of the servers that match, the worst first, and the
// traffic of all.
func addList(p parts, v viewer, q query, seen []visibleServer, taken int) {
	var total series
	// The servers come in order of name, and keep it within each health.
	byHealth := make([][]visibleServer, len(healths))
	for _, e := range seen {
		total.add(e.series)
		if state := e.health(); q.wants(v, e, state) {
			byHealth[state.rank()] = append(byHealth[state.rank()], e)
		}
	}
	found := slices.Concat(byHealth...)
	page := max(1, min(q.page, (len(found)+pageSize-1)/pageSize))
	names := []string{}
	for _, e := range found[(page-1)*pageSize : min(page*pageSize, len(found))] {
		r := e.row(taken)
		r.Error = clip(r.Error, maxLine)
		_, r.Matches, r.HeldMatches = q.finds(v, e)
		names, p["server:"+r.Name] = append(names, r.Name), r
	}
	p["traffic"] = total.traffic(taken)
	p["list"] = struct {
		Names []string `json:"names"`
		Page  int      `json:"page"`
		Size  int      `json:"size"`
		Total int      `json:"total"`
	}{names, page, pageSize, len(found)}
}

func (q query) wants(v viewer, e visibleServer, state health) bool {
	status := e.server.Status()
	switch {
	case q.owner != "" && q.owner != status.Owner:
		return false
	case q.show != "" && q.show != string(state) && (q.show != "problems" || !state.problem()):
		return false
	}
	found, _, _ := q.finds(v, e)
	return found
}

// load is a worker, with its share of one viewer's servers. The counts in its
// heartbeat are not used, since they take in every tenant.
type load struct {
	ID         string            `json:"id"`
	Host       string            `json:"host,omitempty"`
	Version    string            `json:"version,omitempty"`
	Started    string            `json:"started"`
	Labels     map[string]string `json:"labels,omitempty"`
	AllowStdio bool              `json:"allowStdio,omitempty"`
	Draining   bool              `json:"draining,omitempty"`

	Servers  int      `json:"servers"`
	Problems int      `json:"problems"`
	Running  int      `json:"running"`
	Queued   int      `json:"queued"`
	Traffic  *traffic `json:"traffic"`
}

func loads(v viewer, workers []events.Worker, seen []visibleServer, taken int) []load {
	owned := map[string][]visibleServer{}
	for _, e := range seen {
		owned[e.record.Owner] = append(owned[e.record.Owner], e)
	}
	all := make([]load, len(workers))
	for i, w := range workers {
		l := load{ID: w.ID, Version: w.Version, Started: stamp(w.Started), AllowStdio: w.AllowStdio, Draining: w.Draining}
		if v.seesWithheld() {
			l.Host, l.Labels = w.Host, w.Labels
		}
		var total series
		for _, e := range owned[w.ID] {
			total.add(e.series)
			l.Servers++
			l.Running += e.activity.Running
			l.Queued += e.activity.Queued
			if e.health().problem() {
				l.Problems++
			}
		}
		l.Traffic = total.traffic(taken)
		all[i] = l
	}
	return all
}
