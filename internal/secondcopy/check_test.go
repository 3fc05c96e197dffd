package secondcopy_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/store/archive"
	"github.com/toolberth/toolberth/internal/toolset"
)

func sameFacts(t *testing.T, want map[string]string, s *serving) {
	t.Helper()
	if diff := cmp.Diff(want, s.facts()); diff != "" {
		t.Errorf("the store changed:\n%s\n%s", diff, s.warnings)
	}
}

func TestASoundFolderStartsWithoutAWord(t *testing.T) {
	t.Parallel()
	s := mustStart(t, t.TempDir(), true)
	s.populate()
	killed, want := s.killed(), s.facts()
	s.stop()
	for _, dir := range []string{killed, s.dir} {
		again := mustStart(t, dir, true)
		sameFacts(t, want, again)
		if warnings := again.warnings.String(); strings.Contains(warnings, "damaged") || strings.Contains(warnings, "lost") {
			t.Errorf("a false alarm:\n%s", warnings)
		}
	}
	if data, err := os.ReadFile(filepath.Join(s.dir, copyFile)); err != nil || bytes.Contains(data, []byte("a-plain-secret")) || bytes.Contains(data, []byte(s.keyText)) {
		t.Errorf("the copy has a secret, or is missing: %v", err)
	}
}

// A cut between two records leaves nothing in the store's files to notice.
func TestWhatWasAcknowledgedLastIsInTheCopy(t *testing.T) {
	t.Parallel()
	const key = "secret.default.a.uid.credential.bob"
	s := mustStart(t, t.TempDir(), true)
	c := s.client()
	defer c.Close()
	id := s.token("alice")
	must(t, s.State.Put(s.ctx, key, []byte("sealed")))
	for _, act := range []struct {
		block, restored string
		do              func()
	}{
		{stateBlock, "token " + id, func() { s.revoke(id) }},
		{stateBlock, `tool set \"review\"`, func() {
			must(t, toolset.Store{State: s.State, Key: s.key, Tenant: events.DefaultTenant}.Put(s.ctx, toolset.Set{Name: "review"}))
		}},
		{stateBlock, "the removal of " + key, func() { must(t, s.State.Purge(s.ctx, key)) }},
		{strings.Replace(stateBlock, "state", "catalog", 1), `server \"off\"`, func() {
			_, err := c.Apply(s.ctx, []events.Spec{{Name: "off", Disabled: true}}, client.ApplyOptions{})
			must(t, err)
			// Its audit record must not be what has it copied.
			_, err = s.Records.Update(s.ctx, "default.off", nil, func(r *events.Record) (*events.Record, error) {
				r.Callers = map[string]string{"alice": "mark"}
				return r, nil
			})
			must(t, err)
		}},
	} {
		before := size(t, filepath.Join(s.dir, act.block))
		act.do()
		killed := s.killed()
		must(t, os.Truncate(filepath.Join(killed, act.block), int64(before)))
		again := mustStart(t, killed, true)
		sameFacts(t, s.facts(), again)
		contains(t, again.warnings.String(), "restored from the second copy", act.restored)
	}
}

func TestABatchOfRecordsIsInTheCopyOnceItIsFinished(t *testing.T) {
	t.Parallel()
	s := mustStart(t, t.TempDir(), true)
	batch := s.Records.NewBatch()
	for i := range 300 {
		r := registry.Successor(nil, events.DefaultTenant, fmt.Sprint("s", i), 0)
		_, err := batch.Update(s.ctx, r.Key(), &store.Stored{}, func(*events.Record) (*events.Record, error) { return r, nil })
		must(t, err)
	}
	must(t, batch.Finish(s.ctx))
	contents, err := archive.Read(filepath.Join(s.killed(), copyFile))
	if got := len(contents[archive.Record]); err != nil || got != 300 {
		t.Errorf("the copy has %d records: %v", got, err)
	}
}

func TestWithoutACopyDamageIsRefusedUntilItIsAccepted(t *testing.T) {
	t.Parallel()
	s := mustStart(t, t.TempDir(), false)
	s.revoke(s.token("alice"))
	want := s.facts()
	s.stop()

	torn := clone(t, s.dir)
	data, err := os.ReadFile(filepath.Join(torn, stateBlock))
	must(t, err)
	must(t, os.WriteFile(filepath.Join(torn, stateBlock), append(data, data[:50]...), 0o600))
	sameFacts(t, want, mustStart(t, torn, true))

	flip(t, filepath.Join(s.dir, stateBlock), 8*len(data)-100)
	for range 2 {
		_, err := start(t, s.dir, true)
		contains(t, fmt.Sprint(err), "is damaged", "1.blk", "no second copy", "toolberth restore", "accept-damage")
	}
	accept := filepath.Join(s.dir, "accept-damage")
	must(t, os.WriteFile(accept, nil, 0o600))
	mustStart(t, s.dir, true)
	if _, err := os.Stat(accept); err == nil {
		t.Error("the next damage would be accepted too")
	}
}

