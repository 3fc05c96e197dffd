// Package store is what a fleet keeps in JetStream: its buckets and streams, and the
// ways to read, write and follow them through an outage.
package store

import (
	"cmp"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/events"
)

// Store names one fleet's buckets and streams. It owns no goroutine.
type Store struct {
	Conn      *nats.Conn
	JetStream jetstream.JetStream
	Namespace events.Namespace

	// Records has each server's record, and Bodies its catalogs and their index.
	Records Records
	Bodies  Bodies
	// State has the fleet's ID, tokens and credentials.
	State State

	Jobs          Jobs
	Events, Audit Stream
	Beats         Beats
}

// New returns the store of a namespace; "" is the default one. It does no I/O.
func New(nc *nats.Conn, namespace string) (*Store, error) {
	ns := cmp.Or(events.Namespace(namespace), events.DefaultNamespace)
	if events.Token(string(ns)) != string(ns) {
		return nil, fmt.Errorf("namespace %q may have only letters, digits, - and _", namespace)
	}
	js, err := jetstream.New(nc)
	if err != nil {
		return nil, err
	}
	l, prefix := link{nc, js}, string(ns)+"_"
	bucket := func(name string) Bucket { return Bucket{name, Stream{"KV_" + name, "$KV." + name + ".", l}} }
	stream := func(name, word string) Stream { return Stream{prefix + name, string(ns) + "." + word + ".", l} }
	return &Store{
		Conn: nc, JetStream: js, Namespace: ns,
		Records: Records{bucket(ns.CatalogBucket())},
		Bodies:  Bodies{bucket(prefix + "bodies")},
		State:   State{bucket(prefix + "state")},
		Jobs:    Jobs{stream("jobs", "job")},
		Events:  stream("events", "event"),
		Audit:   stream("audit", "audit"),
		Beats:   Beats{stream("beats", "beat"), string(ns) + ".alive."},
	}, nil
}

// Subject returns a subject in the fleet's namespace.
func (s *Store) Subject(rest string) string { return string(s.Namespace) + "." + rest }
