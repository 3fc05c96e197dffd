package workers_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
	"github.com/toolberth/toolberth/workers"
)

// limitedNATS starts a server whose account has the limits that change sets.
func limitedNATS(t *testing.T, change func(*server.JetStreamAccountLimits), options ...natstest.Option) *natstest.Server {
	t.Helper()
	s := natstest.Start(t, options...)
	limits := server.JetStreamAccountLimits{MaxMemory: -1, MaxStore: -1, MaxStreams: -1, MaxConsumers: -1, MaxAckPending: -1}
	change(&limits)
	if err := s.NATS().GlobalAccount().UpdateJetStreamLimits(map[string]server.JetStreamAccountLimits{"": limits}); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestAFleetWorksWithinAnAccountsLimits(t *testing.T) {
	t.Parallel()
	f := fleettest.StartOn(t, limitedNATS(t,
		func(l *server.JetStreamAccountLimits) { l.MaxConsumers, l.MaxAckPending = 100, 50 },
		func(o *server.Options) { o.JetStreamLimits.MaxRequestBatch = 10 },
	))
	_, spec := scripted(t, events.HTTP, "echo")
	f.Add(spec)
	wantTools(t, mustRefresh(t, f.Client, "s"), "echo")
}

func TestMaxStoreFitsAnAccountThatDemandsByteLimits(t *testing.T) {
	t.Parallel()
	const size = 64 << 20
	nats := limitedNATS(t, func(l *server.JetStreamAccountLimits) { l.MaxBytesRequired, l.MaxStore, l.MaxMemory = true, size, 0 })
	if _, err := workers.Start(fleettest.Context(t), nats.Connect(), workers.Options{Key: seal.Generate()}); err == nil || !strings.Contains(err.Error(), "--max-store") {
		t.Errorf("with no limit: %v", err)
	}
	f := fleettest.StartOn(t, nats, func(o *workers.Options) { o.MaxStore = size })
	_, spec := scripted(t, events.HTTP, "echo")
	f.Add(spec)
	wantTools(t, mustRefresh(t, f.Client, "s"), "echo")
}

func TestLimitsThatLeaveNoRoomAreAnErrorAndNoWait(t *testing.T) {
	t.Parallel()
	for _, change := range []func(*server.JetStreamAccountLimits){
		func(l *server.JetStreamAccountLimits) { l.MaxStreams = 3 },
		func(l *server.JetStreamAccountLimits) { l.MaxBytesRequired = true },
		func(l *server.JetStreamAccountLimits) { l.StoreMaxStreamBytes = 1 << 20 },
	} {
		ctx := fleettest.Context(t)
		_, err := workers.Start(ctx, limitedNATS(t, change).Connect(), workers.Options{Key: seal.Generate()})
		if err == nil || ctx.Err() != nil || !strings.Contains(err.Error(), "limits of the NATS account") {
			t.Fatalf("error = %v", err)
		}
	}
}

func TestAServerWhoseCatalogFindsTheStoreFullSaysWhy(t *testing.T) {
	t.Parallel()
	f := fleettest.StartOn(t, natstest.Start(t), func(o *workers.Options) { o.MaxStore = store.LeastMaxBytes })
	ctx := fleettest.Context(t)
	s, _ := store.New(f.NATS.Connect(), "")
	for n, size := 0, 512<<10; size > 0; n++ {
		if s.Bodies.Put(ctx, "filler."+strconv.Itoa(n), make([]byte, size)) != nil {
			size /= 2
		}
	}
	_, spec := scripted(t, events.HTTP, "echo")
	f.Register(spec)
	failed := f.Await("s", func(s *client.Server) bool { return s.Status().Error != "" }).Status()
	if failed.Cause != events.CauseStore || !strings.Contains(failed.Error, "--max-store") {
		t.Errorf("status = %+v", failed)
	}

	if err := s.Bodies.Purge(ctx, "filler.*"); err != nil {
		t.Fatal(err)
	}
	if _, err := f.Reconnect(ctx, "s"); err != nil {
		t.Fatal(err)
	}
	wantTools(t, f.Await("s", fleettest.Ready), "echo")
}
