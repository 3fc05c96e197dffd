package client

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/toolberth/toolberth/events"
)

func TestEveryVersionOfTheTreeStaysAsItWas(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	roots, models := []*node{nil}, []map[string]*Server{{}}
	for i := range 500 {
		name, model := fmt.Sprint(random.IntN(60)), maps.Clone(models[i])
		if delete(model, name); random.IntN(3) > 0 {
			model[name] = &Server{record: &events.Record{Name: name}}
		}
		roots, models = append(roots, roots[i].set(name, model[name])), append(models, model)
	}
	for i, model := range models {
		snapshot := Snapshot{root: roots[i]}
		var names []string
		for server := range snapshot.Servers() {
			if found, _ := snapshot.Server(server.Name()); found != model[server.Name()] || found != server {
				t.Fatalf("version %d has another %q", i, server.Name())
			}
			names = append(names, server.Name())
		}
		if want := slices.Sorted(maps.Keys(model)); !slices.Equal(names, want) || snapshot.Len() != len(want) {
			t.Fatalf("version %d has %q, want %q", i, names, want)
		}
	}
}
