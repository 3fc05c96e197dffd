package events_test

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
)

const wholeCatalog = `{"tools":[{"z":1.0,"name":"a\"<b>","max":18446744073709551615},{"name":"日本"}],` +
	`"prompts":[{"name":"p"}],"resources":[{"name":"r","uri":"file:///r"}],"resourceTemplates":[{"name":"t","uriTemplate":"file:///{t}"}],` +
	`"instructions":"be kind","capabilities":{"tools":{},"prompts":{}},"serverInfo":{"name":"s"},"_meta":{"id":1},` +
	`"skipped":[{"kind":"tool","name":"bad","listing":true,"reason":"why"}]}`

func catalog(t testing.TB, text string) *events.Catalog {
	t.Helper()
	c := new(events.Catalog)
	if err := json.Unmarshal([]byte(text), c); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return c
}

func TestACatalogKeepsEveryFieldDigitAndKeyOrder(t *testing.T) {
	c := catalog(t, wholeCatalog)
	if got, err := rawjson.Marshal(c); err != nil || string(got) != wholeCatalog {
		t.Errorf("written back as %s, %v", got, err)
	}
	names := []string{c.Tools[0].Name, c.Tools[1].Name, c.Prompts[0].Name, c.Resources[0].Name, c.Templates[0].Name}
	if diff := cmp.Diff([]string{`a"<b>`, "日本", "p", "file:///r", "file:///{t}"}, names); diff != "" {
		t.Error(diff)
	}
}

// The reader is written by hand, so a new field could be left out of it.
func TestACatalogIsReadBackWithEveryField(t *testing.T) {
	sent := filled[events.Catalog](t)
	for _, kind := range []events.Kind{events.Tool, events.Prompt, events.Resource, events.Template} {
		(*sent.Of(kind))[0].JSON = events.Raw(`{"` + kind.NameField() + `":"1"}`)
	}
	data, _ := rawjson.Marshal(sent)
	if diff := cmp.Diff(sent, catalog(t, string(data))); diff != "" {
		t.Error(diff)
	}
}

func TestWhatIsNotACatalogIsNotReadAsAnEmptyOne(t *testing.T) {
	for _, text := range []string{`[]`, `"tools"`, `7`, `{"tools":"none"}`, `{"prompts":{"name":"p"}}`} {
		if err := json.Unmarshal([]byte(text), new(events.Catalog)); err == nil {
			t.Errorf("read %s", text)
		}
	}
	if c := catalog(t, `{"tools":null,"later":1}`); c.Tools == nil || len(c.Tools) != 0 {
		t.Errorf("tools = %#v", c.Tools)
	}
}

func TestTheDigestChangesWithContentAlone(t *testing.T) {
	for name, c := range map[string]struct {
		edit    func(*events.Catalog)
		changes bool
	}{
		"tool order":    {func(c *events.Catalog) { c.Tools[0], c.Tools[1] = c.Tools[1], c.Tools[0] }, false},
		"key order":     {func(c *events.Catalog) { c.Capabilities = `{"prompts": {}, "tools": {}}` }, false},
		"escapes":       {func(c *events.Catalog) { c.Tools[1].JSON = `{"name":"\u65e5\u672c"}` }, false},
		"_meta":         {func(c *events.Catalog) { c.Meta = `{"id":2}` }, false},
		"a skip reason": {func(c *events.Catalog) { c.Skipped[0].Reason = "at noon" }, false},
		"a last digit":  {func(c *events.Catalog) { c.Tools[0].JSON = `{"z":1.0,"name":"a\"<b>","max":18446744073709551614}` }, true},
		"a tool fewer":  {func(c *events.Catalog) { c.Tools = c.Tools[1:] }, true},
		"a kind":        {func(c *events.Catalog) { c.Tools, c.Prompts = c.Prompts, c.Tools }, true},
		"no resources":  {func(c *events.Catalog) { c.Resources = nil }, true},
		"no templates":  {func(c *events.Catalog) { c.Templates = nil }, true},
		"instructions":  {func(c *events.Catalog) { c.Instructions += "." }, true},
		"capabilities":  {func(c *events.Catalog) { c.Capabilities = `{}` }, true},
		"server info":   {func(c *events.Catalog) { c.ServerInfo = "" }, true},
		"a skip":        {func(c *events.Catalog) { c.Skipped[0].Name = "worse" }, true},
	} {
		edited := catalog(t, wholeCatalog)
		c.edit(edited)
		if changed := edited.Digest() != catalog(t, wholeCatalog).Digest(); changed != c.changes {
			t.Errorf("%s: the digest changed: %v", name, changed)
		}
	}
}

func TestTheDigestSurvivesStorageOfInvalidUTF8(t *testing.T) {
	c := &events.Catalog{Instructions: "caf\xe9", Skipped: []events.Skipped{{Kind: events.Tool, Name: "\xff"}}}
	data, _ := rawjson.Marshal(c)
	if catalog(t, string(data)).Digest() != c.Digest() {
		t.Error("the stored catalog has another digest")
	}
}
