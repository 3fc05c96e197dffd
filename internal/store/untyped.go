package store

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"github.com/toolberth/toolberth/events"
)

// Gateways of the first release pass every stored tool on as it is, and clients reject a
// whole list for one whose input schema lacks the type "object". So a body has such tools
// in a member of their own, which comes first and which that release does not read.
const untypedOpening = `{"untypedTools":[`

// encodeBody returns a catalog as it is stored.
func encodeBody(c *events.Catalog) ([]byte, error) {
	typed := *c
	typed.Tools = make([]events.Definition, 0, len(c.Tools))
	untyped := []byte(untypedOpening)
	for i, tool := range c.Tools {
		if gjson.Get(string(tool.JSON), "inputSchema.type").Str == "object" {
			typed.Tools = append(typed.Tools, tool)
		} else {
			untyped = fmt.Appendf(untyped, `{"at":%d,"tool":%s},`, i, tool.JSON)
		}
	}
	plain, err := encodeCatalog(&typed)
	if err != nil || len(typed.Tools) == len(c.Tools) {
		return plain, err
	}
	return slices.Concat(pretty.UglyInPlace(untyped[:len(untyped)-1]), []byte("],"), plain[1:]), nil
}

// decodeBody undoes encodeBody.
func decodeBody(plain []byte) (*events.Catalog, error) {
	c := new(events.Catalog)
	if err := c.UnmarshalJSON(plain); err != nil || !bytes.HasPrefix(plain, []byte(untypedOpening)) {
		return c, err
	}
	typed := c.Tools
	c.Tools = nil
	for _, untyped := range gjson.GetBytes(plain, "untypedTools").Array() {
		before := min(max(int(untyped.Get("at").Int())-len(c.Tools), 0), len(typed))
		tool := untyped.Get("tool")
		c.Tools = append(append(c.Tools, typed[:before]...), events.Definition{Name: tool.Get("name").Str, JSON: events.Raw(tool.Raw)})
		typed = typed[before:]
	}
	c.Tools = append(c.Tools, typed...)
	return c, nil
}
