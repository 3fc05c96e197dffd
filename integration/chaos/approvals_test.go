//go:build chaos && unix

package chaos_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/rpc"
)

const (
	ranUnapproved rule = "a held call ran without approval"
	heldRanTwice  rule = "a held call ran twice"
	twoDecisions  rule = "a held call got two decisions"
)

// heldTool is the one that every server's rule holds. Nothing else in the workload calls it.
const heldTool = "echo"

// heldCall is a call that needed approval, and what admins did about it.
type heldCall struct {
	call
	// early counts its runs before any admin was asked.
	early     int
	decisions []decision
}

type decision struct {
	allow bool
	err   error
}

// ballots are what the admins of one call do, all at once. With none, the caller gives up.
var ballots = [][]bool{{true}, {true}, {true}, {true, true}, {true, false}, {false}, nil}

// startHeldCall makes a call that a rule holds, as a task or not, and returns what has it decided
// through other watchers and waits for its end.
func (f *fleet) startHeldCall(random *rand.Rand, u *upstream) (finish func()) {
	id, via, asTask := fmt.Sprintf("h%x", random.Uint64()), random.IntN(watcherCount), random.IntN(2) == 0
	votes, delay := ballots[random.IntN(len(ballots))], time.Duration(random.IntN(1500))*time.Millisecond
	return func() {
		ctx, giveUp := context.WithTimeout(f.t.Context(), outcomePatience)
		defer giveUp()
		h := heldCall{call: call{id: id, server: u.spec.Name, runs: func() int { return u.ExecutionsOf(id) }}}
		var deciding sync.WaitGroup
		var once sync.Once
		held := func(approval string) {
			deciding.Go(func() {
				<-time.After(delay) // so that faults fall within the wait
				h.early = h.runs()
				h.decisions = f.decide(ctx, approval, via, votes)
				if !anyStood(h.decisions) {
					giveUp()
				}
			})
		}
		c, req := f.watchers[via].client, client.ToolCall(heldTool, fmt.Appendf(nil, `{"id":%q}`, id))
		req.TaskIfHeld = asTask
		req.OnNotify = func(_ string, params []byte) {
			once.Do(func() { held(gjson.GetBytes(params, "_meta."+rpc.MetaApproval).Str) })
		}
		result, err := c.Do(ctx, u.spec.Name, req)
		if result.Task != nil {
			held(result.Task.ID)
			var task events.Task
			if task, err = c.Tasks(client.Caller{}).Wait(ctx, result.Task.ID, nil); err != nil {
				err = events.Errorf(events.OutcomeUnknown, "%v", err)
				_, _ = c.Tasks(client.Caller{}).Cancel(f.t.Context(), result.Task.ID) // or it expires
			} else if task.Error != nil {
				err = task.Error
			}
		}
		deciding.Wait()
		h.err, h.ended = err, time.Now()
		f.history.update(func(all *history) { all.held = append(all.held, h) })
	}
}

// decide has an admin for each vote send it, each through a watcher of her own.
func (f *fleet) decide(ctx context.Context, approval string, via int, votes []bool) []decision {
	decisions := make([]decision, len(votes))
	var admins sync.WaitGroup
	for i, allow := range votes {
		admins.Go(func() {
			admin := client.Caller{Assertion: access.AssertOperator(f.key, access.Operator(fmt.Sprint("admin", i), events.DefaultTenant))}
			_, err := f.watchers[(via+1+i)%watcherCount].client.Approvals(admin).Decide(context.WithoutCancel(ctx), approval, allow, "")
			decisions[i] = decision{allow, err}
		})
	}
	admins.Wait()
	return decisions
}

func anyStood(decisions []decision) bool {
	for _, d := range decisions {
		if d.err == nil {
			return true
		}
	}
	return false
}

func (h *history) checkHeld() (found violations) {
	for _, c := range h.held {
		stood, denied, allowSent := 0, false, false
		for _, d := range c.decisions {
			allowSent = allowSent || d.allow
			if d.err == nil {
				stood, denied = stood+1, denied || !d.allow
			}
		}
		switch runs := c.runs(); {
		case c.early > 0, runs > 0 && (denied || !allowSent):
			found.add(ranUnapproved, "call %s of %s ran %d times, %d before any of %v", c.id, c.server, runs, c.early, c.decisions)
		case runs > 1:
			found.add(heldRanTwice, "call %s of %s ran %d times, and has %v", c.id, c.server, runs, c.err)
		case stood > 1:
			found.add(twoDecisions, "call %s of %s has %v", c.id, c.server, c.decisions)
		case runs == 0 && c.err == nil, runs == 1 && c.notRun():
			found.add(wrongOutcome, "held call %s of %s ran %d times, and has %v", c.id, c.server, runs, c.err)
		}
	}
	return found
}

// heldTally counts the held calls by whether they ran.
type heldTally struct{ ran, notRun int }

func (n *heldTally) add(c heldCall) {
	if c.runs() > 0 {
		n.ran++
	} else {
		n.notRun++
	}
}

func (n heldTally) String() string {
	return fmt.Sprintf("%d held calls (%d allowed and run, %d not run)", n.ran+n.notRun, n.ran, n.notRun)
}
