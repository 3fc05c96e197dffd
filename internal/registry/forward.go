package registry

import (
	"fmt"
	"net/textproto"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/forward"
)

// forwardLabel has the list of headers as its value, for callers, which need no key to
// read it. A released worker keeps a label when it records a job, unlike a new field.
const forwardLabel = needPrefix + "forwardHeaders"

// ForwardHeaders returns a record's [events.Spec.ForwardHeaders]. Its owner goes by the sealed spec instead.
func ForwardHeaders(r *events.Record) []string {
	if names := r.Placement[forwardLabel]; names != "" {
		return strings.Split(names, ",")
	}
	return nil
}

// canonicalHeaders returns the names as net/http spells them, sorted.
func canonicalHeaders(names []string) (canonical []string) {
	for _, name := range names {
		canonical = append(canonical, textproto.CanonicalMIMEHeaderKey(name))
	}
	slices.Sort(canonical)
	return slices.Compact(canonical)
}

func checkForwardHeaders(names []string) error {
	if len(names) > forward.MaxNames {
		return fmt.Errorf("forwardHeaders has %d names, and the limit is %d", len(names), forward.MaxNames)
	}
	for _, name := range names {
		if err := forward.CheckName(name); err != nil {
			return fmt.Errorf("a name in forwardHeaders %w", err)
		}
	}
	return nil
}
