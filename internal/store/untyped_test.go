package store

import (
	"encoding/json"
	"reflect"
	"strconv"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
)

func TestToolsThatTheFirstReleaseLeftOutAreStoredWhereItDoesNotLook(t *testing.T) {
	c := &events.Catalog{Instructions: "i"}
	for i, schema := range []string{``, `,"inputSchema":{"type":"object"}`, `,"inputSchema":{}`, `,"inputSchema":null`, `,"inputSchema":{"type":"object"}`, `,"n":9007199254740993`} {
		name := strconv.Itoa(i)
		c.Tools = append(c.Tools, events.Definition{Name: name, JSON: events.Raw(`{"name":"` + name + `"` + schema + `}`)})
	}
	plain, err := encodeBody(c)
	must(t, err)
	if seen := gjson.GetBytes(plain, "tools.#.name").Raw; !json.Valid(plain) || seen != `["1","4"]` {
		t.Errorf("the first release sees %s of %s", seen, plain)
	}
	got, err := decodeBody(plain)
	if err != nil || !reflect.DeepEqual(got, c) {
		t.Errorf("it is read as %+v (%v), want %+v", got, err, c)
	}
}
