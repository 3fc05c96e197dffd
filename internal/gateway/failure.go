package gateway

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

const metaError = "toolberth/error"

// failureReply returns the reply for a request that failed. A tool's failure is a
// result, since clients show those to the model and keep errors to themselves. One that
// asked for a task could read no result but a task.
func failureReply(r *request, err error) reply {
	if strings.HasPrefix(r.params.Get("requestState").Str, suspendedState) {
		err = resumed(err)
	}
	if errors.Is(err, events.Unavailable) && tokenEnded(r.view.Caller) {
		err = events.Errorf(events.Denied, "the token was revoked or expired while the call waited")
	}
	e := asFailure(err)
	if e.Code == events.ServerError && e.Server != "" {
		return serverFailure(r, string(e.Server))
	}

	ran, advice := explain(err)
	link := connectLink(r, e)
	if link != "" {
		if asked, ok := elicitConnect(r, e, link); ok {
			return asked
		}
		advice = connectAdvice(link)
	}
	text := strings.TrimSuffix(r.view.Caller.Reason(e.Message), ".") + ". " + advice
	details := []rawjson.Member{rawjson.Set("code", rawjson.Quote(string(e.Code))), rawjson.Set("ran", rawjson.Quote(ran))}
	if link != "" {
		details = append(details, rawjson.Set("connectUrl", rawjson.Quote(link)))
	}
	if e.RetryAfter > 0 {
		details = append(details, rawjson.Set("retryAfterMs", strconv.FormatInt(max(e.RetryAfter.Std().Milliseconds(), 1), 10)))
	}
	meta := rawjson.Object(rawjson.Set(metaError, rawjson.Object(details...)))
	unknown := e.Code == events.UnknownTool || e.Code == events.UnknownServer
	switch {
	case r.method == mcpwire.MethodCallTool && (!unknown || r.searchMode) && !r.asksForTask():
		return r.result(`{"content":[` + textBlock("toolberth: "+text) + `],"isError":true,"_meta":` + meta + `}`)
	case unknown || e.Code == events.BadRequest:
		return errorReply(&jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: text, Data: []byte(meta)})
	}
	return errorReply(&jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: text, Data: []byte(meta)})
}

func tokenEnded(caller *access.Caller) bool {
	select {
	case <-caller.Done():
		return true
	default:
		return false
	}
}

// asFailure returns an error as one with a code. Of any other, the outcome is unknown.
func asFailure(err error) *events.Error {
	if e, ok := errors.AsType[*events.Error](err); ok {
		return e
	}
	return events.Errorf(events.OutcomeUnknown, "%v", err)
}

// serverFailure passes on a server's own error. The modern era forbids two legacy
// codes, so a modern client gets those errors under the nearest code that it has.
func serverFailure(r *request, object string) reply {
	failed := reply{failed: true, parts: [3]string{object}}
	if !r.modern {
		return failed
	}
	recode := func(code int) {
		failed.parts[0] = rawjson.With(gjson.Parse(object), rawjson.Set("code", strconv.Itoa(code)))
	}
	switch code := gjson.Get(object, "code").Int(); {
	case code == mcpwire.CodeLegacyNeedsURL && len(urlQuestions(object)) > 0:
		return needsURLs(r, object)
	case code == mcp.CodeMissingRequiredClientCapabilities:
		failed.status = http.StatusBadRequest
	case code == mcpwire.CodeLegacyNoResource && r.method == mcpwire.MethodReadResource:
		recode(jsonrpc.CodeInvalidParams)
	case code == mcpwire.CodeLegacyNoResource, code == mcpwire.CodeLegacyNeedsURL:
		recode(jsonrpc.CodeInternalError)
	}
	return failed
}

// explain says whether a failed call ran, and what to do next.
func explain(err error) (ran, advice string) {
	const notRun = "The call was not run. "
	switch e := asFailure(err); {
	case e.Ran:
		return "yes", "The call ran, but its result was dropped. Do not repeat it as it is; ask for less."
	case !e.NotRun():
		return "unknown", "The outcome is unknown: the call may have run. Check its effects before repeating it."
	case errors.Is(err, client.ErrWithdrawn):
		return "no", notRun + "Make it again if it is still wanted."
	case e.RetryAfter > 0:
		return "no", notRun + fmt.Sprintf("Try again in %d s.", (e.RetryAfter.Std()+time.Second-1)/time.Second)
	case e.Connect != "":
		return "no", notRun + "Try again once the account is connected, there or by " + connectCommands + "."
	case e.Code == events.Busy:
		return "no", notRun + "Try again in a few seconds."
	case e.Code == events.Unavailable:
		return "no", notRun + "Try again once the server is back; it may need its operator."
	case e.Code == events.UnknownTool || e.Code == events.UnknownServer:
		return "no", notRun + "Look up what is on offer now."
	}
	return "no", notRun + "Repeating it as it is will not help."
}

// ranButFailed is the failure of a call that reached its server and got no use from it.
func ranButFailed(format string, args ...any) *events.Error {
	return events.Errorf(events.OutcomeUnknown, format, args...)
}

func notInteractive(server string) *events.Error {
	return ranButFailed(`server %q asked for input, which it may do only with "interactive": true in its config`, server)
}

// resumed restates the failure of a later round: though that round did not run,
// the call's first did.
func resumed(err error) error {
	if e, ok := errors.AsType[*events.Error](err); ok && e.NotRun() {
		return ranButFailed("the call was begun, but could not go on: %s", e.Message)
	}
	return err
}
