package reconcile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire/loop"
	"github.com/toolberth/toolberth/internal/upstream"
)

// loopAdvice ends the reason of each server that leads back to this fleet.
const loopAdvice = "; toolberth cannot be its own upstream, so remove or disable this entry, or keep it in a file that only your MCP client reads"

func fleetsOf(c *events.Catalog) []string { return loop.Fleets(string(c.Meta), string(c.Capabilities)) }

// checkLoop refuses a listing that came from this fleet, however indirectly.
func (rc *Reconciler) checkLoop(listed *events.Catalog) error {
	r, _ := rc.record.Current()
	fleets := fleetsOf(listed)
	var message string
	switch {
	case fleets == nil && slices.ContainsFunc(listed.Tools, func(tool events.Definition) bool { return wentRound(tool.Name, r.Name) }):
		message = "the server lists this entry's own tools back under ever longer names, so it leads back to this toolberth"
	case fleets == nil:
		return nil
	case fleets[0] == rc.opts.Fleet():
		message = "the server is this toolberth itself"
	case slices.Contains(fleets, rc.opts.Fleet()):
		message = "the server is another toolberth that has this one among its servers"
	default:
		return nil
	}
	return &upstream.Error{Cause: events.CauseLoop, Message: message}
}

// wentRound reports whether a tool's name has been given the server's prefix twice. It is
// the only sign of a loop through a gateway or bridge that tells no fleets.
func wentRound(tool, server string) bool {
	prefix := "__" + server + "__"
	_, rest, found := strings.Cut("__"+tool, prefix)
	return found && strings.Contains("__"+rest, prefix)
}

// isLoop reports whether a dial or listing failed because the server leads back here.
func isLoop(failure *upstream.Error) bool {
	return failure.Cause == events.CauseLoop || loop.Refused(failure.Server)
}

// loopFailure words a loop for the record. A child's own words will not do: the file's
// path is struck from them, and its output comes between them and the advice.
func loopFailure(failure *upstream.Error) *upstream.Error {
	message := failure.Message
	if loop.Refused(failure.Server) {
		message = fmt.Sprintf("an entry of a config file starts toolberth on that same file, or more than %d deep", loop.MaxDepth)
	}
	return &upstream.Error{Cause: events.CauseLoop, Message: message + loopAdvice}
}

// withFleets adds to a change the fleets behind a listing, if the record has others.
// Gateways tell them on to their own clients.
func withFleets(r *events.Record, listed *events.Catalog, also change) change {
	fleets := fleetsOf(listed)
	if slices.Equal(fleets, r.Fleets) {
		return also
	}
	return func(r *events.Record) []events.Event {
		r.Fleets = fleets
		if also == nil {
			return nil
		}
		return also(r)
	}
}
