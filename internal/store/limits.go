package store

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// LeastMaxBytes is the smallest [Store.MaxBytes].
const LeastMaxBytes = 16 << 20

// errFull is a write that a stream's byte limit refused.
var errFull = errors.New("the store is at its byte limit: start a worker with a larger --max-store")

// limit shares MaxBytes out among the streams, by weight. A stream with a lower cap of
// its own keeps that.
func (s *Store) limit(streams []jetstream.StreamConfig) []jetstream.StreamConfig {
	if s.MaxBytes == 0 {
		return streams
	}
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

// relimit gives a stream the byte limit that is wanted, unless JetStream would meet it by
// dropping what must be kept.
func relimit(stream *jetstream.StreamInfo, want jetstream.StreamConfig) error {
	if want.Discard == jetstream.DiscardNew && stream.State.Bytes > uint64(want.MaxBytes) {
		return fmt.Errorf("--max-store leaves stream %s %d bytes, and it holds %d already", want.Name, want.MaxBytes, stream.State.Bytes)
	}
	stream.Config.MaxBytes, stream.Config.Discard = want.MaxBytes, want.Discard
	return nil
}

// asFull names the way out of a write that a byte limit refused.
func asFull(err error) error {
	const storeFailed = 10077
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.ErrorCode == storeFailed && refusal.Description == "maximum bytes exceeded" {
		return errFull
	}
	return err
}
