package jobs

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/telemetry/metrics"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

const key = events.Key("t.s")

// start returns a store with a ready server, and the consumer of its jobs, which logs to log.
func start(t *testing.T, log *bytes.Buffer) (*store.Store, *Consumer) {
	t.Helper()
	t.Parallel()
	s, err := store.New(natstest.Start(t).Connect(), "")
	must(t, err)
	_, err = s.Provision(t.Context(), "key", 1, nil)
	must(t, err)
	must(t, s.Records.Put(t.Context(), string(key), []byte(`{"v":1,"tenant":"t","name":"s","uid":"u","state":"ready","identity":"i"}`)))
	writer := audit.NewWriter(s, nil)
	t.Cleanup(writer.Close)
	return s, Consumers(Options{
		Store: s, Log: slog.New(slog.NewTextHandler(log, nil)), Audit: writer, Lag: new(metrics.Set).Timer("lag_seconds", "Lag."),
		Mirrored: func(events.Key) store.Stored { return store.Stored{} }, OnStoreError: func(error) {},
	})[0]
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAJobThatIsDeliveredTwiceIsAskedForOnce(t *testing.T) {
	s, c := start(t, new(bytes.Buffer))
	sent := time.Now()
	for _, step := range []struct {
		what string
		seq  uint64
		time time.Time
		want uint64
	}{
		{"the first delivery", 7, sent, 7},
		{"the second", 7, sent, 7},
		{"the next job", 8, sent.Add(time.Second), 8},
		{"a job with its sequence, in a stream made anew", 8, sent.Add(time.Hour), 9},
	} {
		for _, kind := range []events.JobKind{events.Refresh, events.Reconnect} {
			must(t, c.handle(t.Context(), store.Message{Subject: s.Namespace.JobSubject(kind, key), Seq: step.seq, Time: step.time}))
		}
		stored, err := s.Records.Read(t.Context(), key)
		must(t, err)
		if r := stored.Record; r.Refresh.Asked != step.want || r.Reconnect.Asked != step.want {
			t.Errorf("after %s: %+v and %+v, want %d asked", step.what, r.Refresh, r.Reconnect, step.want)
		}
	}
}

func TestAJobThatKeepsFailingIsLoggedAndGivenUp(t *testing.T) {
	var log bytes.Buffer
	s, c := start(t, &log)
	must(t, s.Records.Put(t.Context(), string(key), []byte(`{"v":99,"tenant":"t","name":"s","uid":"u"}`)))
	_, err := s.Jobs.Queue(t.Context(), events.Refresh, key, events.Job{})
	must(t, err)
	must(t, c.Open(t.Context()))
	for try := 1; try <= maxDeliveries; try++ {
		msg, err := c.consumer.Next()
		must(t, err)
		c.deliver(t.Context(), msg)
		if try < maxDeliveries {
			must(t, msg.Nak()) // in place of the wait for its next delivery
		}
	}
	waittest.Until(t, "the job to leave the stream", func() bool {
		left, err := s.Jobs.Last(t.Context(), ">")
		return err == nil && left.Seq == 0
	})
	lines := strings.Split(strings.TrimSpace(log.String()), "\n")
	if len(lines) != 2 {
		t.Fatalf("the log has %d lines, want 2:\n%s", len(lines), &log)
	}
	for i, want := range []string{`level=WARN msg="a job failed`, `level=ERROR msg="giving up`} {
		if !strings.Contains(lines[i], want) || !strings.Contains(lines[i], "job.refresh.t.s") || !strings.Contains(lines[i], "newer toolberth") {
			t.Errorf("line %d is %s", i+1, lines[i])
		}
	}
}
