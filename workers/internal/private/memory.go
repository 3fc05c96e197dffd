package private

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

const (
	memoryFormat = 1
	// These bound one server's memory, which is one value of the state bucket.
	maxRemembered, maxMemoryBytes = 64, 256 << 10
	// unlike stands for a digest that no catalog has.
	unlike = "-"
)

// remembered is the stored form of what a server's local instances have listed.
type remembered struct {
	Format int `json:"v"`
	// Stamp changes with the entry's text, and with each explicit refresh.
	Stamp string `json:"stamp"`
	// Listings are in order of age, the latest last.
	Listings []listing `json:"listings"`
	// Catalogs has each distinct catalog by its digest, as gzipped JSON.
	Catalogs map[string][]byte `json:"catalogs"`
}

// listing says which catalog an endpoint had.
type listing struct {
	Sum    string `json:"sum"`
	Digest string `json:"digest"`
}

// catalogMemory lets a server that starts on use be listed with no instance running, even
// if its tools differ between folders or the server itself cannot be listed. It is only a
// cache: whatever fails, an instance is started instead.
type catalogMemory struct {
	store  *store.Store
	key    *seal.Key
	server *localServer
}

// read returns what is remembered of the entry as it is now, and the sequence to swap against.
func (m catalogMemory) read(ctx context.Context) (remembered, uint64) {
	l := m.server
	stamp := m.key.Sum("local catalogs", string(l.spec.Local.Entry), fmt.Sprint(l.parent.Refresh.Done), l.parent.Callers[l.instance.private.Caller])
	var known remembered
	plain, seq, err := registry.LocalCatalogs(m.store, m.key, l.parent).Read(ctx)
	if err != nil || json.Unmarshal(plain, &known) != nil || known.Format != memoryFormat || known.Stamp != stamp || known.Catalogs == nil {
		known = remembered{Format: memoryFormat, Stamp: stamp, Catalogs: map[string][]byte{}}
	}
	return known, seq
}

// recall returns the catalog that the client's instance would most likely list, if any will do.
func (m catalogMemory) recall(ctx context.Context) (rpc.Description, bool) {
	parent := m.server.parent
	// The server's own listing counts as one of them. If that has failed or is empty, it is
	// like no other, and will not do: no call would ever start an instance to mend it.
	own := unlike
	switch {
	case parent.Callers[m.server.instance.private.Caller] != "" || parent.Catalog == nil && parent.Retry == nil:
		own = ""
	case parent.Catalog != nil && parent.Catalog.Tools > 0 && parent.Retry == nil:
		own = parent.Catalog.Digest
	}
	known, _ := m.read(ctx)
	digest := known.likely(m.server.brought.Sum, own)
	if len(known.Listings) == 0 && parent.State == events.Pending || digest == own && own != "" && own != unlike {
		return rpc.Description{}, true
	}
	var catalog events.Catalog
	unzipped, err := gzip.NewReader(bytes.NewReader(known.Catalogs[digest]))
	if err != nil || json.NewDecoder(unzipped).Decode(&catalog) != nil || len(catalog.Tools) == 0 {
		return rpc.Description{}, false
	}
	r := &events.Record{
		Tenant: parent.Tenant, Name: parent.Name, UID: parent.UID, State: events.Ready, Registration: parent.Registration,
		Catalog: &events.Manifest{Digest: digest, Tools: len(catalog.Tools)},
	}
	return rpc.Description{Record: r, Catalog: &catalog}, true
}

// likely returns the digest of what an endpoint last listed. For a new one it is that of
// the server's own catalog and of all the others, or "" if any two differ.
func (r remembered) likely(sum, own string) string {
	if i := slices.IndexFunc(r.Listings, func(l listing) bool { return l.Sum == sum }); i >= 0 {
		return r.Listings[i].Digest
	}
	agreed := own
	for _, l := range r.Listings {
		if agreed != "" && agreed != l.Digest {
			return ""
		}
		agreed = l.Digest
	}
	return agreed
}

// keep remembers what the client's instance lists. With drift: hold, only the server's own
// catalog follows approvals, so nothing else is kept.
func (m catalogMemory) keep(ctx context.Context, digest string, catalog *events.Catalog) {
	l := m.server
	if l.spec.Start != events.OnUse && l.spec.Limits.Idle == 0 || l.spec.Hold {
		return
	}
	latest := listing{l.brought.Sum, digest}
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	if json.NewEncoder(w).Encode(catalog) != nil || w.Close() != nil {
		return
	}
	for range 3 { // another client's may get in between
		known, seq := m.read(ctx)
		if slices.Contains(known.Listings, latest) {
			return
		}
		known.add(latest, zipped.Bytes())
		plain, _ := json.Marshal(known) // plain data always encodes
		if registry.LocalCatalogs(m.store, m.key, l.parent).Swap(ctx, plain, seq) == nil {
			return
		}
	}
}

// add puts a listing last, and forgets the oldest for which that leaves no room.
func (r *remembered) add(latest listing, zipped []byte) {
	r.Catalogs[latest.Digest] = zipped
	all := append(slices.DeleteFunc(r.Listings, func(l listing) bool { return l.Sum == latest.Sum }), latest)
	kept, size, first := map[string][]byte{}, 0, len(all)
	for ; first > max(0, len(all)-maxRemembered); first-- {
		digest := all[first-1].Digest
		if kept[digest] == nil {
			size += len(r.Catalogs[digest])
		}
		if size > maxMemoryBytes {
			break
		}
		kept[digest] = r.Catalogs[digest]
	}
	r.Listings, r.Catalogs = all[first:], kept
}
