package jobs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/store"
)

// recorder writes jobs into records, each with the handler of its kind.
type recorder struct{ Options }

func (rec recorder) handle(ctx context.Context, msg store.Message) error {
	j, err := parse(msg)
	if err != nil {
		return fmt.Errorf("%w: %w", errDropped, err)
	}
	recorded := false
	stored, err := rec.Store.Records.Update(ctx, j.key, rec.guess(j), func(r *events.Record) (*events.Record, error) {
		if r == nil || r.Removed || !kinds[j.kind](r, j) {
			return nil, store.Unchanged
		}
		recorded = true
		return r, nil
	})
	r := stored.Record
	switch {
	case errors.Is(err, store.ErrMalformed): // its repair starts the server afresh
		return fmt.Errorf("%w: %w", errDropped, err)
	case err != nil:
		return err
	case j.byFleet():
		// The fleet's own jobs can outlive their server.
	case r == nil || r.Removed:
		return fmt.Errorf("%w: %s names no registered server", errDropped, msg.Subject)
	case recorded:
		rec.Audit.Write(audit.Record{
			Tenant: r.Tenant, Caller: cmp.Or(j.By, access.BusName),
			Act: string(j.kind), Server: r.Name, Outcome: audit.OK, Worker: rec.Worker,
		})
	}
	return nil
}

// guess returns the mirror's record if one of the fleet's many jobs would change it,
// which saves a read. The swap then checks it; that there is nothing to do, only the
// stream's leader can say.
func (rec recorder) guess(j job) *store.Stored {
	known := rec.Mirrored(j.key)
	if r := known.Record; j.byFleet() && r != nil && !r.Removed && kinds[j.kind](r.Clone(), j) {
		return &known
	}
	return nil
}

func parse(msg store.Message) (job, error) {
	tokens := strings.Split(msg.Subject, ".")
	if len(tokens) != 5 {
		return job{}, fmt.Errorf("%s is not <namespace>.job.<kind>.<tenant>.<server>", msg.Subject)
	}
	j := job{
		kind: events.JobKind(tokens[2]), key: events.Key(tokens[3] + "." + tokens[4]),
		seq: msg.Seq, id: fmt.Sprintf("%d-%d", msg.Seq, msg.Time.UnixNano()),
	}
	if kinds[j.kind] == nil {
		return j, fmt.Errorf("the kind in %s is not one of %v", msg.Subject, slices.Sorted(maps.Keys(kinds)))
	}
	if _, err := events.ParseToken(tokens[4]); err != nil || strings.ContainsAny(tokens[3], "*>") {
		return j, fmt.Errorf("%s names no server", msg.Subject)
	}
	if body := bytes.TrimSpace(msg.Data); len(body) > 0 && json.Unmarshal(body, &j.Job) != nil {
		return j, fmt.Errorf("the body on %s is neither empty nor a job's JSON object", msg.Subject)
	}
	return j, nil
}
