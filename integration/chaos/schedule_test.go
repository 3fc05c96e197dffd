//go:build chaos && unix

package chaos_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"
)

type faultKind string

const (
	killWorker      faultKind = "kill -9 of a worker"
	pauseWorker     faultKind = "SIGSTOP and SIGCONT of a worker"
	stopWorker      faultKind = "SIGTERM of a worker"
	cutWorker       faultKind = "cut link of a worker"
	freezeWorker    faultKind = "frozen link of a worker"
	cutWatcher      faultKind = "cut link of a watcher"
	killNode        faultKind = "kill -9 of a NATS node"
	restartUpstream faultKind = "restart of an MCP server"

	fullDisk         faultKind = "a full disk of the store"
	noDescriptors    faultKind = "no descriptors for the store"
	crowd            faultKind = "a crowd of silent connections"
	halfOpenWorker   faultKind = "half-open link of a worker"
	halfOpenWatcher  faultKind = "half-open link of a watcher"
	halfOpenUpstream faultKind = "half-open sockets to an MCP server"
)

// deck has each kind as often as it should come. Dealing from it, and not
// drawing, puts every kind into even a short schedule.
var deck = []faultKind{
	killWorker, killWorker, killWorker, pauseWorker, pauseWorker, cutWorker, cutWorker,
	freezeWorker, stopWorker, cutWatcher, killNode, restartUpstream,
}

// fault is one entry of a schedule.
type fault struct {
	kind      faultKind
	target    int
	at, lasts time.Duration
}

// targets returns what a kind of fault strikes, and how many of those there are.
func (k faultKind) targets() (string, int) {
	switch k {
	case cutWatcher, halfOpenWatcher:
		return "watcher", watcherCount
	case fullDisk, noDescriptors, crowd:
		return "store", 1
	case halfOpenUpstream:
		return "server", linkedCount
	case killNode:
		return "node", nodeCount
	case restartUpstream:
		return "server", standingCount
	}
	return "worker", workerCount
}

// plan returns n faults. They overlap, but no target has two at once, and only
// one NATS node is down at a time, since without a quorum nothing happens at all.
// They last from well under the 3 s after which a worker is given up to well over.
func plan(random *rand.Rand, deck []faultKind, n int) []fault {
	between := func(low, high time.Duration) time.Duration {
		return low + time.Duration(random.Int64N(int64(high-low)))
	}
	var schedule []fault
	var hand []faultKind
	var at time.Duration
	busyUntil := map[string]time.Duration{}
	for range n {
		if len(hand) == 0 {
			hand = slices.Clone(deck)
			random.Shuffle(len(hand), func(i, j int) { hand[i], hand[j] = hand[j], hand[i] })
		}
		f := fault{kind: hand[0], lasts: between(500*time.Millisecond, 7*time.Second)}
		hand, at = hand[1:], at+between(200*time.Millisecond, 2500*time.Millisecond)
		class, count := f.kind.targets()
		slot := func(target int) string {
			if f.kind == killNode {
				return class
			}
			return fmt.Sprint(class, target)
		}
		f.target = slices.MinFunc(random.Perm(count), func(a, b int) int {
			return cmp.Compare(max(at, busyUntil[slot(a)]), max(at, busyUntil[slot(b)]))
		})
		at = max(at, busyUntil[slot(f.target)])
		f.at, busyUntil[slot(f.target)] = at, at+f.lasts+time.Second
		schedule = append(schedule, f)
	}
	return schedule
}

// play applies a schedule in real time, and returns when every fault has ended.
func (f *fleet) play(schedule []fault, inject func(fault) (heal func())) {
	type step struct {
		at    time.Duration
		fault int
	}
	var steps []step
	for i, fault := range schedule {
		steps = append(steps, step{fault.at, i}, step{fault.at + fault.lasts, i})
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	began, heal := time.Now(), make([]func(), len(schedule))
	for _, s := range steps {
		time.Sleep(time.Until(began.Add(s.at)))
		fault := schedule[s.fault]
		if heal[s.fault] == nil {
			heal[s.fault] = inject(fault)
			f.note("%s %d begins", fault.kind, fault.target)
		} else {
			healing := time.Now()
			heal[s.fault]()
			if class, _ := fault.kind.targets(); class == "store" {
				began = began.Add(time.Since(healing)) // waiting for the store shortens no later fault
			}
			f.note("%s %d ends", fault.kind, fault.target)
		}
	}
}

func (f *fleet) inject(fault fault) (heal func()) {
	switch fault.kind {
	case cutWatcher:
		link := f.watchers[fault.target].link
		link.Cut()
		return link.Restore
	case killNode:
		node := f.nats.Nodes[fault.target]
		node.Kill()
		return node.Start
	case restartUpstream:
		server := f.standing[fault.target]
		server.Down()
		return server.Up
	}

	w := f.workers[fault.target]
	if w.process.Exited() {
		f.t.Fatalf("worker %d ended by itself:\n%s", fault.target, w.process.Log())
	}
	// The gap between a commit and its event is a few milliseconds, which faults
	// at random times would hardly ever hit.
	f.awaitCommit(w.id())
	switch fault.kind {
	case killWorker:
		w.process.Kill()
		return func() { f.startWorker(w) }
	case stopWorker:
		w.process.Signal(syscall.SIGTERM)
		return func() {
			f.leaving = append(f.leaving, w.process)
			f.startWorker(w)
		}
	case pauseWorker:
		w.process.Signal(syscall.SIGSTOP)
		resumed := f.history.notePause()
		return func() {
			w.process.Signal(syscall.SIGCONT)
			resumed()
		}
	case cutWorker:
		w.link.Cut()
	default:
		w.link.Freeze()
	}
	return w.link.Restore
}
