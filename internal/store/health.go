package store

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/events"
)

// JetStream does not answer a write that it cannot store, so a writer cannot tell a
// full disk from a slow one. A process that knows better tells whoever asks.

// failureAddress stands where a call's subject has a worker's ID, so that every NATS
// user who may call may also ask.
const failureAddress = "_store"

// askTimeout is waited out only where a wildcard subscriber hides that nobody answers.
const askTimeout = 250 * time.Millisecond

// WriteFailure says why the store takes no writes.
type WriteFailure struct {
	Format int    `json:"v"`
	Cause  string `json:"cause"`
}

func (f *WriteFailure) Error() string { return "the store cannot write: " + f.Cause }

// AnnounceFailure answers [Store.AskFailure] with a cause, until the subscription is ended.
func (s *Store) AnnounceFailure(cause string) (*nats.Subscription, error) {
	answer, err := json.Marshal(WriteFailure{Format: failureFormat, Cause: cause})
	if err != nil {
		return nil, err
	}
	return s.Conn.Subscribe(s.Subject("call.*."+failureAddress), func(msg *nats.Msg) {
		// Any other reply subject could be a key of a bucket.
		if strings.HasPrefix(msg.Reply, "_INBOX") {
			_ = msg.Respond(answer) // the asker goes on without it
		}
	})
}

// AskFailure returns the failure that some process of the fleet has announced, or nil.
func (s *Store) AskFailure(ctx context.Context, tenant string) *WriteFailure {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	msg, err := s.link.request(ctx, s.Subject("call."+events.Token(tenant)+"."+failureAddress), nil)
	var failure WriteFailure
	if err != nil || json.Unmarshal(msg.Data, &failure) != nil || failure.Cause == "" {
		return nil
	}
	return &failure
}

// FindFailure asks a single NATS server whether a stream has stopped taking writes.
// It returns nil for a cluster, where such a stream moves to another node.
//
// The one request that gets a stream's write error as its answer is a purge, so it
// purges a subject that no stream can have.
func (s *Store) FindFailure(ctx context.Context) *WriteFailure {
	if s.Conn.ConnectedClusterName() != "" {
		return nil
	}
	const streamFailed = 10051
	nothing := jetstream.StreamPurgeRequest{Subject: s.Subject("nothing")}
	for _, stream := range s.streams() {
		if stream.Name == s.Jobs.Name && !s.noJobs(ctx) {
			continue // any purge would put off the jobs that await redelivery
		}
		err := s.link.api(ctx, "STREAM.PURGE."+stream.Name, nothing, nil)
		refusal, answered := errors.AsType[*jetstream.APIError](err)
		switch {
		case err == nil:
		case !answered:
			return nil
		case refusal.ErrorCode == streamFailed && !strings.HasSuffix(refusal.Description, "closed"):
			// What comes before the system's words is a path on the server.
			words := strings.Split(refusal.Description, ": ")
			return &WriteFailure{Format: failureFormat, Cause: words[len(words)-1]}
		}
	}
	return nil
}

func (s *Store) noJobs(ctx context.Context) bool {
	var info jetstream.StreamInfo
	return s.link.api(ctx, "STREAM.INFO."+s.Jobs.Name, nil, &info) == nil && info.State.Msgs == 0
}
