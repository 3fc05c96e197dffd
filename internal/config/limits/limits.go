// Package limits reads a server's time and size limits, from toolberth's keys and the clients'.
package limits

import (
	"cmp"
	"math"
	"reflect"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/layout"
	"github.com/toolberth/toolberth/internal/config/tree"
)

// Keys returns the JSON name of each field of [events.Limits], in order.
// Taking them from the type means that a new limit can be set at once.
func Keys() []string {
	var keys []string
	for f := range reflect.TypeFor[events.Limits]().Fields() {
		key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		keys = append(keys, key)
	}
	return keys
}

// Read sets the limits of a spec that has been read otherwise, from the entry as it is written.
// It goes from the most general source to the most particular: defaults, the client's keys,
// and toolberth's own keys in the entry.
func Read(r *field.Reader, keys *field.Keys, file *layout.File, written *tree.Node, spec *events.Spec) {
	var own events.Limits
	ownFields, limits := reflect.ValueOf(&own).Elem(), reflect.ValueOf(&spec.Limits).Elem()
	for i, key := range Keys() {
		f, into := keys.Take(key), limits.Field(i)
		if !f.Set() {
			continue
		}
		if written.Get(key) != nil {
			into = ownFields.Field(i)
		}
		into.SetInt(limit(r, f, into.Type()))
	}
	readClientLimits(r, keys, file, spec)
	for i := range limits.NumField() {
		limits.Field(i).SetInt(cmp.Or(ownFields.Field(i).Int(), limits.Field(i).Int()))
	}
	if l := spec.EffectiveLimits(); l.BackoffMin > l.BackoffMax {
		r.Fail(field.At(written, "backoffMin"), "(%s) must not be above backoffMax (%s)", l.BackoffMin.Std(), l.BackoffMax.Std())
	}
}

func limit(r *field.Reader, f field.Field, typ reflect.Type) int64 {
	switch {
	case typ == reflect.TypeFor[events.Duration]():
		d, ok := r.LooseDuration(f, time.Second)
		if ok && d == 0 {
			r.Fail(f, "must be above zero; leave it out for the default")
		}
		return int64(d)
	case strings.HasSuffix(f.Path, "Bytes"):
		return int64(r.Size(f))
	}
	return int64(r.Count(f, math.MaxInt32))
}

func readClientLimits(r *field.Reader, keys *field.Keys, file *layout.File, spec *events.Spec) {
	l := &spec.Limits
	readTimeout(r, keys, file, spec)
	for _, key := range []struct {
		name string
		unit time.Duration
		into *events.Duration
		// lists and calls say that the client gives listings and calls as long.
		lists, calls bool
	}{
		{"initTimeout", time.Millisecond, &l.Connect, false, false},
		{"connectionTimeout", time.Millisecond, &l.Connect, true, true},
		{"startup_timeout_ms", time.Millisecond, &l.Connect, true, false},
		{"startup_timeout_sec", time.Second, &l.Connect, true, false},
		{"tool_timeout_sec", time.Second, &l.Call, false, false},
	} {
		read := r.Duration
		if strings.HasSuffix(key.name, "Timeout") {
			read = r.LooseDuration
		}
		d, _ := read(keys.Take(key.name), key.unit)
		*key.into = cmp.Or(d, *key.into)
		usual := spec.EffectiveLimits()
		if key.lists && d > usual.Listing {
			l.Page, l.Listing = max(d, l.Page), d
		}
		if key.calls && d > usual.Call {
			l.Call = d
		}
	}
	if file.Dialect.IsAgentFile() { // elsewhere its unit is not known
		d, _ := r.LooseDuration(keys.Take("requestTimeout"), time.Millisecond)
		l.Call = cmp.Or(d, l.Call)
	}
	if f := keys.Take("supports_parallel_tool_calls"); r.Flag(f, false) {
		// Setting it, even to the default, is what lets writing tools overlap.
		l.Concurrency = spec.EffectiveLimits().Concurrency
	} else if f.Set() {
		l.Concurrency = 1
	}
}
