package registry

import (
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/seal"
)

// renews reports whether a spec's endpoint differs from the registered one only in what
// its commands printed, and still leads to the same place.
func renews(key *seal.Key, r *events.Record, spec events.Spec) bool {
	if spec.Recipe == "" || !r.Runs() || r.Target != target(spec.Endpoint) {
		return false
	}
	plain, err := key.Open(r.Spec, specBinding(r)...)
	return err == nil && gjson.GetBytes(plain, "recipe").Str == spec.Recipe
}
