package secondcopy

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/store/archive"
	"github.com/toolberth/toolberth/internal/toolset"
)

// loss is how a store falls short of its copy.
type loss struct {
	// items have the values to put back, bodies first. A nil one takes out what has returned.
	items []archive.Item
	// streams are those that went back, or have fewer messages than they should.
	streams []string
}

// anotherStore reports whether the store was made anew, or swapped, since the copy was.
// Damage can bring back an older ID, but not a later one or another stream.
func anotherStore(s *store.Store, old, found archive.Contents) bool {
	was, is, name := old[archive.State][fleetKey], found[archive.State][fleetKey], s.State.Stream()
	return was.Value != nil && is.Value != nil && storeID(was) != storeID(is) &&
		(is.Seq > was.Seq || marksOf(old)[name].Created != marksOf(found)[name].Created)
}

// storeID leaves out the rest of a store's identity, which a key rotation changes.
func storeID(fleet store.Entry) string { return gjson.GetBytes(fleet.Value, "store").Str }

func compare(s *store.Store, old saved, found archive.Contents) (lost loss) {
	before, now := marksOf(old.Contents), marksOf(found)
	records := map[string]store.Entry{} // as they will be
	maps.Copy(records, found[archive.Record])
	var entries []archive.Item
	for _, kind := range []archive.Kind{archive.State, archive.Record} {
		followed := before[copied(s)[kind].Stream()].Last
		keys := slices.AppendSeq(slices.Collect(maps.Keys(old.Contents[kind])), maps.Keys(found[kind]))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			was, copied := old.Contents[kind][key]
			if !copied {
				was = store.Entry{Key: key, Seq: followed} // it had no value then
			}
			if old.undone(kind, was, found[kind][key]) {
				entries = append(entries, archive.Item{Kind: kind, Entry: was})
				if kind == archive.Record {
					records[key] = was
				}
			}
		}
	}
	if len(old.Contents[archive.Body]) > 0 {
		for _, record := range records {
			for _, key := range sealedKeys(record) {
				if body := old.Contents[archive.Body][key]; body.Value != nil && !bytes.Equal(body.Value, found[archive.Body][key].Value) {
					lost.items = append(lost.items, archive.Item{Kind: archive.Body, Entry: body})
				}
			}
		}
	}
	lost.items = append(lost.items, entries...)
	if old.doubt != "" && found[archive.State][fleetKey].Value == nil && len(found[archive.Record]) > 0 && old.Contents[archive.State][fleetKey].Value == nil {
		// The ID is the first thing in the state bucket, so all the rest has gone with it.
		lost.items = append(lost.items, archive.Item{Kind: archive.State, Entry: store.Entry{Key: fleetKey}})
	}
	lost.streams = shortStreams(s, before, now, old.doubt == "")
	return lost
}

// undone reports whether the store's entry is from before the copy's, and says something else.
func (old saved) undone(kind archive.Kind, was, is store.Entry) bool {
	switch {
	case is.Seq > was.Seq || essence(kind, is) == essence(kind, was):
		return false
	case old.doubt == "":
		return true
	case is.Seq == 0:
		// It may have been removed since, unless it is of a kind that only a restore removes.
		return old.whole && kind == archive.State && (was.Key == fleetKey || strings.HasPrefix(was.Key, tokenPrefix))
	}
	// A copy that was cut may lack a key that the store rightly has.
	return was.Value != nil || old.whole
}

// shortStreams returns the streams that have lost messages since the marks before, which
// are recent if they were made just before the server ended.
func shortStreams(s *store.Store, before, now marks, recent bool) (short []string) {
	unwritten := func(name string) bool { return now[name].Last == before[name].Last }
	for _, name := range slices.Sorted(maps.Keys(before)) {
		was, is := before[name], now[name]
		fewer := recent && is.Messages < was.Messages
		switch name {
		case s.Events.Name, s.Audit.Name:
			fewer = fewer && !was.mayShrink(time.Now())
		case s.Bodies.Stream():
			fewer = fewer && unwritten(name) && unwritten(s.Records.Stream()) // purges come with writes
		case s.Tasks.Stream():
			fewer = recent && is.Task < was.Task && (is.Task > 0 || unwritten(name)) // or it was removed since
		default:
			fewer = false // markers expire, and their keys are compared one by one
		}
		if fewer || is.Last < was.Last {
			short = append(short, name)
		}
	}
	return short
}

// describe names an item for the log.
func describe(item archive.Item) string {
	what := item.Key
	id, token := strings.CutPrefix(item.Key, tokenPrefix)
	switch r := recordOf(item.Entry); {
	case item.Key == fleetKey:
		return "the store's ID"
	case item.Key == floorKey:
		return "the count of revisions"
	case item.Kind == archive.Body:
		what = "the held or approved catalog " + item.Key
	case item.Kind == archive.Record && r != nil && r.Removed:
		return fmt.Sprintf("the removal of server %q of tenant %q", r.Name, r.Tenant)
	case item.Kind == archive.Record && r != nil:
		what = fmt.Sprintf("server %q of tenant %q", r.Name, r.Tenant)
	case item.Kind == archive.Record:
		what = "server " + item.Key
	case token:
		what = "token " + id
	case strings.HasPrefix(item.Key, toolset.KeyPrefix):
		tenant, name := toolset.ParseKey(item.Key)
		what = fmt.Sprintf("tool set %q of tenant %q", name, tenant)
	}
	if item.Value == nil {
		return "the removal of " + what
	}
	return what
}
