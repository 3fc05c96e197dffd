//go:build chaos && unix

package chaos_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
)

// settlePatience is shorter than the time to the next poll of a server, so that
// polling cannot make up for a lost notification.
const settlePatience = 45 * time.Second

// await returns look's violations once it has none, or has had some for too long.
func await(look func() []violation) []violation {
	for deadline := time.Now().Add(settlePatience); ; time.Sleep(250 * time.Millisecond) {
		if found := look(); len(found) == 0 || time.Now().After(deadline) {
			return found
		}
	}
}

// settle waits until the store, the MCP servers and every watcher agree, and
// returns how they still differ if they never do.
func (f *fleet) settle() []violation {
	for _, p := range f.leaving {
		if code := p.Wait(); code != 0 {
			f.t.Errorf("a worker ended with status %d after SIGTERM:\n%s", code, p.Log())
		}
	}
	f.leaving = nil
	for _, w := range f.workers {
		w.process.AwaitReady()
	}
	return await(f.differences)
}

func (f *fleet) differences() []violation {
	var found violations
	views := make([]map[string]*client.Server, len(f.watchers))
	for i, w := range f.watchers {
		views[i] = w.servers()
	}
	for i, u := range slices.Concat(f.passing[:], f.standing) {
		name := fmt.Sprint("p", i)
		if u != nil {
			name = u.spec.Name
		}
		r, err := f.readRecord(name)
		switch {
		case err != nil:
			found.add(notSettled, "reading %s: %v", name, err)
		case u == nil && r != nil:
			found.add(removedReturned, "%s was removed, and has the record %s", name, brief(r))
		case u != nil && (r == nil || r.Removed):
			found.add(registrationLost, "%s has no record", name)
		case u != nil:
			f.checkServer(&found, u, r)
		}
		for w, view := range views {
			if problem := compare(view[name], u, r); err == nil && problem != "" {
				found.add(watcherWrong, "watcher %d %s for %s, whose record is %s", w, problem, name, brief(r))
			}
		}
	}
	f.checkNoStrays(&found)
	for _, u := range f.retired {
		if c := u.Counts(); c.Streams != 0 {
			found.add(notOneConnection, "a removed %s still has %d connections", u.spec.Name, c.Streams)
		}
	}
	return found
}

func (f *fleet) checkServer(found *violations, u *upstream, r *events.Record) {
	if r.State != events.Ready || r.Stale() || !slices.ContainsFunc(f.workers, func(w *worker) bool { return w.id() == r.Owner }) {
		found.add(notSettled, "%s is not ready on a live worker: %s", r.Name, brief(r))
	}
	if r.Refresh.Done < u.job || r.Refresh.Pending() {
		found.add(jobLost, "refresh job %d of %s was acknowledged, and its record has %+v", u.job, r.Name, r.Refresh)
	}
	f.checkReplicas(found, u, r)
	// A killed worker cannot end its HTTP session, but its change stream closes.
	// One behind a half-open link does not.
	if c, want := u.Counts(), f.connections(u); c.Streams < want || c.Streams > want && !u.halfOpen || u.spec.Endpoint.Command != "" && c.Sessions != want {
		found.add(notOneConnection, "%s has %d change streams and %d sessions", r.Name, c.Streams, c.Sessions)
	}
}

// compare says how a watcher's server differs from the truth, or returns "".
func compare(seen *client.Server, u *upstream, r *events.Record) string {
	switch {
	case seen == nil && u == nil:
		return ""
	case seen == nil:
		return "has nothing"
	case u == nil || r == nil:
		return "has a server"
	}
	s := seen.Status()
	if _, current := seen.Tool(u.marker()); !current || s.Tools != 3 {
		return fmt.Sprintf("lacks tool %s at revision %d", u.marker(), s.Revision)
	}
	if seen.Record().UID != r.UID || s.Revision != r.Revision || s.Owner != r.Owner || s.State != r.State || s.Stale {
		return fmt.Sprintf("has %+v", s)
	}
	return ""
}

func (f *fleet) readRecord(name string) (*events.Record, error) {
	return f.readKey(events.KeyOf(events.DefaultTenant, name))
}

// readKey asks the stream's leader.
func (f *fleet) readKey(key events.Key) (r *events.Record, err error) {
	request := fmt.Appendf(nil, `{"last_by_subj":"$KV.toolberth_catalog.%s"}`, key)
	msg, err := f.js.Conn().Request("$JS.API.STREAM.MSG.GET."+recordStream, request, 2*time.Second)
	if err != nil {
		return nil, err
	}
	var reply struct {
		Error   *nats.APIError
		Message struct{ Data []byte }
	}
	if err := json.Unmarshal(msg.Data, &reply); err != nil {
		return nil, err
	}
	if reply.Error != nil && !errors.Is(reply.Error, nats.ErrMsgNotFound) {
		return nil, reply.Error
	}
	if len(reply.Message.Data) > 0 {
		err = json.Unmarshal(reply.Message.Data, &r)
	}
	return r, err
}
