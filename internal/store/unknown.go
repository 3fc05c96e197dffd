package store

import (
	"encoding/json"
	"reflect"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// identities tell a part of a record that was changed from one that was replaced.
var identities = rawjson.Identities{
	reflect.TypeFor[events.Event]():    "id",
	reflect.TypeFor[events.Manifest](): "body.sum",
	reflect.TypeFor[events.Error]():    "message",
}

// followedBy returns the successor of s that holds r, and its value. That keeps the
// fields of s that this build does not know, unless what they belong to has gone.
func (s Stored) followedBy(r *events.Record) (Stored, []byte, error) {
	value, err := rawjson.Marshal(r)
	if err != nil || s.source == "" {
		return Stored{Record: r}, value, err
	}
	var members map[string]json.RawMessage
	if err := json.Unmarshal([]byte(s.source), &members); err != nil {
		return Stored{}, nil, err
	}
	switch old := s.Record; {
	case r.UID != old.UID || r.Removed && !old.Removed:
		members = map[string]json.RawMessage{"events": members["events"]} // the outbox outlives its server
	case r.SpecSum != old.SpecSum:
		delete(members, "view") // it came from the old spec
	}
	kept, err := rawjson.Marshal(members)
	if err != nil {
		return Stored{}, nil, err
	}
	value = rawjson.KeepUnknown[events.Record](kept, value, identities)
	next := Stored{Record: r}
	if len(rawjson.Unknown[events.Record](value)) > 0 {
		next.source = string(value)
	}
	return next, value, nil
}

// EncodeEvent returns one of the record's events for the event stream, with any
// fields of it that this build does not know.
func (s Stored) EncodeEvent(e events.Event) ([]byte, error) {
	for _, stored := range gjson.Get(s.source, "events").Array() {
		if stored.Get("id").Str == e.ID {
			return []byte(stored.Raw), nil
		}
	}
	return rawjson.Marshal(e)
}
