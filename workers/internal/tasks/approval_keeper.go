package tasks

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/workers/internal/upkeep"
)

const (
	// unattendedLimit is how long a waiting caller may go unheard. It allows for the time
	// that a caller takes to find that the worker it asked is lost.
	unattendedLimit = 12 * time.Second
	// The pauses between posts to a webhook double from the first to the second.
	firstPostPause, longestPostPause = time.Second, time.Minute
	// postsAtOnce bounds one server's, so that a webhook which hangs holds up no other.
	postsAtOnce = 4
)

// heldKeeper does what is due for the calls that were held. The owners of their servers post
// to webhooks. The first worker that knows approvals, which need not be the first that knows
// tasks, ends those that have expired or whose callers have gone.
type heldKeeper struct {
	bucket
	fleet     Fleet
	newClient WebhookClient
	calls     map[string]*heldCall // by task
	posts     sync.WaitGroup
}

// heldCall is what is remembered of a held call from one review to the next.
type heldCall struct {
	// attended is the record's, and heard is when this worker first saw that, so no clocks are compared.
	attended, heard time.Time
	server          events.Key
	nextPost        time.Time
	postPause       time.Duration
	posting         atomic.Bool
}

func newHeldKeeper(b bucket, o Options) *heldKeeper {
	return &heldKeeper{bucket: b, fleet: o.Fleet, newClient: o.WebhookClient}
}

// run reviews the held calls for as long as there are any, and otherwise waits for a task to change.
func (k *heldKeeper) run(ctx context.Context) {
	defer k.posts.Wait()
	for ctx.Err() == nil {
		changed := k.mirror.changed.Next()
		k.review(ctx, time.Now())
		if len(k.calls) == 0 {
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
		select {
		case <-time.After(reviewInterval / 2):
		case <-ctx.Done():
		}
	}
}

func (k *heldKeeper) review(ctx context.Context, now time.Time) {
	held := slices.DeleteFunc(k.mirror.all(), func(r *record) bool { return !r.undecided() && !r.attended() })
	before, posting := k.calls, map[events.Key]int{}
	for _, h := range before {
		if h.posting.Load() {
			posting[h.server]++
		}
	}
	k.calls = make(map[string]*heldCall, len(held))
	var endings errgroup.Group
	endings.SetLimit(choresAtOnce)
	onDuty := len(held) > 0 && k.onDuty()
	for _, r := range held {
		h := cmp.Or(before[r.ID], &heldCall{server: r.Home})
		k.calls[r.ID] = h
		if h.heard.IsZero() || !h.attended.Equal(r.Approval.Attended) || !k.records.Store.Conn.IsConnected() {
			h.attended, h.heard = r.Approval.Attended, now
		}
		if r.Key != r.Home && !r.Replica { // the call would end with its caller's instance
			k.fleet.Renew(r.Key)
		}
		if end := k.ending(r, now.Sub(h.heard), now); end != nil && onDuty {
			endings.TryGo(func() error { return end(ctx) })
		} else if r.undecided() && r.Approval.Unposted && posting[r.Home] < postsAtOnce && k.startPost(ctx, r, h, now) {
			posting[r.Home]++
		}
	}
	if err := endings.Wait(); err != nil {
		k.records.Log.Debug("a held call could not be ended, and will be tried again", "error", err)
	}
}

func (k *heldKeeper) onDuty() bool {
	return upkeep.OnDuty(k.fleet.Live(), k.records.Worker, rpc.ApprovalsFeature)
}

// ending returns what ends a held call, or nil if it goes on waiting.
func (b bucket) ending(r *record, unheard time.Duration, now time.Time) func(context.Context) error {
	expired := r.undecided() && now.After(r.Approval.Expires)
	if !expired && (!r.attended() || unheard <= unattendedLimit) {
		return nil
	}
	return func(ctx context.Context) (err error) {
		ctx, cancel := context.WithTimeout(ctx, lagLimit)
		defer cancel()
		if expired {
			_, err = b.expire(ctx, r)
			return err
		}
		why := events.Errorf(events.Unavailable, "the held call was withdrawn, since its caller was not heard from for %v", unattendedLimit)
		_, err = b.end(ctx, r.ID, events.TaskCancelled, why, func(stored *record) bool {
			return stored.attended() && stored.Version == r.Version && stored.Approval.Attended.Equal(r.Approval.Attended)
		})
		return err
	}
}

// startPost tells the server's webhook of a call, if that is this worker's to do now.
func (k *heldKeeper) startPost(ctx context.Context, r *record, h *heldCall, now time.Time) bool {
	settings, owned := k.fleet.Approvals(r.Key)
	if !owned || settings.Webhook == nil || now.Before(h.nextPost) || h.posting.Swap(true) {
		return false
	}
	h.postPause = min(max(2*h.postPause, firstPostPause), longestPostPause)
	h.nextPost = now.Add(h.postPause)
	k.posts.Go(func() {
		defer h.posting.Store(false)
		if err := postWebhook(ctx, k.newClient, *settings.Webhook, r, now); err != nil {
			k.records.Log.Warn("the webhook was not told of a call that awaits approval, and will be tried again", "server", r.Server, "task", r.ID, "error", err)
			return
		}
		ctx, cancel := context.WithTimeout(ctx, storeTimeout)
		defer cancel()
		if _, err := k.records.update(ctx, r.ID, (*record).posted); err == nil { // or else it is told again
			k.mirror.await(ctx, r.ID, func(r *record) bool { return !r.Approval.Unposted })
		}
	})
	return true
}

func (r *record) posted() bool {
	r.Approval.Unposted = false
	return true
}
