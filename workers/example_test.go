package workers_test

import (
	"context"
	"fmt"
	"log"

	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/workers"
)

// A program joins a fleet with a NATS connection and the fleet key.
func Example() {
	ctx := context.Background()
	nc, key, stop := fleettest.ExampleNATS() // in a program: nats.Connect(url, nats.MaxReconnects(-1))
	defer stop()

	w, err := workers.Start(ctx, nc, workers.Options{Key: key, Labels: map[string]string{"zone": "eu"}})
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println("ready:", w.Ready() == nil)

	w.Shutdown(ctx) // hands its servers over, and lets calls finish
	fmt.Println(w.Ready())
	// Output:
	// ready: true
	// the worker is shutting down
}
