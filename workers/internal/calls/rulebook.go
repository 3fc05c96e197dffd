package calls

import (
	"cmp"
	"context"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rules"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// rulebook is a server's rules, with what they need of its catalog. It never changes.
type rulebook struct {
	specSum string
	set     *rules.Set
	// These are set only if a rule reads annotations.
	digest      string
	annotations map[string]string // as JSON, by tool
}

// currentRules returns the rules in force, or nil if there are none.
func (s *Server) currentRules(ctx context.Context, bodies store.Bodies) (*rulebook, error) {
	_, settings := s.Record.Current()
	if settings.Spec == nil || len(settings.Spec.Rules) == 0 {
		return nil, nil
	}
	book := s.rules.Load()
	if book == nil || book.specSum != settings.Sum {
		set, err := rules.Compile(settings.Spec.Rules)
		if err != nil {
			return nil, events.Errorf(events.Denied, "the rules of server %q cannot be used: %v", s.Record.Name, err)
		}
		book = &rulebook{specSum: settings.Sum, set: set}
		s.rules.Store(book)
	}
	if !book.set.ReadsAnnotations() {
		return book, nil
	}

	record, err := s.publishedRecord(ctx)
	if err != nil || record.Catalog.Digest == book.digest {
		return book, err
	}
	ctx, cancel := context.WithTimeout(ctx, settings.Limits.ConnectionWait.Std())
	defer cancel()
	catalog, err := owned.ReadPublished(ctx, bodies, record)
	if err != nil || catalog == nil {
		return nil, errNoAnnotations(s)
	}
	book = &rulebook{specSum: book.specSum, set: book.set, digest: record.Catalog.Digest, annotations: map[string]string{}}
	for _, tool := range catalog.Tools {
		// Clones, so that they do not keep the whole catalog alive.
		book.annotations[strings.Clone(tool.Name)] = strings.Clone(gjson.Get(string(tool.JSON), "annotations").Raw)
	}
	s.rules.Store(book)
	return book, nil
}

// publishedRecord returns a record whose catalog is the one that calls are checked against.
// It waits for a server's first listing, and for the write of a later one.
func (s *Server) publishedRecord(ctx context.Context) (*events.Record, error) {
	if record := s.recordOfIndex(); record != nil {
		return record, nil
	}
	lease, err := s.connections.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	lease.Release()
	ctx, cancel := context.WithTimeout(ctx, s.Record.Limits().ConnectionWait.Std())
	defer cancel()
	for {
		changed := s.Record.NextChange()
		if record := s.recordOfIndex(); record != nil {
			return record, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, errNoAnnotations(s)
		}
	}
}

// recordOfIndex returns nil while the record has no catalog, or is behind the index. A replica
// goes by its parent's, and takes no call while its own index differs.
func (s *Server) recordOfIndex() *events.Record {
	own, settings := s.Record.Current()
	record, index := cmp.Or(settings.Parent, own), s.Catalog.Index()
	if record.Catalog == nil || record == own && index != nil && index.Digest != record.Catalog.Digest {
		return nil
	}
	return record
}

func errNoAnnotations(s *Server) error {
	return events.Errorf(events.Unavailable, "the rules of server %q need its catalog, which cannot be read now", s.Record.Name)
}
