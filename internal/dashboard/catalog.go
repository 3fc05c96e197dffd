package dashboard

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
)

var kinds = []events.Kind{events.Tool, events.Prompt, events.Resource, events.Template}

// catalog lists a server's definitions by name, with what was left out and why.
func catalog(r request) (any, error) {
	type item struct {
		Kind    events.Kind `json:"kind"`
		Name    string      `json:"name"`
		Summary string      `json:"summary"`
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
			answer.Definitions = append(answer.Definitions, item{kind, d.Name, clip(summary, 160)})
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
	}{clip(d.Description(), maxShown), hints, parameters(parsed.Get("inputSchema")), clip(indent([]byte(d.JSON)), maxShown)}, nil
}

// parameter is a field of the form that calls a tool.
type parameter struct {
	Name        string `json:"name"`
	Type        string `json:"type"`
	Required    bool   `json:"required,omitempty"`
	Description string `json:"description,omitempty"`
	// Default and Choices are JSON text.
	Default string   `json:"default,omitempty"`
	Choices []string `json:"choices,omitempty"`
}

// maxFields bounds a form and each list of choices. Beyond it there is "Edit as JSON".
const maxFields = 200

func parameters(schema gjson.Result) (fields []parameter) {
	properties := schema.Get("properties")
	if !properties.IsObject() {
		return nil
	}
	required := map[string]bool{}
	for _, name := range schema.Get("required").Array() {
		required[name.Str] = true
	}
	properties.ForEach(func(name, property gjson.Result) bool {
		p := parameter{
			Name: name.Str, Type: typeOf(property), Required: required[name.Str],
			Description: clip(property.Get("description").Str, 4*maxLine), Default: clip(property.Get("default").Raw, maxLine),
		}
		if choices := property.Get("enum").Array(); len(choices) <= maxFields {
			for _, choice := range choices {
				p.Choices = append(p.Choices, choice.Raw)
			}
		}
		fields = append(fields, p)
		return len(fields) < maxFields
	})
	return fields
}

// typeOf names a property's types. It leaves null out, since that is how many
// generators write "optional", and an empty field does as well.
func typeOf(property gjson.Result) string {
	types := property.Get("type").Array()
	for _, alternative := range slices.Concat(property.Get("anyOf").Array(), property.Get("oneOf").Array()) {
		types = append(types, alternative.Get("type"))
	}
	var names []string
	for _, t := range types {
		if name := cmp.Or(t.Str, "any"); name != "null" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return cmp.Or(clip(strings.Join(names, " or "), 80), "any")
}
