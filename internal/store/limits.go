package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go/jetstream"
)

// LeastMaxBytes is the smallest [Store.MaxBytes].
const LeastMaxBytes = 16 << 20

// errFull is a write that a stream's byte limit refused.
var errFull = errors.New("the store is at its byte limit: start a worker with a larger --max-store")

// ErrNoCatalogRoom is a catalog that the byte limit of [Bodies] refused.
var ErrNoCatalogRoom = fmt.Errorf("its catalog cannot be stored: %w", errFull)

// limit shares MaxBytes out among the streams, by weight. A stream with a lower cap of
// its own keeps that.
func (s *Store) limit(streams []jetstream.StreamConfig) []jetstream.StreamConfig {
	weight := func(stream string) int64 {
		const usual = 10
		return cmp.Or(map[string]int64{s.Bodies.Stream(): 30, s.Tasks.Stream(): 20, s.Records.Stream(): 15, s.Jobs.Name: 2, s.Beats.Name: 1}[stream], usual)
	}
	var total int64
	for _, config := range streams {
		total += weight(config.Name)
	}
	for i := range streams {
		config := &streams[i]
		share := s.MaxBytes / total * weight(config.Name)
		config.MaxBytes = min(share, cmp.Or(config.MaxBytes, share))
		if config.Name == s.Jobs.Name {
			config.Discard = jetstream.DiscardNew // an acknowledged job must not make room for another
		}
	}
	return streams
}

// wantedStreams returns the streams in the order in which to make or adjust them: those whose
// limit falls come first, since the account may need that room for the others. It refuses,
// before any has changed, a limit that JetStream would meet by dropping what must be kept.
func (s *Store) wantedStreams(ctx context.Context) ([]jetstream.StreamConfig, error) {
	if s.MaxBytes == 0 {
		return s.streams(), nil
	}
	var falling, others []jetstream.StreamConfig
	for _, want := range s.limit(s.streams()) {
		var now jetstream.StreamInfo
		err := s.link.api(ctx, "STREAM.INFO."+want.Name, nil, &now)
		switch {
		case err != nil && !errors.Is(err, ErrNoStore) && !s.Tasks.canWait(want.Name, err):
			return nil, fmt.Errorf("reading stream %s: %w", want.Name, err)
		case want.Discard == jetstream.DiscardNew && now.Config.MaxBytes != want.MaxBytes && now.State.Bytes > uint64(want.MaxBytes):
			return nil, backoff.Permanent(fmt.Errorf("--max-store leaves stream %s %d bytes, and it holds %d already", want.Name, want.MaxBytes, now.State.Bytes))
		case now.Config.MaxBytes > want.MaxBytes:
			falling = append(falling, want)
		default:
			others = append(others, want)
		}
	}
	return append(falling, others...), nil
}

// asFull names the way out of a write that a byte limit refused.
func asFull(err error) error {
	const storeFailed = 10077
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.ErrorCode == storeFailed && refusal.Description == "maximum bytes exceeded" {
		return errFull
	}
	return err
}
