package audit

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/store"
)

// Messages go to audit.<tenant>.<lane>. The stream caps each subject, so with a
// lane of their own, admin acts are not what a tenant's many calls push out first.
const (
	workerLane = "worker"
	adminLane  = "admin"
)

const (
	format     = 1
	logTimeout = 5 * time.Second
	maxMessage = 256 << 10
)

// message is the payload of the stream's messages.
type message struct {
	Format  int      `json:"v"`
	Records []Record `json:"records"`
}

// Log stores the records of admin acts, and returns once they are stored. It
// goes on for a few seconds after ctx has ended, since the acts were done.
func Log(ctx context.Context, b *store.Store, records ...Record) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), logTimeout)
	defer cancel()
	for tenant, records := range byTenant(slices.Clone(records)) {
		for i := range records {
			records[i].bound()
		}
		if _, err := write(ctx, b, tenant, adminLane, records); err != nil {
			return fmt.Errorf("writing to the audit stream: %w", err)
		}
	}
	return nil
}

func byTenant(records []Record) map[string][]Record {
	if len(records) > 0 && !slices.ContainsFunc(records, func(r Record) bool { return r.Tenant != records[0].Tenant }) {
		return map[string][]Record{records[0].Tenant: records}
	}
	groups := map[string][]Record{}
	for _, r := range records {
		groups[r.Tenant] = append(groups[r.Tenant], r)
	}
	return groups
}

// write stores one tenant's records in as few messages as fit, and returns those
// that it could not write.
func write(ctx context.Context, b *store.Store, tenant, lane string, records []Record) ([]Record, error) {
	if err := events.CheckName(tenant); err != nil {
		return records, fmt.Errorf("tenant: %w", err)
	}
	const envelope = 256 // room for the headers and the JSON around the records
	limit := maxMessage
	if most := int(b.Conn.MaxPayload()); most > 0 {
		limit = min(limit, most-envelope)
	}
	const usualRecord = 256
	data := make([]byte, 0, min(usualRecord*len(records), limit)+envelope)
	for len(records) > 0 {
		data = fmt.Appendf(data[:0], `{"v":%d,"records":[`, format)
		start, n := len(data), 0
		for ; n < len(records); n++ {
			end := len(data)
			data = append(append(data, records[n].encode(limit)...), ',')
			if len(data)-start > limit && n > 0 {
				data = data[:end]
				break
			}
		}
		data = append(data[:len(data)-1], "]}"...)
		if err := publish(ctx, b, events.Token(tenant)+"."+lane, data); err != nil {
			return records, err
		}
		records = records[n:]
	}
	return nil, nil
}

// publish tries until ctx ends, under one ID, so that a lost answer doubles nothing.
func publish(ctx context.Context, b *store.Store, subject string, data []byte) error {
	id := jetstream.WithMsgID(rand.Text())
	return store.Retry(ctx, func() error {
		_, err := b.Audit.Publish(ctx, subject, data, id)
		if errors.Is(err, nats.ErrMaxPayload) || err != nil && b.Conn.IsClosed() {
			return backoff.Permanent(err)
		}
		return err
	})
}

// Query says which part of the stream to read.
type Query struct {
	// Tenant is the tenant whose records are read; "" reads every tenant's.
	Tenant string
	// Since leaves out what was stored earlier.
	Since time.Time
	// Server, if set, leaves out the records of all others, and is much quicker than reading them.
	Server string
	// Follow keeps reading as records arrive.
	Follow bool
	// Skipped, if set, is told of each message that cannot be read.
	Skipped func(error)
}

// Read passes records to handle in the order in which they were stored, until
// there are no more, ctx ends, or handle returns false.
func Read(ctx context.Context, b *store.Store, q Query, handle func(Record) bool) error {
	tail := store.Tail{Filter: ">", Since: q.Since, Stop: !q.Follow}
	if q.Tenant != "" {
		tail.Filter = events.Token(q.Tenant) + ".>"
	}
	quoted, _ := json.Marshal(q.Server) // a string always encodes
	return b.Audit.Tail(ctx, tail, func(m store.Message) bool {
		if q.Server != "" && !bytes.Contains(m.Data, quoted) {
			return true
		}
		// As everywhere, the tenant is the subject's and not the payload's.
		token, _, _ := strings.Cut(strings.TrimPrefix(m.Subject, b.Audit.Subject("")), ".")
		tenant, err := events.ParseToken(token)
		var batch message
		if err = errors.Join(err, json.Unmarshal(m.Data, &batch)); err != nil {
			if q.Skipped != nil {
				q.Skipped(fmt.Errorf("audit message %d: %w", m.Seq, err))
			}
			return true
		}
		for _, r := range batch.Records {
			r.Tenant = tenant
			if (q.Server == "" || r.Server == q.Server) && !handle(r) {
				return false
			}
		}
		return true
	})
}
