package events_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/toolberth/toolberth/events"
)

// fill sets everything that v reaches to a value made from n, in place where it
// can, so that memory shared with another value shows there.
func fill(t *testing.T, v reflect.Value, n int) {
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(int64(n), 0).UTC()))
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			fill(t, v.Field(i), n)
		}
	case v.Kind() == reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		fill(t, v.Elem(), n)
	case v.Kind() == reflect.Slice:
		if v.IsNil() {
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		}
		fill(t, v.Index(0), n)
	case v.Kind() == reflect.Map:
		if v.IsNil() {
			v.Set(reflect.MakeMap(v.Type()))
		}
		key, element := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		if old := v.MapIndex(key); old.IsValid() {
			element.Set(old)
		}
		fill(t, element, n)
		v.SetMapIndex(key, element)
	case v.Kind() == reflect.String:
		v.SetString(fmt.Sprint(n))
	case v.Kind() == reflect.Bool:
		v.SetBool(n%2 == 1)
	case v.CanInt():
		v.SetInt(int64(n))
	case v.CanUint():
		v.SetUint(uint64(n))
	default:
		t.Fatalf("teach fill about %s", v.Type())
	}
}

func filled[T any](t *testing.T) *T {
	v := new(T)
	fill(t, reflect.ValueOf(v), 1)
	return v
}

func TestACloneIsEqualAndSharesNothing(t *testing.T) {
	original := filled[events.Record](t)
	clone := original.Clone()
	if diff := cmp.Diff(original, clone); diff != "" {
		t.Errorf("the clone differs:\n%s", diff)
	}
	fill(t, reflect.ValueOf(clone), 2)
	if diff := cmp.Diff(filled[events.Record](t), original); diff != "" {
		t.Errorf("changing the clone changed the original:\n%s", diff)
	}
}

func roundTrip[T any](t *testing.T, options ...cmp.Option) {
	sent, got := filled[T](t), new(T)
	data, err := json.Marshal(sent)
	if err == nil {
		err = json.Unmarshal(data, got)
	}
	if diff := cmp.Diff(sent, got, options...); err != nil || diff != "" {
		t.Errorf("%T: %v\n%s", sent, err, diff)
	}
}

func TestEveryFieldSurvivesTheWire(t *testing.T) {
	roundTrip[events.Record](t)
	// These two are not part of a spec's JSON: they travel beside it.
	roundTrip[events.Spec](t, cmpopts.IgnoreFields(events.Spec{}, "Recipe", "Waiting"))
	roundTrip[events.Worker](t)
	roundTrip[events.Activity](t)
	roundTrip[events.Job](t)
	roundTrip[events.Diff](t)
}
