//go:build chaos && unix

package chaos_test

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/cluster"
	"github.com/toolberth/toolberth/integration/harness"
)

// watcher is an agent behind a link of its own.
type watcher struct {
	link   cluster.Link
	client *client.Client

	mu   sync.Mutex
	view map[string]*client.Server // as its watch has told it
}

func (w *watcher) servers() map[string]*client.Server {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.view)
}

func (f *fleet) startWatcher() {
	index := len(f.watchers)
	w := &watcher{link: f.nats.NewLink(), view: map[string]*client.Server{}}
	w.client = f.newClient(w.link.URL(), "")
	f.watchers = append(f.watchers, w)
	f.running.Go(func() {
		for change := range w.client.Watch(f.t.Context()) {
			seen := sighting{name: change.Name}
			w.mu.Lock()
			if delete(w.view, change.Name); change.Server != nil {
				w.view[change.Name], seen.record = change.Server, change.Server.Record()
			}
			w.mu.Unlock()
			f.history.update(func(h *history) { h.watched[index] = append(h.watched[index], seen) })
		}
	})
	f.running.Go(func() {
		for change := range w.client.WatchEvents(f.t.Context(), 0) {
			if change.Event != nil {
				f.history.update(func(h *history) { h.heard[index] = append(h.heard[index], *change.Event) })
			}
		}
	})
}

// keepEveryEvent lifts the event stream's cap per subject, so that it holds the
// whole run.
func (f *fleet) keepEveryEvent() {
	harness.Eventually(f.t, func() error {
		stream, err := f.js.Stream(f.t.Context(), eventStream)
		if err != nil {
			return err
		}
		config := stream.CachedInfo().Config
		config.MaxMsgsPerSubject = -1
		_, err = f.js.UpdateStream(f.t.Context(), config)
		return err
	})
}

// readStream passes on a stream's messages after a sequence until it has none for
// a second. It uses none of the product's code, whose reading is under test.
func (f *fleet) readStream(name string, after uint64, take func(*jetstream.MsgMetadata, jetstream.Msg)) error {
	consumer, err := f.js.CreateConsumer(f.t.Context(), name, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1,
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1,
	})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages()
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(f.t.Context(), messages.Stop)()
	for delivered := uint64(1); ; delivered++ {
		msg, err := messages.Next(jetstream.NextMaxWait(time.Second))
		if err != nil {
			return err
		}
		meta, err := msg.Metadata()
		if err != nil || meta.Sequence.Consumer != delivered {
			return errors.Join(err, errors.New("a message was skipped"))
		}
		if meta.Sequence.Stream > after {
			take(meta, msg)
		}
	}
}

// observeRecords notes the versions of every record, in the store's order. The
// bucket keeps only the last, so some go unseen during an election.
func (f *fleet) observeRecords() {
	const prefix = "$KV.toolberth_catalog.default."
	var last uint64
	take := func(meta *jetstream.MsgMetadata, msg jetstream.Msg) {
		last = meta.Sequence.Stream
		seen := sighting{name: msg.Subject()[len(prefix):], time: meta.Timestamp}
		if len(msg.Data()) > 0 {
			if err := json.Unmarshal(msg.Data(), &seen.record); err != nil {
				f.t.Errorf("record %s: %v", seen.name, err)
				return
			}
			if all := seen.record.Events; len(all) > 0 && all[len(all)-1].Type == events.CatalogUpdated && all[len(all)-1].Seq > seen.record.Sent {
				select {
				case f.commits <- seen.record.Owner:
				default:
				}
			}
		}
		f.history.update(func(h *history) { h.stored = append(h.stored, seen) })
	}
	f.running.Go(func() {
		for ; f.t.Context().Err() == nil; time.Sleep(50 * time.Millisecond) {
			_ = f.readStream(recordStream, last, take)
		}
	})
}

// readEvents brings the history up to the end of the event stream, and gives the
// watchers time to get there too.
func (f *fleet) readEvents() {
	h := f.history
	h.readAt = time.Now()
	harness.Eventually(f.t, func() error {
		stream, err := f.js.Stream(f.t.Context(), eventStream)
		if err != nil {
			return err
		}
		err = f.readStream(eventStream, h.position, func(meta *jetstream.MsgMetadata, msg jetstream.Msg) {
			if ofReplica(msg.Subject()) {
				h.update(func(h *history) { h.position = meta.Sequence.Stream })
				return
			}
			e := published{stored: meta.Timestamp}
			if err := json.Unmarshal(msg.Data(), &e.Event); err != nil {
				f.t.Errorf("event %d: %v", meta.Sequence.Stream, err)
			}
			h.update(func(h *history) { h.events, h.position = append(h.events, e), meta.Sequence.Stream })
		})
		if h.position >= stream.CachedInfo().State.LastSeq {
			return nil
		}
		return err
	})
	await(func() (behind []violation) {
		h.update(func(h *history) { behind = h.checkHeard() })
		return behind
	})
}
