// Package store is what a fleet keeps in JetStream: its buckets and streams, and the
// ways to read, write and follow them through an outage.
package store

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/events"
)

// Store names one fleet's buckets and streams. It needs no closing. The clients that are
// handed one Store share its roster and its [Lookout], so that an idle tenant costs little.
type Store struct {
	Conn      *nats.Conn
	JetStream jetstream.JetStream
	Namespace events.Namespace
	// Domain is the JetStream domain that has the store, or "" for that of the NATS server.
	Domain string
	// MaxBytes, if set, is what the byte limits that Provision gives the streams add up to.
	MaxBytes int64

	// Records has each server's record, and Bodies its catalogs and their index.
	Records Records
	Bodies  Bodies
	// State has the fleet's ID, tokens and credentials.
	State State
	// Tasks and Spills share a bucket.
	Tasks  Tasks
	Spills Spills

	Jobs          Jobs
	Events, Audit Stream
	Beats         Beats

	link link
}

// New returns the store of a namespace; "" is the default one. It does no I/O.
func New(nc *nats.Conn, namespace string) (*Store, error) { return NewInDomain(nc, namespace, "") }

// NewInDomain is New for a store in a JetStream domain.
func NewInDomain(nc *nats.Conn, namespace, domain string) (*Store, error) {
	ns := cmp.Or(events.Namespace(namespace), events.DefaultNamespace)
	if events.Token(string(ns)) != string(ns) {
		return nil, fmt.Errorf("namespace %q may have only letters, digits, - and _", namespace)
	}
	if err := CheckDomain(domain); err != nil {
		return nil, err
	}
	js, err := jetstream.NewWithAPIPrefix(nc, InDomain(domain, jetstream.DefaultAPIPrefix))
	if err != nil {
		return nil, err
	}
	l, prefix := link{nc, js, domain}, string(ns)+"_"
	bucket := func(name string, of contents) Bucket {
		return Bucket{name, Stream{"KV_" + name, "$KV." + name + ".", l}, of}
	}
	stream := func(name, word string) Stream { return Stream{prefix + name, string(ns) + "." + word + ".", l} }
	tasks := Tasks{bucket(prefix+"tasks", ofPassing)}
	return &Store{
		Conn: nc, JetStream: js, Namespace: ns, Domain: domain, link: l,
		Records: Records{bucket(ns.CatalogBucket(), ofRecords), new(atomic.Pointer[Lookout])},
		Bodies:  Bodies{bucket(prefix+"bodies", ofPassing)},
		State:   State{bucket(prefix+"state", ofState)},
		Tasks:   tasks,
		Spills:  Spills{tasks},
		Jobs:    Jobs{stream("jobs", "job")},
		Events:  stream("events", "event"),
		Audit:   stream("audit", "audit"),
		Beats:   Beats{stream("beats", "beat"), string(ns) + ".alive.", new(rosterInUse)},
	}, nil
}

// Subject returns a subject in the fleet's namespace.
func (s *Store) Subject(rest string) string { return string(s.Namespace) + "." + rest }

type storeKey struct{}

// With returns a context with which a client is made, to have it use s in place of a store of
// its own. Its connection, namespace and domain must be those of s.
func With(ctx context.Context, s *Store) context.Context {
	return context.WithValue(ctx, storeKey{}, s)
}

// From returns the store given to [With], or nil.
func From(ctx context.Context) *Store {
	s, _ := ctx.Value(storeKey{}).(*Store)
	return s
}
