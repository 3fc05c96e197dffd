package workers_test

import (
	"testing"

	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
)

func eachTaskEntry(t *testing.T, f *fleettest.Fleet, handle func(key string, value []byte)) {
	t.Helper()
	nc := f.NATS.Connect()
	defer nc.Close()
	s, err := store.New(nc, "")
	if err == nil {
		err = s.Tasks.Each(fleettest.Context(t), ">", func(e store.Entry) error {
			if e.Value != nil {
				handle(e.Key, e.Value)
			}
			return nil
		})
	}
	if err != nil {
		t.Fatal(err)
	}
}