func TestACopyThatIsOutOfDateUndoesNothing(t *testing.T) {
	t.Parallel()
	s := mustStart(t, t.TempDir(), true)
	s.populate()
	id := s.token("later")
	s.stop()

	s = mustStart(t, s.dir, false)
	s.revoke(id)
	must(t, s.State.Purge(s.ctx, "secret.>"))
	must(t, s.Records.Purge(s.ctx, "default.plain"))
	want := s.facts()
	s.stop()

	damaged := clone(t, s.dir)
	sameFacts(t, want, mustStart(t, s.dir, true))
	flip(t, filepath.Join(damaged, stateBlock), 8*size(t, filepath.Join(damaged, stateBlock))-100)
	if _, err := start(t, damaged, true); err == nil || !strings.Contains(err.Error(), "out of date") {
		t.Errorf("with damage too: %v", err)
	}
}

func TestAStoreThatWasMovedAwayStaysAway(t *testing.T) {
	t.Parallel()
	s := mustStart(t, t.TempDir(), true)
	s.token("alice")
	old := s.facts()
	s.stop()
	current, away := filepath.Join(s.dir, "jetstream"), filepath.Join(s.dir, "away")
	must(t, os.Rename(current, away))
	s = mustStart(t, s.dir, true)
	if facts := s.facts(); len(facts) != 1 || facts["fleet"] == old["fleet"] {
		t.Errorf("the new store has %v", facts)
	}
	s.token("bob")
	s.stop()

	must(t, os.RemoveAll(current))
	must(t, os.Rename(away, current))
	sameFacts(t, old, mustStart(t, s.dir, true))
}

func TestTheCopyStaysBounded(t *testing.T) {
	t.Parallel()
	s := mustStart(t, t.TempDir(), true)
	for i := range 40 {
		must(t, s.State.Put(s.ctx, "secret.a.b.c.grant", bytes.Repeat([]byte{byte(i)}, 100<<10)))
	}
	if got := size(t, filepath.Join(s.dir, copyFile)); got > 3<<19 {
		t.Errorf("the copy of 100 kB has %d bytes", got)
	}
	killed := s.killed()
	must(t, os.RemoveAll(filepath.Join(killed, "jetstream/$G/streams", s.State.Stream())))
	sameFacts(t, s.facts(), mustStart(t, killed, true))
}

func TestTheLossOfAuditRecordsIsTold(t *testing.T) {
	t.Parallel()
	s := mustStart(t, t.TempDir(), true)
	block := filepath.Join(s.dir, "jetstream/$G/streams", s.Audit.Name, "msgs/1.blk")
	var first int
	for range 2 {
		first = size(t, block)
		must(t, store.Retry(s.ctx, func() error {
			_, err := s.Audit.Publish(s.ctx, "default.worker", []byte("{}"))
			return err
		}))
	}
	s.stop()
	must(t, os.Truncate(block, int64(first)))
	contains(t, mustStart(t, s.dir, true).warnings.String(), "has lost messages", s.Audit.Name)
}

func TestACutIsRefusedIfTheCopyHasGoneToo(t *testing.T) {
	t.Parallel()
	s := mustStart(t, t.TempDir(), true)
	s.revoke(s.token("alice"))
	s.stop()
	must(t, os.Remove(filepath.Join(s.dir, copyFile)))
	block := filepath.Join(s.dir, stateBlock)
	must(t, os.Truncate(block, int64(size(t, block)-20)))
	_, err := start(t, s.dir, true)
	contains(t, fmt.Sprint(err), "is damaged", "1.blk", "damaged or missing too")
}

func TestACopyThatIsOutOfDatePutsNoTokenBack(t *testing.T) {
	t.Parallel()
	s := mustStart(t, t.TempDir(), true)
	id := s.token("alice")
	s.stop()
	s = mustStart(t, s.dir, false)
	must(t, s.State.Purge(s.ctx, "token."+id))
	want := s.facts()
	s.stop()
	must(t, os.WriteFile(filepath.Join(s.dir, "accept-damage"), nil, 0o600))
	sameFacts(t, want, mustStart(t, s.dir, true))
}

func TestACopyOfANewerFormatIsRefusedAndKept(t *testing.T) {
	t.Parallel()
	s := mustStart(t, t.TempDir(), true)
	s.stop()
	path := filepath.Join(s.dir, copyFile)
	data, err := os.ReadFile(path)
	must(t, err)
	format := len("toolberth archive\n")
	binary.BigEndian.PutUint32(data[format:], 2)
	binary.BigEndian.PutUint32(data[format+12:], crc32.Checksum(data[:format+12], crc32.MakeTable(crc32.Castagnoli)))
	must(t, os.WriteFile(path, data, 0o600))
	_, err = start(t, s.dir, true)
	if after, _ := os.ReadFile(path); !errors.Is(err, store.ErrNewerFormat) || !bytes.Equal(after, data) {
		t.Errorf("the start gave %v, and left %d of %d bytes", err, len(after), len(data))
	}
}
