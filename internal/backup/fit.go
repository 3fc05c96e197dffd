package backup

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/store"
)

const indexSuffix = ".index"

// fit cuts the catalogs into chunks of at most size bytes, and lets go of those that went
// while the backup was being made. It fails if another value is too large.
func (f *File) fit(size int) error {
	recut := map[string]events.Body{}
	// fitted returns where a body is from now on, and whether it is whole.
	fitted := func(body events.Body) (events.Body, bool) {
		if done, ok := recut[body.Key]; ok {
			return done, true
		}
		keys := chunkKeys(body)
		if len(keys) == 0 || slices.ContainsFunc(keys, func(key string) bool { return f.bodies[key].Value == nil }) {
			return body, false
		}
		if len(f.bodies[keys[0]].Value) <= size {
			return body, true
		}
		var data []byte
		for _, key := range keys {
			data = append(data, f.bodies[key].Value...)
			delete(f.bodies, key)
		}
		// No key is ever written with two contents.
		next := events.Body{Key: body.Key + "-" + strconv.Itoa(size), Size: body.Size, Sum: body.Sum}
		for key, chunk := range store.Chunks(next.Key, size, data) {
			f.bodies[key] = store.Entry{Key: key, Value: chunk}
			next.Chunks++
		}
		recut[body.Key] = next
		return next, true
	}
	for _, r := range f.records {
		fitRecord(r, fitted)
		if value, _ := rawjson.Marshal(r); len(value) > size {
			return f.tooLarge(fmt.Sprintf("the record of server %q", r.Name), len(value))
		}
	}
	for _, key := range slices.Collect(maps.Keys(f.bodies)) {
		var e events.Event
		if strings.HasSuffix(key, indexSuffix) && json.Unmarshal(f.bodies[key].Value, &e) == nil && e.Body != nil {
			if body, _ := fitted(*e.Body); body != *e.Body {
				e.Body = &body
				value, _ := rawjson.Marshal(e) // it was just decoded
				f.bodies[key] = store.Entry{Key: key, Value: value}
			}
		}
	}
	for key, e := range f.bodies {
		if len(e.Value) > size && strings.HasSuffix(key, indexSuffix) {
			return f.tooLarge("the revision "+key, len(e.Value))
		} else if len(e.Value) > size {
			delete(f.bodies, key) // nothing points at it
		}
	}
	for key, e := range f.state {
		if len(e.Value) > size {
			return f.tooLarge("the value "+key, len(e.Value))
		}
	}
	return nil
}

func fitRecord(r *events.Record, fitted func(events.Body) (events.Body, bool)) {
	var whole bool
	if r.Catalog != nil {
		if r.Catalog.Body, whole = fitted(r.Catalog.Body); !whole {
			r.Catalog = nil
		}
	}
	for caller, m := range r.Held {
		m.Body, whole = fitted(m.Body)
		r.Held[caller] = m
		if !whole {
			delete(r.Held, caller) // the next listing holds it again
		}
	}
	// An approval stays even without its body, and then approves nothing.
	for caller, m := range r.Approved {
		m.Body, _ = fitted(m.Body)
		r.Approved[caller] = m
	}
	for _, e := range r.Events {
		if e.Body != nil {
			*e.Body, _ = fitted(*e.Body)
		}
	}
}

func (f *File) tooLarge(what string, size int) error {
	return fmt.Errorf("%s cannot be restored: %s has %d bytes, too many for this NATS server; nothing was changed; raise its max_payload", f.path, what, size)
}
