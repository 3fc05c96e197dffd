package secondcopy

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/internal/atomicfile"
	"github.com/toolberth/toolberth/internal/embedded"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/store/archive"
)

const (
	checkTimeout = 10 * time.Minute
	// acceptFile is made by a person, to have one start go on with what is left.
	acceptFile = "accept-damage"
)

// saved is the copy as a start finds it.
type saved struct {
	archive.Contents
	whole bool
	// doubt says why the store may rightly have more than the copy, or is "".
	doubt string
}

// Check is an [embedded.Check]. It returns nil only if the store has all that people did,
// and the copy has it too.
func (c *Copy) Check(open func() (*nats.Conn, error)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), checkTimeout)
	defer cancel()
	names, err := store.New(new(nats.Conn), c.namespace) // only its names are needed
	if err != nil {
		return err
	}
	var contents archive.Contents
	if exists(string(c.files)) {
		contents, err = c.check(ctx, names, open)
	} else {
		err = c.setAside("the store is gone, and a new one is made")
	}
	if err != nil {
		return err
	}
	if err := c.rewriteLocked(contents); err != nil {
		return fmt.Errorf("make the second copy of the store: %w", err)
	}
	left, _ := list(c.dir) // what is left over only takes room
	for _, name := range left {
		if name == acceptFile || strings.HasPrefix(name, atomicfile.TempPrefix(c.path)) {
			_ = os.Remove(filepath.Join(c.dir, name))
		}
	}
	if c.keptLast() {
		return nil
	}
	return os.WriteFile(filepath.Join(c.dir, embedded.LastStartFile), []byte(c.namespace), 0o600)
}

