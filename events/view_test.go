package events_test

import (
	"encoding/json"
	"testing"

	"github.com/toolberth/toolberth/events"
)

func TestAViewKeepsItsMeaningOnTheWire(t *testing.T) {
	for _, c := range []struct {
		view events.View
		want bool
	}{
		{events.View{}, true},
		{events.View{Include: []string{}}, false},
		{events.View{Include: []string{"write_*", "read_*"}}, true},
		{events.View{Include: []string{"read_*"}, Exclude: []string{"*_file"}}, false},
	} {
		data, err := json.Marshal(events.Spec{View: c.view})
		var spec events.Spec
		if err != nil || json.Unmarshal(data, &spec) != nil || spec.View.Offers("read_file") != c.want {
			t.Errorf("%s: offers read_file: %v (%v)", data, !c.want, err)
		}
	}
}
