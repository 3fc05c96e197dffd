package dashboard

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
)

var kinds = []events.Kind{events.Tool, events.Prompt, events.Resource, events.Template}

// catalog lists a server's definitions by name, with what was left out and why.
func catalog(r request) (any, error) {
	type item struct {
		Kind    events.Kind `json:"kind"`
		Name    string      `json:"name"`
		Summary string      `json:"summary"`
		// Text is what the filter reads.
		Text string `json:"text"`
	}
	name, c, record := r.server.Name(), r.server.Catalog(), r.server.Record()
	answer := struct {
		Definitions  []item           `json:"definitions"`
		Instructions string           `json:"instructions,omitempty"`
		Skipped      []events.Skipped `json:"skipped,omitempty"`
		// Filtered names, for an admin, the tools that the server's own filters hide.
		Filtered []string `json:"filtered,omitempty"`
	}{Definitions: []item{}, Instructions: clip(c.Instructions, maxShown)}
	for _, kind := range kinds {
		for _, d := range *c.Of(kind) {
			summary, _, _ := strings.Cut(strings.TrimSpace(d.Description()), "\n")
			answer.Definitions = append(answer.Definitions, item{kind, d.Name, clip(summary, 160), newToolText(d).text})
		}
	}
	answer.Skipped = slices.DeleteFunc(c.Skipped, func(s events.Skipped) bool {
		return s.Kind == events.Tool && !r.viewer.knowsTool(name, record.View, s.Name)
	})
	ctx, cancel := context.WithTimeout(r.Context(), askTimeout)
	defer cancel()
	// The rest is worth showing to a viewer who is refused these, and while NATS is away.
	answer.Filtered, _ = r.revisions().FilteredTools(ctx)
	return answer, nil
}

func find(c *events.Catalog, kind events.Kind, name string) (events.Definition, bool) {
	if slices.Contains(kinds, kind) {
		for _, d := range *c.Of(kind) {
			if d.Name == name {
				return d, true
			}
		}
	}
	return events.Definition{}, false
}

// definition gives one definition in full.
func definition(r request) (any, error) {
	d, ok := find(r.server.Catalog(), events.Kind(r.param("kind")), r.param("name"))
	if !ok {
		return nil, events.Errorf(events.UnknownTool, "server %q has no %s %q", r.server.Name(), r.param("kind"), r.param("name"))
	}
	parsed := gjson.Parse(string(d.JSON))
	var hints []string
	for _, hint := range []string{"readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"} {
		if parsed.Get("annotations."+hint).Type == gjson.True {
			hints = append(hints, hint)
		}
	}
	return struct {
		Description string      `json:"description,omitempty"`
		Hints       []string    `json:"hints,omitempty"`
		Parameters  []parameter `json:"parameters,omitempty"`
		JSON        string      `json:"json"`
		Pin         string      `json:"pin"`
	}{clip(d.Description(), maxShown), hints, parameters(parsed.Get("inputSchema")), clip(indent([]byte(d.JSON)), maxShown), pinOf(r.server, d)}, nil
}

// pinOf identifies a definition, and the server that it is from. The form sends it back with a call.
func pinOf(server *client.Server, d events.Definition) string {
	record := server.Record()
	return fmt.Sprintf("%x", sha256.Sum256([]byte(record.UID+"\n"+record.Identity+"\n"+string(d.JSON))))
}
