package secondcopy

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/internal/store"
)

// mendStreams makes the streams that are missing, and drops the consumers that would skip
// messages. Workers make those again.
func (c *Copy) mendStreams(ctx context.Context, s *store.Store, before marks) error {
	missing := false
	for _, name := range s.StreamNames() {
		dir := c.files.stream(name)
		stream, err := s.JetStream.Stream(ctx, name)
		switch notFound := errors.Is(err, jetstream.ErrStreamNotFound); {
		case notFound && exists(filepath.Join(dir, "meta.inf")):
			return fmt.Errorf("NATS could not load %s, and its log says why; end that cause, or move that folder away to have it made anew", dir)
		case notFound:
			_, known := before[name]
			missing = missing || known || exists(dir)
		case err != nil:
			return fmt.Errorf("read stream %s: %w", name, err)
		default:
			if err := c.mendConsumers(ctx, stream); err != nil {
				return err
			}
		}
	}
	if !missing {
		return nil
	}
	return s.MakeStreams(ctx)
}

func (c *Copy) mendConsumers(ctx context.Context, stream jetstream.Stream) error {
	info := stream.CachedInfo()
	names, err := c.files.consumers(info.Config.Name)
	if err != nil {
		return err
	}
	for _, name := range names {
		path := c.files.consumer(info.Config.Name, name)
		consumer, err := stream.Consumer(ctx, name)
		switch {
		case errors.Is(err, jetstream.ErrConsumerNotFound):
			err = os.RemoveAll(path)
		case errors.Is(err, jetstream.ErrNotPullConsumer):
			continue // somebody else's
		case err == nil && max(consumer.CachedInfo().Delivered.Stream, consumer.CachedInfo().AckFloor.Stream) <= info.State.LastSeq:
			continue
		case err == nil:
			err = stream.DeleteConsumer(ctx, name)
		}
		if err != nil {
			return fmt.Errorf("check the consumer %s: %w", path, err)
		}
		c.log.Warn("a consumer of the store is damaged, or ahead of its stream; it starts anew", "consumer", path)
	}
	return nil
}
