package registry

import (
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

func register(t *testing.T, spec events.Spec) (*seal.Key, *events.Record) {
	t.Helper()
	key, err := seal.Parse(seal.Generate())
	if err != nil {
		t.Fatal(err)
	}
	r := Successor(nil, "t", "s", 0)
	spec.Name, spec.Endpoint.URL = "s", "http://127.0.0.1/mcp"
	Register(key, r, spec, "", time.Now())
	return key, r
}

// Workers refuse a key that they do not know, so each new one must keep them off.
func TestEveryKeyOfASpecIsInTheFirstReleaseOrIsAFeature(t *testing.T) {
	released, err := os.ReadFile("testdata/first-spec-keys.txt")
	if err != nil {
		t.Fatal(err)
	}
	unseen := slices.Concat(strings.Fields(string(released)), features)
	var walk func(typ reflect.Type, prefix string)
	walk = func(typ reflect.Type, prefix string) {
		for slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, typ.Kind()) {
			typ = typ.Elem()
		}
		if typ.Kind() != reflect.Struct {
			return
		}
		for field := range typ.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name == "-" {
				continue // it is not in the stored spec
			}
			if i := slices.Index(unseen, prefix+name); i >= 0 {
				unseen = slices.Delete(unseen, i, i+1)
			} else {
				t.Errorf("add %q to features, and leave it out of the JSON while it is not set", prefix+name)
			}
			walk(field.Type, prefix+name+".")
		}
	}
	walk(reflect.TypeFor[events.Spec](), "")
	if len(unseen) > 0 {
		t.Errorf("a spec has no keys %q", unseen)
	}
}

func TestASpecThatSetsANewKeyNeedsAWorkerWithTheFeature(t *testing.T) {
	defer func(old []string) { features = old }(features)
	features = []string{"limits.queue"} // as if it were new
	gpu := map[string]string{"gpu": "yes"}
	if _, r := register(t, events.Spec{}); !MayOwn(&events.Worker{}, r) {
		t.Errorf("a spec without the key needs %v", r.Placement)
	}
	key, r := register(t, events.Spec{Placement: gpu, Limits: events.Limits{Queue: 1}})
	if want := map[string]string{"gpu": "yes", "needs=limits.queue": "a-newer-worker"}; !reflect.DeepEqual(r.Placement, want) {
		t.Errorf("the placement is %v, want %v", r.Placement, want)
	}
	for name, w := range map[string]events.Worker{
		"neither": {}, "only the feature": {Features: Features()}, "the reserved label": {Labels: r.Placement},
		"both": {Features: Features(), Labels: gpu},
	} {
		if got := MayOwn(&w, r); got != (name == "both") {
			t.Errorf("a worker with %s may own it: %v", name, got)
		}
	}
	if plain, err := key.Open(r.Spec, specBinding(r)...); err != nil || !strings.Contains(string(plain), "needs=limits.queue") {
		t.Errorf("an older worker would make instances that need nothing from %s, %v", plain, err)
	}
	spec, err := Spec(key, r)
	if err != nil {
		t.Fatal(err)
	}
	if _, instance := register(t, *spec); !instance.Runs() || !reflect.DeepEqual(instance.Placement, r.Placement) {
		t.Errorf("an instance has the placement %v: %s", instance.Placement, instance.Error)
	}
}

func TestAFilterThatTheFirstReleaseMisreadsNeedsANewerWorker(t *testing.T) {
	for filter, needs := range map[string]bool{`a\_b`: true, `a\\\_*`: true, `a_b`: false, `a\\_b`: false, `a\*`: false} {
		for _, view := range []events.View{{Include: []string{"x", filter}}, {Exclude: []string{filter}}} {
			_, r := register(t, events.Spec{View: view})
			if first, newer := MayOwn(&events.Worker{}, r), MayOwn(&events.Worker{Features: Features()}, r); first == needs || !newer {
				t.Errorf("%+v may be owned by the first release: %t, and by this one: %t", view, first, newer)
			}
		}
	}
}

func TestAReservedPlacementLabelIsInvalid(t *testing.T) {
	if _, r := register(t, events.Spec{Placement: map[string]string{"needs=x": "y"}}); r.Runs() || !strings.Contains(r.Error, `"needs=x" is reserved`) {
		t.Errorf("the server is %s: %s", r.State, r.Error)
	}
}

func TestANewerSpecIsRefusedAndStaysRegistered(t *testing.T) {
	for feature, plain := range map[string]string{
		"quotas":           `{"v":1,"spec":{"name":"s","quotas":[{"calls":1}]}}`,
		"rules.deny":       `{"v":1,"spec":{"name":"s","rules":[{"deny":"*"}]}}`,
		"endpoint.tls.pin": `{"v":1,"spec":{"endpoint":{"tls":{"pin":"p"}}}}`,
		"format-2":         `{"v":2,"spec":"something else"}`,
	} {
		key, r := register(t, events.Spec{})
		r.Spec = key.Seal([]byte(plain), specBinding(r)...)
		want := r.Clone()
		spec, err := Spec(key, r)
		if spec != nil || !errors.Is(err, store.ErrNewerFormat) || !strings.Contains(err.Error(), feature) {
			t.Fatalf("%s gave %v, %v", plain, spec, err)
		}
		Decline(r, err, time.Now())
		if MayOwn(&events.Worker{Features: Features()}, r) || !MayOwn(&events.Worker{Features: []string{feature}}, r) {
			t.Errorf("%s has the placement %v", plain, r.Placement)
		}
		want.Placement = r.Placement
		if !reflect.DeepEqual(r, want) {
			t.Errorf("%s was changed to %+v", plain, r)
		}
	}

	key, r := register(t, events.Spec{})
	r.Spec = r.Spec[:len(r.Spec)-1]
	_, err := Spec(key, r)
	Decline(r, err, time.Now())
	if r.Runs() || r.State != events.Invalid || r.Cause != events.CauseStore {
		t.Errorf("a server with a damaged spec is %s: %s", r.State, r.Error)
	}
}
