package store

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

func TestLookingForAFailureLeavesAQueueOfJobsUnpurged(t *testing.T) {
	t.Parallel()
	nc := natstest.Start(t).Connect()
	s := provisioned(t, nc)
	purges, err := nc.SubscribeSync(jetstream.DefaultAPIPrefix + "STREAM.PURGE." + s.Jobs.Name)
	must(t, err)
	for _, queue := range []string{"empty", "with a job"} {
		if failure := s.FindFailure(patient(t)); failure != nil {
			t.Fatal(failure)
		}
		must(t, nc.Flush())
		if seen, _, _ := purges.Pending(); seen != 1 {
			t.Errorf("after a look at a queue %s, %d purges in all", queue, seen)
		}
		_, err = s.JetStream.Publish(patient(t), s.Jobs.Subject("job"), nil)
		must(t, err)
	}
}
