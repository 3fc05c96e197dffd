package config

import (
	"cmp"
	"math"
	"reflect"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
)

// limitKeys returns the JSON name of each field of [events.Limits], in order.
// Taking them from the type means that a new limit can be set at once.
func limitKeys() []string {
	var keys []string
	for f := range reflect.TypeFor[events.Limits]().Fields() {
		key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		keys = append(keys, key)
	}
	return keys
}

// readLimits goes from the most general source to the most particular: defaults,
// the client's keys, and toolberth's own keys in the entry.
func (e *entry) readLimits() {
	var own events.Limits
	ownFields, limits := reflect.ValueOf(&own).Elem(), reflect.ValueOf(&e.spec.Limits).Elem()
	for i, key := range limitKeys() {
		f, into := e.keys.take(key), limits.Field(i)
		if !f.set() {
			continue
		}
		if e.src.value.get(key) != nil {
			into = ownFields.Field(i)
		}
		into.SetInt(e.limit(f, into.Type()))
	}
	e.readClientLimits()
	for i := range limits.NumField() {
		limits.Field(i).SetInt(cmp.Or(ownFields.Field(i).Int(), limits.Field(i).Int()))
	}
	if l := e.spec.EffectiveLimits(); l.BackoffMin > l.BackoffMax {
		e.fail(field{e.src.value, "backoffMin"}, "(%s) must not be above backoffMax (%s)", l.BackoffMin.Std(), l.BackoffMax.Std())
	}
}

func (e *entry) limit(f field, typ reflect.Type) int64 {
	switch {
	case typ == reflect.TypeFor[events.Duration]():
		d, ok := e.looseDuration(f, time.Second)
		if ok && d == 0 {
			e.fail(f, "must be above zero; leave it out for the default")
		}
		return int64(d)
	case strings.HasSuffix(f.path, "Bytes"):
		return int64(e.size(f))
	}
	return int64(e.count(f, math.MaxInt32))
}

func (e *entry) readClientLimits() {
	l := &e.spec.Limits
	e.readTimeout()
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
		read := e.duration
		if strings.HasSuffix(key.name, "Timeout") {
			read = e.looseDuration
		}
		d, _ := read(e.keys.take(key.name), key.unit)
		*key.into = cmp.Or(d, *key.into)
		usual := e.spec.EffectiveLimits()
		if key.lists && d > usual.Listing {
			l.Page, l.Listing = max(d, l.Page), d
		}
		if key.calls && d > usual.Call {
			l.Call = d
		}
	}
	if e.doc.isAgentFile() { // elsewhere its unit is not known
		d, _ := e.looseDuration(e.keys.take("requestTimeout"), time.Millisecond)
		l.Call = cmp.Or(d, l.Call)
	}
	if f := e.keys.take("supports_parallel_tool_calls"); e.flag(f, false) {
		// Setting it, even to the default, is what lets writing tools overlap.
		l.Concurrency = e.spec.EffectiveLimits().Concurrency
	} else if f.set() {
		l.Concurrency = 1
	}
}
