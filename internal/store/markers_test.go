package store

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

func TestWhatPeopleRemoveStaysAwayAfterACrashOfNATS(t *testing.T) {
	t.Parallel()
	server := natstest.Start(t)
	s := provisioned(t, server.Connect())
	for _, c := range []struct {
		bucket func(*Store) Bucket
		stays  map[string]bool
	}{
		{func(s *Store) Bucket { return s.Records.Bucket }, map[string]bool{
			"t.server": true, "token.server": true, string(events.PrivateKey(ReplicaPrefix + "1")): true, string(events.PrivateKey("instance")): false,
		}},
		{func(s *Store) Bucket { return s.State.Bucket }, map[string]bool{"secret.t.s.uid.grant": true, TokenPrefix + "id": false, SessionPrefix + "id": false}},
		{func(s *Store) Bucket { return s.Tasks.Bucket }, map[string]bool{TaskPrefix + "id": false}},
	} {
		bucket := c.bucket(s)
		stream, err := s.JetStream.Stream(patient(t), bucket.Stream())
		must(t, err)
		must(t, bucket.Put(patient(t), "other.key", []byte("1"))) // or the file would go
		for key, stays := range c.stays {
			for _, value := range [][]byte{[]byte("1"), []byte("2"), nil} {
				must(t, bucket.Put(patient(t), key, value))
			}
			marker, err := stream.GetLastMsgForSubject(patient(t), bucket.Subject(key))
			must(t, err)
			if expires := marker.Header.Get(jetstream.MsgTTLHeader) != ""; expires == stays {
				t.Errorf("%s: the marker has the headers %v", key, marker.Header)
			} else if expires {
				must(t, bucket.Purge(patient(t), key)) // as its expiry will
			}
		}
		server.Crash()
		s = provisioned(t, server.Connect())
		for key, stays := range c.stays {
			// If the others stay away too, NATS has been mended, and every marker may expire.
			if entry, err := c.bucket(s).Latest(patient(t), key); err != nil || (entry.Value == nil) != stays {
				t.Errorf("%s: after the crash it is %q, %v", key, entry.Value, err)
			}
		}
	}
}
