package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// Each passes every entry that matches a pattern to handle, oldest first, delete markers
// included. A key that is written meanwhile may come twice.
func (k Bucket) Each(ctx context.Context, pattern string, handle func(Entry) error) error {
	var failure error
	err := k.stream.Tail(ctx, Tail{Filter: pattern, Stop: true}, func(m Message) bool {
		failure = handle(k.entry(m))
		return failure == nil
	})
	return errors.Join(failure, err)
}

// Next returns the first entry after a sequence. Its Seq is 0 if there is none.
func (k Bucket) Next(ctx context.Context, after uint64) (Entry, error) {
	m, err := k.stream.next(ctx, ">", after+1)
	return k.entry(m), err
}

// StreamNames returns the names of all the fleet's streams.
func (s *Store) StreamNames() (names []string) {
	for _, config := range s.streams() {
		names = append(names, config.Name)
	}
	return names
}

// MakeStreams makes the missing streams of a single server. Unlike [Store.Provision] it
// leaves the store's ID alone, for a caller that is about to put back what they held.
func (s *Store) MakeStreams(ctx context.Context) error {
	for _, config := range s.streams() {
		_, err := s.JetStream.Stream(ctx, config.Name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			config.MaxConsumers = maxConsumers
			_, err = s.JetStream.CreateStream(ctx, config)
		}
		if err != nil {
			return fmt.Errorf("making stream %s: %w", config.Name, err)
		}
	}
	return nil
}
