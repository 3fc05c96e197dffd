// Package mend decides what MCP clients are offered of a server's definitions. The
// SDKs refuse a whole list for one flaw in one definition, which in a merged list
// would cost every other server its tools.
//
// A flaw that has one plain meaning is mended. Otherwise the member is left out, or
// the whole tool if its arguments cannot be told. What has no flaw keeps its bytes.
// The judges are the TypeScript SDK, whose legacy client also compiles each output
// schema with Ajv, and the go-sdk. Everything here is a pure function.
package mend

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// Action is what was done about a flaw.
type Action string

// The actions.
const (
	Mended  Action = "mended"  // the definition is offered, with a change
	Skipped Action = "skipped" // it is not offered
)

// Note is one mend or omission.
type Note struct {
	Kind   events.Kind `json:"kind"`
	Name   string      `json:"name,omitempty"`
	Action Action      `json:"action"`
	Reason string      `json:"reason"`
	// Listing marks a whole list that could not be read.
	Listing bool `json:"listing,omitempty"`
}

// Offer is a definition as clients of each era get it.
type Offer struct {
	Name           string
	Modern, Legacy string
	// WithoutID is set if Legacy's output schema has an $id. It takes Legacy's place
	// where [SchemaIDs] finds a clash.
	WithoutID string
}

// List returns what is offered of a server's definitions of one kind, in their order,
// and a note for each difference.
func List(kind events.Kind, definitions []events.Definition) ([]Offer, []Note) {
	offers := make([]Offer, 0, len(definitions))
	var notes []Note
	for _, d := range definitions {
		var f findings
		offer := f.definition(kind, d)
		if f.fatal != "" {
			notes = append(notes, Note{Kind: kind, Name: d.Name, Action: Skipped, Reason: f.fatal})
			continue
		}
		offers = append(offers, offer)
		for _, reason := range f.mends {
			notes = append(notes, Note{Kind: kind, Name: d.Name, Action: Mended, Reason: reason})
		}
	}
	return offers, notes
}

// Notes returns every mend and omission in a catalog, those of its listing first.
// The ids are those of the servers before it in a merged list, and gain its own.
func Notes(c *events.Catalog, ids SchemaIDs) (notes []Note) {
	for _, s := range c.Skipped {
		notes = append(notes, Note{Kind: s.Kind, Name: s.Name, Action: Skipped, Reason: s.Reason, Listing: s.Listing})
	}
	for _, kind := range []events.Kind{events.Tool, events.Prompt, events.Resource, events.Template} {
		offers, found := List(kind, *c.Of(kind))
		notes = append(notes, found...)
		if ids.Add(IDsOf(offers)) {
			continue
		}
		for _, o := range slices.DeleteFunc(offers, func(o Offer) bool { return o.WithoutID == "" }) {
			notes = append(notes, Note{Kind: kind, Name: o.Name, Action: Mended,
				Reason: "legacy clients get outputSchema without its $id, or not at all, since this server uses an $id that another schema has"})
		}
	}
	return notes
}

func (f *findings) definition(kind events.Kind, d events.Definition) Offer {
	text := string(d.JSON)
	if finite := withFiniteNumbers(text); finite != text {
		f.mend("a number", "is beyond what clients can hold, and is offered as the nearest that they can")
		text = finite
	}
	var members rules
	switch kind {
	case events.Tool:
		members = toolRules
	case events.Prompt:
		members = promptRules
	case events.Resource:
		members = resourceRules
	default:
		members = templateRules
	}
	text = members.apply(f, "", gjson.Parse(text))
	switch {
	case kind == events.Tool:
		return f.tool(d.Name, text)
	case kind != events.Prompt && !gjson.Get(text, "name").Exists():
		f.mend("name", "is missing, and is offered as its "+kind.NameField())
		text = rawjson.With(gjson.Parse(text), rawjson.Set("name", rawjson.Quote(d.Name)))
	}
	return Offer{Name: d.Name, Modern: text, Legacy: text}
}
