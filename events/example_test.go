package events_test

import (
	"encoding/json"
	"fmt"

	"github.com/toolberth/toolberth/events"
)

// A subscriber decodes each message on an event subject as an Event.
func Example() {
	key := events.KeyOf(events.DefaultTenant, "github")
	fmt.Println(events.DefaultNamespace.EventSubject(key, events.CatalogUpdated))

	var e events.Event
	data := `{"v":1,"type":"catalog-updated","tenant":"default","server":"github","revision":8,"added":["search"]}`
	if err := json.Unmarshal([]byte(data), &e); err != nil {
		panic(err)
	}
	fmt.Println(e.Server, e.Revision, e.Added)
	// Output:
	// toolberth.event.default.github.catalog-updated
	// github 8 [search]
}

func ExampleCompare() {
	var before, after events.Catalog
	_ = json.Unmarshal([]byte(`{"tools": [
		{"name": "search", "inputSchema": {"properties": {"query": {"type": "string"}}}}
	]}`), &before)
	_ = json.Unmarshal([]byte(`{"tools": [
		{"name": "search", "inputSchema": {"properties": {"query": {"type": "string"}}, "required": ["query"]}},
		{"name": "fetch", "inputSchema": {}}
	]}`), &after)

	diff := events.Compare(&before, &after)
	for _, c := range diff.Changes {
		fmt.Println(c.Kind, c.Name, c.Op, c.Details)
	}
	fmt.Println("breaking:", diff.Breaking())
	// Output:
	// tool fetch added []
	// tool search changed [parameter "query" is now required (breaking)]
	// breaking: true
}

func ExampleNamespace_JobSubject() {
	fmt.Println(events.DefaultNamespace.JobSubject(events.Refresh, events.KeyOf("default", "docs.example")))
	// Output: toolberth.job.refresh.default.docs=2Eexample
}
