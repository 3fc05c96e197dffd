package workers_test

import (
	"context"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/search"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
	"github.com/toolberth/toolberth/workers"
)

// askedMeaning notes each query, and has the search go by words.
type askedMeaning struct {
	search.Meaning
	queries chan string
}

func (m askedMeaning) OfQuery(_ context.Context, _, query string) *search.Vector {
	m.queries <- query
	return nil
}

func TestTheRequestAPISearchesByTheMeaningThatItsWorkerWasHanded(t *testing.T) {
	t.Parallel()
	f, meaning := fleettest.Start(t), askedMeaning{queries: make(chan string, 1)}
	_, spec := scripted(t, events.HTTP, "echo")
	f.Add(spec)
	f.Worker.Shutdown(t.Context())
	nc := f.NATS.Connect()
	w, err := workers.Start(search.WithMeaning(fleettest.Context(t), meaning), nc, workers.Options{Key: f.Key})
	if err != nil {
		t.Fatal(err)
	}
	defer w.Shutdown(t.Context())
	apiAgent{t, nc}.send("search", `{"query":"repeat"}`)
	if got := waittest.Receive(t, meaning.queries); got != "repeat" {
		t.Errorf("it asked for the meaning of %q", got)
	}
}
