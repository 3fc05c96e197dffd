package dashboard

import (
	"errors"
	"net/http"
	"strconv"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/admin"
)

// viewer is a caller at the dashboard.
type viewer struct{ *access.Caller }

func viewerOf(r *http.Request) viewer { return viewer{access.From(r.Context())} }

// looking refuses a viewer who may see nothing, on a route that is about no one server.
func looking(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if refusal := access.Authorize(viewerOf(r).Caller, access.See, access.Target{}); refusal != nil {
			fail(w, refusal)
			return
		}
		next(w, r)
	}
}

// charged counts a request against the token's rate, before it is authorized. Looking
// is not counted, or an open page would use up the calls of an agent with the same token.
func charged(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if refusal := viewerOf(r).Charge(); refusal != nil {
			seconds := int(refusal.RetryAfter.Std().Seconds()) + 1
			w.Header().Set("Retry-After", strconv.Itoa(seconds))
			fail(w, events.Errorf(events.Busy, "your token is over its rate limit: try again in %d s", seconds))
			return
		}
		next(w, r)
	}
}

func (v viewer) authorizeCall(server, tool string) *events.Error {
	return access.Authorize(v.Caller, access.Use, access.Tool(server, tool))
}

func (v viewer) seesServer(name string) bool { return v.May(access.See, access.Server(name)) }
func (v viewer) seesWithheld() bool          { return v.May(access.SeeWithheld, access.Target{}) }
func (v viewer) seesOutput() bool            { return v.May(access.SeeOutput, access.Target{}) }

func (v viewer) knowsTool(server string, filters events.View, tool string) bool {
	return admin.KnowsTool(v.Caller, server, filters, tool)
}

// visibleServer is a hub's entry, cut down to what one viewer may see.
type visibleServer struct {
	*entry
	// server and tools leave out the tools that the viewer's token does not cover.
	server *client.Server
	tools  int
	// reason and lastFailure are the server's errors, as the viewer may read them.
	reason, lastFailure string
	lastError           *events.CallError
	showWithheld        bool
	// viewer is the name of the caller.
	viewer string
}

// filter cuts down the entry of a server that the viewer sees.
func (v viewer) filter(e *entry) visibleServer {
	s := visibleServer{
		entry: e, server: admin.Visible(v.Caller, e.server), tools: e.tools, showWithheld: v.seesWithheld(),
		reason: v.Reason(e.server.Status().Error), lastFailure: v.Reason(e.activity.LastFailure),
		lastError: v.CallError(e.server.Name(), e.activity.LastError), viewer: v.Name,
	}
	if !v.SeesEveryTool() {
		s.tools = countTools(s.server)
	}
	return s
}

func countTools(server *client.Server) (n int) {
	for range server.Tools() {
		n++
	}
	return n
}

// failure returns any error as the viewer may read it.
func (v viewer) failure(err error) error {
	e, ok := errors.AsType[*events.Error](err)
	if !ok {
		return errors.New(v.Reason(err.Error()))
	}
	return v.Failure(e)
}
