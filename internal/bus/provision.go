package bus

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/events"
)

// Retention is how long events and audit records are kept.
const Retention = 7 * 24 * time.Hour

const (
	maxConsumers = 100_000 // the default of 1,000 would cap the number of agents
	fleetKey     = "fleet"
)

// ErrWrongKey is a fleet key other than the one that the store was made with.
var ErrWrongKey = errors.New("wrong fleet key")

// Fleet identifies a store.
type Fleet struct {
	Format int `json:"v"`
	// Store is new whenever the store is made, so a change shows a wipe.
	Store string `json:"store"`
	KeyID string `json:"keyId"`
}

// ReadFleet returns the store's identity.
func (b *Bus) ReadFleet(ctx context.Context) (Fleet, error) {
	var fleet Fleet
	entry, err := b.State.Latest(ctx, fleetKey)
	if err != nil {
		return fleet, err
	}
	if entry.Value == nil {
		return fleet, ErrNoStore
	}
	if err := json.Unmarshal(entry.Value, &fleet); err != nil {
		return fleet, fmt.Errorf("reading %q in bucket %s: %w", fleetKey, b.State.Name, err)
	}
	return fleet, nil
}

// Admit reports why a holder of the given key may not write to this store.
func (f Fleet) Admit(keyID string) error {
	if f.Format > events.Format {
		return fmt.Errorf("the store has format %d: %w", f.Format, ErrNewerFormat)
	}
	if f.KeyID != keyID {
		return fmt.Errorf("%w: this store was made with key %s, and this process has key %s; set TOOLBERTH_KEY or --key-file to the fleet's key",
			ErrWrongKey, f.KeyID, keyID)
	}
	return nil
}

// Provision makes whatever is missing of the fleet's streams and buckets, and
// checks the key. Any number of processes may do so at once. With replicas above
// that of an existing stream, the stream is widened. It waits out a cluster that
// has no leader yet, telling waiting of each failure.
func (b *Bus) Provision(ctx context.Context, keyID string, replicas int, waiting func(error)) (Fleet, error) {
	var fleet Fleet
	err := Retry(ctx, func() (err error) {
		fleet, err = b.provision(ctx, keyID, max(replicas, 1))
		if _, permanent := errors.AsType[*backoff.PermanentError](err); err != nil && !permanent && waiting != nil {
			waiting(err)
		}
		return err
	})
	return fleet, err
}

func (b *Bus) provision(ctx context.Context, keyID string, replicas int) (Fleet, error) {
	if err := b.checkServer(ctx); err != nil {
		return Fleet{}, err
	}
	// A process with the wrong key must change nothing.
	if fleet, err := b.ReadFleet(ctx); err == nil && fleet.Admit(keyID) != nil {
		return fleet, backoff.Permanent(fleet.Admit(keyID))
	}
	for _, config := range b.streams() {
		config.Replicas, config.MaxConsumers = replicas, maxConsumers
		if err := b.ensureStream(ctx, config); err != nil {
			return Fleet{}, fmt.Errorf("making stream %s: %w", config.Name, err)
		}
	}
	fleet, err := b.ReadFleet(ctx)
	if errors.Is(err, ErrNoStore) {
		fleet = Fleet{Format: events.Format, Store: rand.Text(), KeyID: keyID}
		value, _ := json.Marshal(fleet)
		_, err = b.State.Swap(ctx, fleetKey, value, 0)
	}
	if err != nil {
		return fleet, err
	}
	return fleet, backoff.Permanent(fleet.Admit(keyID))
}

func (b *Bus) renewStore(ctx context.Context) error {
	_, err := b.State.Update(ctx, fleetKey, nil, func(value []byte) ([]byte, error) {
		var fleet Fleet
		if json.Unmarshal(value, &fleet) != nil {
			return nil, Unchanged
		}
		fleet.Store = rand.Text()
		return json.Marshal(fleet)
	})
	if errors.Is(err, ErrNoStore) {
		return nil
	}
	return err
}

