package events_test

import (
	"encoding/json"
	"fmt"

	"github.com/toolberth/toolberth/events"
)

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
