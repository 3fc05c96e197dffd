package backup

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/store"
)

// Rebase makes an old record fit to be written again: whoever owns it next connects anew,
// and counts its events on from the last that the store has seen. Current is the record
// that it replaces, or nil.
func Rebase(ctx context.Context, s *store.Store, r, current *events.Record) error {
	r.Owner, r.Retry, r.Refresh, r.Reconnect = "", nil, events.Work{}, events.Work{}
	r.Replicas = nil
	// The removal of this server may be further back than the events of a successor.
	for _, typ := range []string{"*", string(events.Removed)} {
		m, err := s.Events.Last(ctx, string(r.Key())+"."+typ)
		if err != nil {
			return err
		}
		var e events.Event
		if json.Unmarshal(m.Data, &e) == nil && e.UID == r.UID && e.Seq > lastEvent(r) {
			r.Events, r.Sent = []events.Event{e}, e.Seq
		}
	}
	if current != nil {
		r.Owner, r.Epoch, r.Refresh, r.Reconnect = current.Owner, max(r.Epoch, current.Epoch), current.Refresh, current.Reconnect
		if lastEvent(current) >= lastEvent(r) {
			r.Events, r.Sent = current.Events, current.Sent
		}
	}
	r.Epoch++
	if r.Runs() {
		registry.SetState(r, events.Reconnecting, "", "", time.Now())
		registry.MarkStale(r, time.Now())
	}
	return nil
}

func lastEvent(r *events.Record) uint64 {
	if len(r.Events) == 0 {
		return 0
	}
	return r.Events[len(r.Events)-1].Seq
}

// SealedKeys returns the keys of the chunks of a record's held and approved catalogs.
func SealedKeys(r *events.Record) (keys []string) {
	for _, m := range slices.AppendSeq(slices.Collect(maps.Values(r.Held)), maps.Values(r.Approved)) {
		keys = append(keys, chunkKeys(m.Body)...)
	}
	return keys
}

func chunkKeys(body events.Body) (keys []string) {
	const mostChunks = 1 << 21 // of the largest body, at the smallest size of a chunk
	for i := range min(body.Chunks, mostChunks) {
		keys = append(keys, store.ChunkKey(body.Key, i))
	}
	return keys
}
