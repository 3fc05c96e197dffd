package gateway

import (
	"crypto/rand"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// connectState is the requestState of a request that was sent back for its user to connect
// an account. As with urlState, any gateway can take the retry.
const connectState = "toolberth.connect.v1"

// connectCommands are the way for a caller who gets no link, as over stdio.
const connectCommands = "`toolberth login --caller` or `toolberth credential set --caller`"

func returnsFromConnect(r *request) bool {
	return strings.Contains(r.params.Raw, connectState) && r.params.Get("requestState").Str == connectState
}

// connect serves the tool that stands in for those of a server with personal credentials.
func connect(r *request, to catalog.Target) reply {
	if err := r.view.CheckConnected(r.ctx, to.Server); err != nil {
		return failureReply(r, err)
	}
	return r.result(`{"content":[` + textBlock("The account is connected, and the tools of "+to.Server+" are on offer now.") + `]}`)
}

// connectLink returns the address at which the caller connects an account, or "" if that is
// not what the failure asks for, or no browser could get there as this caller.
func connectLink(r *request, e *events.Error) string {
	if e.Connect == "" || r.publicURL == nil {
		return ""
	}
	if origin := r.publicURL(r.arrival); origin != "" {
		return origin + e.Connect
	}
	return ""
}

// elicitConnect asks the client to open the link, in the way of its era, if it can.
func elicitConnect(r *request, e *events.Error, link string) (reply, bool) {
	forServer := r.method == mcpwire.MethodCallTool || r.method == mcpwire.MethodGetPrompt || r.method == mcpwire.MethodReadResource
	// Asking in a later round of a call would lose the earlier ones.
	mayAsk := !r.params.Get("requestState").Exists() || returnsFromConnect(r) && !declinedURL(r)
	if !forServer || !mayAsk || cannotAnswer(r.capabilities, mcpwire.MethodElicit, `{"mode":"url"}`) != nil {
		return reply{}, false
	}
	question := []rawjson.Member{
		rawjson.Set("mode", `"url"`), rawjson.Set("url", rawjson.Quote(link)),
		rawjson.Set("message", rawjson.Quote("Connect your own account, and then try again. The call was not run.")),
	}
	if r.modern {
		asked := rawjson.Object(rawjson.Set("method", rawjson.Quote(mcpwire.MethodElicit)), rawjson.Set("params", rawjson.Object(question...)))
		return result(rawjson.Object(rawjson.Set("resultType", `"input_required"`), rawjson.Set("requestState", rawjson.Quote(connectState)),
			rawjson.Set("inputRequests", rawjson.Object(rawjson.Set("connect", asked))))), true
	}
	question = append(question, rawjson.Set("elicitationId", rawjson.Quote(rand.Text())))
	return errorReply(&jsonrpc.Error{
		Code: mcpwire.CodeLegacyNeedsURL, Message: strings.TrimSuffix(access.WithoutOutput(e.Message), ".") + ". " + connectAdvice(link),
		Data: []byte(rawjson.Object(rawjson.Set("elicitations", rawjson.Array([]string{rawjson.Object(question...)})))),
	}), true
}

func connectAdvice(link string) string {
	return "The call was not run. Ask the user to open this link, which only they can use, and then try again: " + link
}
