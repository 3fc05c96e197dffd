package store

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/internal/roster"
	"github.com/toolberth/toolberth/internal/seal"
)

// Retention is how long events and audit records are kept.
const Retention = 7 * 24 * time.Hour

const maxConsumers = 100_000 // the default of 1,000 would cap the number of agents

// Provision makes whatever is missing of the fleet's streams and buckets, and
// checks the key. Any number of processes may do so at once. With replicas above
// that of an existing stream, the stream is widened. It waits out a cluster that
// has no leader yet, telling waiting of each failure.
func (s *Store) Provision(ctx context.Context, keyID string, replicas int, waiting func(error)) (Fleet, error) {
	var fleet Fleet
	err := Retry(ctx, func() (err error) {
		fleet, err = s.provision(ctx, keyID, max(replicas, 1))
		if _, permanent := errors.AsType[*backoff.PermanentError](err); err != nil && !permanent && waiting != nil {
			waiting(err)
		}
		return err
	})
	return fleet, err
}

func (s *Store) provision(ctx context.Context, keyID string, replicas int) (Fleet, error) {
	if err := s.checkServer(ctx); err != nil {
		return Fleet{}, err
	}
	// A process with the wrong key must change nothing.
	if fleet, err := s.State.ReadFleet(ctx); err == nil && fleet.Admit(keyID) != nil {
		return fleet, backoff.Permanent(fleet.Admit(keyID))
	}
	if err := s.checkAlone(ctx); err != nil {
		return Fleet{}, backoff.Permanent(err)
	}
	streams, err := s.wantedStreams(ctx)
	if err != nil {
		return Fleet{}, err
	}
	for _, config := range streams {
		config.Replicas, config.MaxConsumers = replicas, maxConsumers
		if err := s.ensureStream(ctx, config); err != nil && !s.Tasks.canWait(config.Name, err) {
			return Fleet{}, fmt.Errorf("making stream %s: %w", config.Name, err)
		}
	}
	fleet, err := s.State.ReadFleet(ctx)
	if errors.Is(err, ErrNoStore) {
		fleet = Fleet{Format: fleetFormat, Store: rand.Text(), Ring: seal.Ring{KeyID: keyID}}
		value, _ := json.Marshal(fleet)
		_, err = s.State.Swap(ctx, fleetKey, value, 0)
	}
	if err != nil {
		return fleet, err
	}
	return fleet, backoff.Permanent(fleet.Admit(keyID))
}

func (s *Store) checkServer(ctx context.Context) error {
	var major, minor int
	version := s.Conn.ConnectedServerVersion()
	if n, _ := fmt.Sscanf(version, "%d.%d", &major, &minor); n == 2 && (major < 2 || major == 2 && minor < 11) {
		return backoff.Permanent(fmt.Errorf("the NATS server is version %s; toolberth needs 2.11 or later", version))
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	err := s.CheckJetStream(ctx)
	// A domain is waited for: it is away whenever a leaf node's link is.
	if errors.Is(err, ErrNoJetStream) && s.Domain == "" {
		return backoff.Permanent(err)
	}
	return err
}

func (s *Store) ensureStream(ctx context.Context, config jetstream.StreamConfig) error {
	ctx, cancel := context.WithTimeout(ctx, 2*attemptTimeout)
	defer cancel()
	stream, err := s.JetStream.Stream(ctx, config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		if config.Name == s.Records.Stream() {
			// Losing the records alone is a wipe too, and must change the store's ID.
			if err := s.State.renewID(ctx); err != nil {
				return err
			}
		}
		const tooManyConsumers = 10026
		if _, err = s.JetStream.CreateStream(ctx, config); Refused(err, tooManyConsumers) {
			config.MaxConsumers = 0 // the account's own limit
			_, err = s.JetStream.CreateStream(ctx, config)
		}
	} else if err == nil {
		err = s.adjustStream(ctx, stream.CachedInfo(), config)
	}
	const (
		needsCluster, noStorage, subjectsOverlap, invalidConfig = 10074, 10047, 10065, 10052
		tooManyStreams, needsMaxBytes, maxBytesTooHigh          = 10027, 10113, 10122
	)
	switch {
	case Refused(err, needsCluster):
		return backoff.Permanent(fmt.Errorf("%d replicas need a NATS cluster, and this is a single server", config.Replicas))
	case Refused(err, noStorage, needsMaxBytes, maxBytesTooHigh):
		return backoff.Permanent(fmt.Errorf("making stream %s: %w; check the limits of the NATS account, and start a worker with a --max-store within them", config.Name, err))
	case Refused(err, subjectsOverlap, invalidConfig, tooManyStreams):
		return backoff.Permanent(fmt.Errorf("making stream %s: %w; check the limits of the NATS account", config.Name, err))
	}
	return err
}

// adjustStream widens a stream that exists, and gives it its share of MaxBytes.
func (s *Store) adjustStream(ctx context.Context, stream *jetstream.StreamInfo, want jetstream.StreamConfig) error {
	changed := stream.Config.Replicas < want.Replicas
	stream.Config.Replicas = max(stream.Config.Replicas, want.Replicas)
	if s.MaxBytes > 0 && stream.Config.MaxBytes != want.MaxBytes {
		stream.Config.MaxBytes, stream.Config.Discard, changed = want.MaxBytes, want.Discard, true
	}
	if !changed {
		return nil
	}
	_, err := s.JetStream.UpdateStream(ctx, stream.Config)
	return err
}

func (s *Store) streams() []jetstream.StreamConfig {
	return []jetstream.StreamConfig{
		s.Records.config(),
		s.Bodies.config(),
		{
			// One message a subject coalesces a burst of equal jobs.
			Name: s.Jobs.Name, Subjects: []string{s.Jobs.Subject(">")},
			Retention: jetstream.WorkQueuePolicy, MaxMsgsPerSubject: 1, MaxMsgs: 1_000_000, MaxMsgSize: 64 << 10,
		},
		{
			// The cap per subject keeps one server's evictions from crowding out the rest.
			Name: s.Events.Name, Subjects: []string{s.Events.Subject(">")},
			MaxAge: Retention, MaxBytes: 512 << 20, MaxMsgsPerSubject: 128, Duplicates: time.Minute, AllowDirect: true,
		},
		{
			Name: s.Audit.Name, Subjects: []string{s.Audit.Subject(">")},
			MaxAge: Retention, MaxBytes: 256 << 20, MaxMsgsPerSubject: 100_000, AllowDirect: true,
		},
		{
			// A beat reaches subscribers only once stored, so a worker that hears
			// its own knows that it can reach a quorum.
			Name: s.Beats.Name, Subjects: []string{s.Beats.Subject("*")},
			MaxAge: (roster.MissedBeats + 1) * BeatInterval, MaxMsgsPerSubject: 1, AllowDirect: true,
			RePublish: &jetstream.RePublish{Source: s.Beats.Subject("*"), Destination: s.Beats.echo + "{{wildcard(1)}}"},
		},
		s.Tasks.config(),
		s.State.config(),
	}
}
