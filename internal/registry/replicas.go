package registry

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

// A replica is a private record, so no tenant watches it and no backup has it. It is told
// from others by its handle, and its parent by a reserved label: a released worker keeps
// both when it records a job, unlike a new field.
const (
	replicaPrefix = store.ReplicaPrefix
	replicasLabel = needPrefix + "replicas"
)

// IsReplica reports whether a record, which may be nil, is a replica of a registered server.
func IsReplica(r *events.Record) bool {
	return r != nil && r.Private != nil && strings.HasPrefix(r.Private.Handle, replicaPrefix)
}

// HasReplicas reports whether a record, which may be nil, is of a registered server that
// runs and asks for replicas.
func HasReplicas(r *events.Record) bool {
	return r != nil && r.Placement[replicasLabel] != "" && r.Private == nil && r.Runs()
}

// IsReplicaOf reports whether a replica belongs to parent as that is now. It outlasts any
// change of the parent's settings, but not one of its endpoint.
func IsReplicaOf(replica, parent *events.Record) bool {
	return HasReplicas(parent) && replica.Private.Origin == replicaOrigin(parent)
}

func replicaOrigin(parent *events.Record) string { return parent.UID + "." + parent.Identity }

// NewReplica returns the record of parent's replica with that number, which counts from 1.
// It has no spec: its owner reads the parent's, so that no copy can fall behind.
func NewReplica(key *seal.Key, parent *events.Record, number int, owner string, now time.Time) *events.Record {
	r, origin := Successor(nil, parent.Tenant, parent.Name, 0), replicaOrigin(parent)
	r.Private = &events.Private{
		Handle: replicaPrefix + strconv.Itoa(number) + "-" + key.Sum("replica", string(parent.Key()), origin), Origin: origin,
	}
	r.Registration = events.Registration{
		Source: parent.Source, Target: parent.Target, Transport: parent.Transport, Identity: parent.Identity,
		Placement: map[string]string{replicasLabel: needValue},
	}
	r.Owner, r.Epoch = owner, 1
	r.Reconnect = events.Work{Asked: parent.Reconnect.Asked, Done: parent.Reconnect.Asked}
	SetState(r, events.Pending, "", "", now)
	return r
}

// Serving reports whether a record's connection takes calls, as far as the record says.
// That of a server which lists, but has refused some call, does.
func Serving(r *events.Record) bool {
	return r.State == events.Ready || r.State == events.NeedsAuth && r.Retry == nil
}

func checkReplicas(spec events.Spec) error {
	switch n := spec.Replicas; {
	case n == 0:
		return nil
	case n < 0 || n > events.MaxReplicas && n != events.AllWorkers:
		return fmt.Errorf(`replicas is %d, and must be from 1 to %d, or "all"`, n, events.MaxReplicas)
	case spec.Exclusive:
		return errors.New("an exclusive server runs once, so it cannot have replicas; leave out one of the two keys")
	case spec.Sharing != "":
		return fmt.Errorf("replicas cannot be used with sharing %q: each private instance is a connection of its own; leave out one of the two keys", spec.Sharing)
	case spec.Start == events.OnUse:
		return errors.New("replicas cannot be used with start: on-use, since replicas always run; leave out one of the two keys")
	}
	return nil
}
