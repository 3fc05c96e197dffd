package registry

import (
	"encoding/json"
	"os"
	"reflect"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/seal"
)

func TestWhatAClientBringsKeepsItsFormatAndOpensOnlyInItsPlace(t *testing.T) {
	golden, err := os.ReadFile("testdata/brought.json")
	if err != nil {
		t.Fatal(err)
	}
	want := Brought{Format: 1, Endpoint: events.Endpoint{Command: "server"}, Sum: "k3d9", Session: "s1", PID: 4242}
	var read Brought
	if err := json.Unmarshal(golden, &read); err != nil || !reflect.DeepEqual(read, want) {
		t.Errorf("read %+v, %v", read, err)
	}
	key, _ := seal.Parse(seal.Generate())
	parent, other := &events.Record{Name: "a"}, &events.Record{Name: "b"}
	sealed := want.Seal(key, parent, "w1")
	if got, err := OpenBrought(key, parent, "w1", sealed); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("opened %+v, %v", got, err)
	}
	if _, err := OpenBrought(key, parent, "w2", sealed); err == nil {
		t.Error("it opens on another worker")
	}
	if _, err := OpenBrought(key, other, "w1", sealed); err == nil {
		t.Error("it opens for another server")
	}
}
