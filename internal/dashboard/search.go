package dashboard

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
)

// maxMatches is how many of a server's tools a search names.
const maxMatches = 5

// toolText is a tool as the search reads it. The text is in lower case.
type toolText struct{ name, text string }

func newToolText(tool events.Definition) toolText {
	said := gjson.GetMany(string(tool.JSON), "title", "description")
	return toolText{tool.Name, strings.ToLower(tool.Name + "\n" + said[0].Str + "\n" + said[1].Str)}
}

// offeredText returns the tools on offer, which are read only once someone searches. It needs the hub's lock.
func (e *entry) offeredText() []toolText {
	if e.offered == nil {
		for tool := range e.server.Tools() {
			e.offered = append(e.offered, newToolText(tool))
		}
	}
	return e.offered
}

// heldTools are the new and changed tools of a server's held changes.
type heldTools struct {
	of    map[string]events.Manifest
	tools []toolText
}

// readHeld reads the held changes that are new to the hub. One that cannot be read is tried again next time.
func (h *hub) readHeld(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	unread := map[string]map[string]events.Manifest{}
	h.mu.Lock()
	for name, e := range h.entries {
		if !maps.Equal(e.held.of, e.record.Held) {
			unread[name], e.held = e.record.Held, heldTools{}
		}
	}
	h.mu.Unlock()
	for name, changes := range unread {
		tools, err := h.heldText(ctx, name, changes)
		h.mu.Lock()
		if e := h.entries[name]; e != nil && err == nil {
			e.held = heldTools{changes, tools}
			h.version.Add(1)
		}
		h.mu.Unlock()
	}
}

func (h *hub) heldText(ctx context.Context, server string, changes map[string]events.Manifest) (tools []toolText, err error) {
	for caller := range changes {
		held, err := h.client.Held(ctx, server, caller)
		if err != nil {
			return nil, err
		}
		changed := map[string]bool{}
		for _, c := range events.Compare(held.Approved, held.Candidate).Changes {
			changed[c.Name] = changed[c.Name] || c.Kind == events.Tool
		}
		for _, tool := range held.Candidate.Tools {
			if changed[tool.Name] {
				tools = append(tools, newToolText(tool))
			}
		}
	}
	return tools, nil
}

// text is what the list says of a server, in lower case.
func (s visibleServer) text() string {
	status, state := s.server.Status(), s.health()
	said := []string{status.Name, s.record.Target, status.Owner, string(state), string(status.Cause), s.reason}
	if state == failing && s.lastError != nil {
		said = append(said, s.lastError.Text)
	}
	for _, label := range []struct {
		words   string
		applies bool
	}{
		{"failing calls", state == failing}, {"change held, awaits approval", s.showWithheld && status.Held}, {"needs attention", state.problem()},
		{"asleep", status.Asleep}, {"replicas", registry.HasReplicas(s.record)}, {"personal", registry.IsPersonal(s.record)},
	} {
		if label.applies {
			said = append(said, label.words)
		}
	}
	return strings.ToLower(strings.Join(said, "\n"))
}

// finds reports whether the search finds a server, and by which of its tools on offer and held.
// The words may be spread over the server's own text and one tool's.
func (q query) finds(v viewer, s visibleServer) (found bool, offered, held []string) {
	if len(q.words) == 0 {
		return true, nil, nil
	}
	name := s.server.Name()
	words := missing(strings.ToLower(name), q.words)
	rest := missing(s.text(), words)
	if len(rest) > 0 {
		words = rest
	}
	if len(words) > 0 {
		offered = matching(s.offeredText(), words, func(tool string) bool {
			_, ok := s.server.Tool(tool)
			return ok
		})
		held = matching(s.held.tools, words, func(tool string) bool {
			return s.showWithheld && len(s.record.Held) > 0 && v.knowsTool(name, s.record.View, tool)
		})
	}
	return len(rest) == 0 || len(offered)+len(held) > 0, offered, held
}

// matching names a few of the tools that have all the words, first those that have them in their names.
func matching(tools []toolText, words []string, visible func(tool string) bool) []string {
	var named, described []string
	for _, tool := range tools {
		if len(named) == maxMatches {
			break
		}
		if !hasAll(tool.text, words) || !visible(tool.name) {
			continue
		}
		if hasAll(strings.ToLower(tool.name), words) {
			named = append(named, tool.name)
		} else if len(described) < maxMatches {
			described = append(described, tool.name)
		}
	}
	named = append(named, described...)
	return named[:min(len(named), maxMatches)]
}

// labels has the page's own words for an event.
func (e event) labels() string {
	said := string(e.Type)
	if e.Revision != 0 {
		said += fmt.Sprint("\nrevision ", e.Revision)
	}
	if e.Breaking {
		said += "\nbreaking"
	}
	if len(e.Held) > 0 {
		said += "\nchange held for approval"
	}
	if len(e.Restored) > 0 {
		said += "\nback unchanged"
	}
	if e.Type == events.WorkerLost {
		said += "\nis gone; moved to"
	}
	if e.ApprovedBy != "" {
		said += "\napproved by"
	}
	return said
}

func missing(text string, words []string) []string {
	return slices.DeleteFunc(slices.Clone(words), func(word string) bool { return strings.Contains(text, word) })
}

func hasAll(text string, words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}
