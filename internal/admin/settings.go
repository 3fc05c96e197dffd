package admin

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/seal"
)

// changedSettings names the settings in which a spec differs from a record's, such as
// "url" and "headers.Authorization". It gives no value, since any may be a secret.
func changedSettings(key *seal.Key, r *events.Record, spec events.Spec, source string) (names []string) {
	if r.Source != source {
		names = append(names, "source")
	}
	old, err := registry.Spec(key, r)
	if err != nil { // then all of it is new
		old = new(events.Spec)
	}
	before, after := settingsOf(*old), settingsOf(registry.Admit(spec, 0))
	for _, name := range slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after))) {
		if before[name] != after[name] {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// settingsOf returns the JSON of each setting. As in a config entry, those of the
// endpoint, the view and the limits have no prefix.
func settingsOf(spec events.Spec) map[string]string {
	spec.Endpoint.Secrets = nil    // they follow from the rest
	plain, _ := json.Marshal(spec) // plain data always encodes
	settings := map[string]string{}
	var add func(object gjson.Result, prefix string)
	add = func(object gjson.Result, prefix string) {
		for key, value := range object.ForEach {
			switch name := prefix + key.Str; {
			case name == "endpoint" || name == "view" || name == "limits":
				add(value, "")
			case prefix == "" && value.IsObject() && value.Raw != "{}":
				add(value, name+".")
			default:
				settings[name] = value.Raw
			}
		}
	}
	add(gjson.ParseBytes(plain), "")
	return settings
}