// Size returns the size of the copy, which Check writes anew beside it.
func (c *Copy) Size() int64 {
	info, err := os.Stat(c.path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// keptLast reports whether the last server on the folder kept this copy.
func (c *Copy) keptLast() bool {
	namespace, _ := os.ReadFile(filepath.Join(c.dir, embedded.LastStartFile))
	return string(namespace) == c.namespace
}

// setAside keeps the copy of a store that a person has replaced, in case that was a mistake.
func (c *Copy) setAside(why string) error {
	if err := os.Rename(c.path, c.path+".old"); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	c.log.Warn(why+"; the second copy of the old one is set aside", "file", c.path+".old")
	return nil
}

func (c *Copy) load() (saved, error) {
	contents, err := archive.Read(c.path)
	switch {
	case err == nil && c.keptLast():
		return saved{contents, true, ""}, nil
	case err == nil:
		return saved{contents, true, "its second copy is out of date, since the folder was last used without it"}, nil
	case errors.Is(err, fs.ErrNotExist) && !c.keptLast():
		c.log.Info("making a second copy of the store", "file", c.path)
		return saved{contents, false, "it has no second copy yet"}, nil
	case unusable(err):
		c.log.Warn(rebuilding, "file", c.path, "error", err)
		return saved{contents, false, "its second copy is damaged or missing too"}, nil
	}
	return saved{}, fmt.Errorf("read the second copy of the store: %w", err)
}

// check mends the store, and returns what the copy should have from now on.
func (c *Copy) check(ctx context.Context, names *store.Store, open func() (*nats.Conn, error)) (archive.Contents, error) {
	old, err := c.load()
	if err != nil {
		return nil, err
	}
	accepted := exists(filepath.Join(c.dir, acceptFile))
	faults, err := c.mendFiles(names, old, accepted)
	if err != nil {
		return nil, err
	}
	if err := c.files.eraseFormer(names, old.Contents[archive.State][fleetKey].Value); err != nil {
		c.log.Warn("the store's files may still have values under a former fleet key", "error", err)
	}
	nc, err := open()
	if err != nil {
		return nil, err
	}
	s, err := store.New(nc, c.namespace)
	if err != nil {
		return nil, err
	}
	if err := c.mendStreams(ctx, s, marksOf(old.Contents)); err != nil {
		return nil, err
	}
	found, err := readStore(ctx, s)
	if err != nil {
		return nil, fmt.Errorf("read the store in %s: %w", c.dir, err)
	}
	if anotherStore(s, old.Contents, found) {
		old = saved{Contents: archive.Contents{}, doubt: "its second copy is that of another store"}
		if err := c.setAside("this is another store than the last"); err != nil {
			return nil, err
		}
	}
	lost := compare(s, old, found)
	for _, stream := range lost.streams {
		c.log.Warn("the store has lost messages", "stream", stream, "effect", effect(s, stream))
	}
	// A body never changes, so any copy of it will do.
	unsure := slices.IndexFunc(lost.items, func(item archive.Item) bool { return item.Kind != archive.Body })
	if old.doubt != "" && unsure >= 0 && !accepted {
		return nil, c.refusal("it has lost "+describe(lost.items[unsure]), old.doubt)
	}
	if old.doubt != "" { // a token that has gone may have been removed by a restore
		lost.items = slices.DeleteFunc(lost.items, func(item archive.Item) bool {
			return item.Kind == archive.State && strings.HasPrefix(item.Key, tokenPrefix) && found[archive.State][item.Key].Seq == 0
		})
	}
	rewound := func(stream string) bool {
		return slices.Contains(lost.streams, stream) || slices.ContainsFunc(faults, func(f fault) bool { return f.stream == stream })
	}
	if rewound(s.Tasks.Stream()) {
		if err := s.Tasks.NoteLoss(ctx); err != nil {
			return nil, fmt.Errorf("note the damage to the tasks in %s: %w", c.dir, err)
		}
	}
	if len(lost.items) > 0 || rewound(s.Records.Stream()) {
		if err := repair(ctx, s, lost.items, c.log); err != nil {
			return nil, fmt.Errorf("restore the store in %s from its second copy: %w", c.dir, err)
		}
		if found, err = readStore(ctx, s); err != nil {
			return nil, err
		}
	}
	prune(found, s)
	return found, nil
}

// mendFiles refuses damage that the copy cannot make good before it changes any file, so
// that the next start refuses too.
func (c *Copy) mendFiles(s *store.Store, old saved, accepted bool) ([]fault, error) {
	var faults []fault
	// The state bucket is made last.
	if records := c.files.stream(s.Records.Stream()); !exists(records) && exists(c.files.stream(s.State.Stream())) {
		faults = append(faults, fault{s.Records.Stream(), records, "is missing", true, func() error { return nil }})
	}
	for _, stream := range s.StreamNames() {
		found, err := c.files.inspect(stream)
		if err != nil {
			return nil, fmt.Errorf("read the store's files: %w", err)
		}
		faults = append(faults, found...)
	}
	// A power cut leaves the copy whole, so where that has gone too, a cut is not one.
	lostCopy := !old.whole && c.keptLast()
	for _, f := range faults {
		if vital := f.stream == s.Records.Stream() || f.stream == s.State.Stream(); vital && (f.loses || lostCopy) && old.doubt != "" && !accepted {
			return nil, c.refusal(f.String(), old.doubt)
		}
	}
	for _, f := range faults {
		c.log.Warn("a file of the store is damaged", "fault", f.String(), "effect", effect(s, f.stream))
		if err := f.mend(); err != nil {
			return nil, fmt.Errorf("mend %s: %w", f.path, err)
		}
	}
	return faults, nil
}

// effect says what damage to a stream costs.
func effect(s *store.Store, stream string) string {
	switch stream {
	case s.Records.Stream(), s.State.Stream():
		return "what people did is checked against the second copy"
	case s.Bodies.Stream():
		return "catalogs are listed again, and some history may be gone"
	case s.Tasks.Stream():
		return "some tasks may be gone, and those that were waiting end as outcome-unknown"
	case s.Events.Name:
		return "some events may be gone"
	case s.Audit.Name:
		return "some audit records may be gone"
	}
	return "a queued job may have to be asked for again"
}

func (c *Copy) refusal(damage, doubt string) error {
	return fmt.Errorf("the store in %s is damaged: %s. It cannot be repaired, as %s. "+
		"Put back a copy of the data folder; or move %s away to start afresh, and then run `toolberth restore FILE` if you have a backup; "+
		"or make an empty file %s to go on with what is left, and then check tokens, servers and approvals, since a revocation may be lost",
		c.dir, damage, doubt, c.files, filepath.Join(c.dir, acceptFile))
}
