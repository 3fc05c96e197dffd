package keyring

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

const (
	answerFormat = 1
	rollInterval = 100 * time.Millisecond
	// silence is how long a holder that has answered may fail to before it counts as gone.
	silence = 3 * time.Second
	// patience is how long the holders get to follow one step.
	patience = 15 * time.Second
)

// answer is a holder's reply to a roll call.
type answer struct {
	Format  int      `json:"v"`
	ID      string   `json:"id"`
	Process string   `json:"process"`
	Workers []string `json:"workers,omitempty"`
	// Ring is the one that it has adopted, and Whole says that it has all the keys for that.
	Ring  seal.Ring `json:"ring"`
	Whole bool      `json:"whole"`

	heard time.Time
}

// reply answers only to an inbox, so that no request can have it write elsewhere.
func reply(msg *nats.Msg, data []byte) {
	if rpc.InInbox(msg.Reply) {
		_ = msg.Respond(data) // or it is asked again
	}
}

func (h *Holder) answerRoll(msg *nats.Msg) {
	host, _ := os.Hostname() // only for messages
	h.mu.Lock()
	a := answer{Format: answerFormat, ID: h.id, Process: fmt.Sprintf("process %d on %s", os.Getpid(), host), Workers: h.workers, Ring: h.ring}
	h.mu.Unlock()
	a.Whole = h.Key.Holds(a.Ring.Newest())
	data, _ := json.Marshal(a) // plain data always encodes
	reply(msg, data)
	if !a.Whole && h.syncing.TryLock() { // it looks again, unless it is doing so
		h.syncing.Unlock()
		_, _ = h.read(h.ctx) // or at the next call
	}
}

// roll has the last answer of each holder that has given one.
type roll struct {
	store   *store.Store
	answers map[string]answer
}

// await returns once every holder has had the store's ring, and the keys for it, for the time
// settle. That is for what they had begun under the ring before, and for any who are slow to answer.
func (r *roll) await(ctx context.Context, settle time.Duration) error {
	replies, nc := make(chan *nats.Msg, 4096), r.store.Conn
	sub, err := nc.ChanSubscribe(nc.NewInbox(), replies)
	if err != nil {
		return err
	}
	defer sub.Unsubscribe() //nolint:errcheck // the connection may have closed
	ticker := time.NewTicker(min(rollInterval, settle/2))
	defer ticker.Stop()
	began := time.Now()
	for id, a := range r.answers {
		a.heard = began
		r.answers[id] = a
	}
	for lastBehind := began; ; {
		if err := nc.PublishRequest(r.store.Subject(rollSubject), sub.Subject, nil); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
		for range len(replies) {
			a := answer{heard: time.Now()}
			if json.Unmarshal((<-replies).Data, &a) == nil && a.ID != "" {
				r.answers[a.ID] = a
			}
		}
		behind, err := r.behind(ctx)
		switch {
		case err != nil:
			return err
		case len(behind) == 0 && time.Since(lastBehind) >= settle:
			return nil
		case len(behind) > 0 && time.Since(began) > patience:
			return fmt.Errorf("these have not taken up the new key: %s; give it to them, or stop them", strings.Join(behind, ", "))
		case len(behind) > 0:
			lastBehind = time.Now()
		}
	}
}

// behind names the holders that lack the store's ring, and the live workers that have not answered.
func (r *roll) behind(ctx context.Context) (names []string, err error) {
	var fleet store.Fleet
	if err := store.Retry(ctx, func() (err error) {
		fleet, err = r.store.State.ReadFleet(ctx)
		return err
	}); err != nil {
		return nil, err
	}
	workers, err := liveWorkers(ctx, r.store)
	for _, a := range r.answers {
		current := a.Whole && a.Ring == fleet.Ring
		if current {
			for _, id := range a.Workers {
				delete(workers, id)
			}
		} else if time.Since(a.heard) < silence {
			names = append(names, a.Process)
		}
	}
	for id := range workers {
		names = append(names, "worker "+id)
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

func liveWorkers(ctx context.Context, s *store.Store) (map[string]events.Worker, error) {
	workers := map[string]events.Worker{}
	err := store.Retry(ctx, func() error {
		return s.Beats.Read(ctx, func(w events.Worker) { workers[w.ID] = w })
	})
	maps.DeleteFunc(workers, func(_ string, w events.Worker) bool { return w.Gone })
	return workers, err
}

// Replace gives the store a ring with more former keys, and returns once the processes have it.
func Replace(ctx context.Context, s *store.Store, old, next seal.Ring) error {
	if err := checkWorkers(ctx, s); err != nil {
		return err
	}
	if err := s.State.ChangeRing(ctx, func(now seal.Ring) (seal.Ring, error) {
		if now != old && now != next {
			return now, fmt.Errorf("the fleet key was rotated to %s meanwhile", now.Newest())
		}
		return next, nil
	}); err != nil {
		return err
	}
	return (&roll{s, map[string]answer{}}).await(ctx, defaultSettle)
}