func (b *Bus) checkServer(ctx context.Context) error {
	var major, minor int
	version := b.Conn.ConnectedServerVersion()
	if n, _ := fmt.Sscanf(version, "%d.%d", &major, &minor); n == 2 && (major < 2 || major == 2 && minor < 11) {
		return backoff.Permanent(fmt.Errorf("the NATS server is version %s; toolberth needs 2.11 or later", version))
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	_, err := b.JetStream.AccountInfo(ctx)
	if errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
		return backoff.Permanent(errors.New("JetStream is not enabled on this NATS server or account: start nats-server with -js, or enable it in the account"))
	}
	return err
}

func (b *Bus) ensureStream(ctx context.Context, config jetstream.StreamConfig) error {
	ctx, cancel := context.WithTimeout(ctx, 2*attemptTimeout)
	defer cancel()
	stream, err := b.JetStream.Stream(ctx, config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		if config.Name == b.Records.Stream() {
			// Losing the records alone is a wipe too, and must change the store's ID.
			if err := b.renewStore(ctx); err != nil {
				return err
			}
		}
		const tooManyConsumers = 10026
		if _, err = b.JetStream.CreateStream(ctx, config); Refused(err, tooManyConsumers) {
			config.MaxConsumers = 0 // the account's own limit
			_, err = b.JetStream.CreateStream(ctx, config)
		}
	} else if err == nil && stream.CachedInfo().Config.Replicas < config.Replicas {
		widened := stream.CachedInfo().Config
		widened.Replicas = config.Replicas
		_, err = b.JetStream.UpdateStream(ctx, widened)
	}
	const (
		needsCluster, noStorage, subjectsOverlap, invalidConfig = 10074, 10047, 10065, 10052
		tooManyStreams, needsMaxBytes, maxBytesTooHigh          = 10027, 10113, 10122
	)
	switch {
	case Refused(err, needsCluster):
		return backoff.Permanent(fmt.Errorf("%d replicas need a NATS cluster, and this is a single server", config.Replicas))
	case Refused(err, noStorage, subjectsOverlap, invalidConfig, tooManyStreams, needsMaxBytes, maxBytesTooHigh):
		return backoff.Permanent(fmt.Errorf("making stream %s: %w; check the limits of the NATS account", config.Name, err))
	}
	return err
}

// Refused reports whether err is JetStream's answer with one of the codes.
func Refused(err error, codes ...jetstream.ErrorCode) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, api.ErrorCode)
}

func (b *Bus) streams() []jetstream.StreamConfig {
	return []jetstream.StreamConfig{
		b.Records.config(),
		b.Bodies.config(),
		{
			// One message a subject coalesces a burst of equal jobs.
			Name: b.StreamName("jobs"), Subjects: []string{b.Subject("job.>")},
			Retention: jetstream.WorkQueuePolicy, MaxMsgsPerSubject: 1, MaxMsgs: 1_000_000, MaxMsgSize: 64 << 10,
		},
		{
			// The cap per subject keeps one server's evictions from crowding out the rest.
			Name: b.StreamName("events"), Subjects: []string{b.Subject("event.>")},
			MaxAge: Retention, MaxBytes: 512 << 20, MaxMsgsPerSubject: 128, Duplicates: time.Minute, AllowDirect: true,
		},
		{
			Name: b.StreamName("audit"), Subjects: []string{b.Subject("audit.>")},
			MaxAge: Retention, MaxBytes: 256 << 20, MaxMsgsPerSubject: 100_000, AllowDirect: true,
		},
		{
			// A beat reaches subscribers only once stored, so a worker that hears
			// its own knows that it can reach a quorum.
			Name: b.StreamName("beats"), Subjects: []string{b.Subject("beat.*")},
			MaxAge: (missedBeats + 1) * BeatInterval, MaxMsgsPerSubject: 1, AllowDirect: true,
			RePublish: &jetstream.RePublish{Source: b.Subject("beat.*"), Destination: b.Subject("alive.{{wildcard(1)}}")},
		},
		b.State.config(),
	}
}
