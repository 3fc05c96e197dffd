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
	"github.com/toolberth/toolberth/internal/rawjson"
)

const (
	metaError     = "toolberth/error"
	metaStateLost = "toolberth/stateLost"
)

// outcome turns what came of a request to a server into this client's reply. In
// the usual case that is the server's very bytes.
func (r *request) outcome(to target, res client.Result, err error) reply {
	if err != nil {
		return r.failure(err)
	}
	return r.passOn(to, res, shapeOf(res.JSON))
}

func (r *request) passOn(to target, res client.Result, shape shape) reply {
	body := rawjson.View(res.JSON)
	if !body.IsObject() {
		return r.failure(ranButFailed("server %q answered with something other than an object", to.server))
	}
	var changes []member
	asks := shape.needsInput()
	switch {
	case asks && !to.record.Interactive && body.Get("inputRequests").Exists():
		return r.failure(notInteractive(to.server))
	case asks:
	case r.method == methodRead:
		changes = r.readChanges(to, body)
	case r.method == methodPrompt && to.prefix != "" && mentions(shape.Raw, "resource"):
		changes = mapped(body, "messages", func(message gjson.Result) string {
			return within(message, "content", func(block gjson.Result) string { return prefixedBlock(block, to.prefix) })
		})
	case r.method == methodCall:
		changes = r.callChanges(to, body, shape)
	}
	if changes != nil {
		body = gjson.Parse(with(body, changes...))
	}
	if res.StateLost {
		body = gjson.Parse(stateLost(body, to.server, r.method == methodCall && !asks))
	}
	if r.modern && (!mentions(shape.Raw, "resultType") || !shape.Get("resultType").Exists()) {
		return completed(body.Raw)
	}
	return result(body.Raw)
}

// own returns a result of the gateway's own making, in the client's era.
func (r *request) own(json string) reply {
	if r.modern {
		return completed(json)
	}
	return result(json)
}

// completed returns a legacy result as a modern one, without copying it.
func completed(json string) reply {
	rest := strings.TrimLeft(json[1:], " \t\r\n")
	if rest[0] == '}' {
		return result(`{"resultType":"complete"}`)
	}
	return reply{parts: [3]string{`{"resultType":"complete",`, rest}}
}

func (r *request) callChanges(to target, body gjson.Result, shape shape) (changes []member) {
	if to.prefix != "" && mentions(shape.Raw, "resource") {
		changes = mapped(body, "content", func(block gjson.Result) string { return prefixedBlock(block, to.prefix) })
	}
	// Legacy clients refuse a result whose structured content is not an object.
	if !r.modern && mentions(shape.Raw, "resultType") && mentions(shape.Raw, "structuredContent") {
		if structured := shape.Get("structuredContent"); structured.Exists() && !structured.IsObject() {
			changes = append(changes, member{"structuredContent", object(member{"result", body.Get("structuredContent").Raw})})
		}
	}
	return changes
}

func (r *request) readChanges(to target, body gjson.Result) (changes []member) {
	if to.prefix != "" {
		changes = mapped(body, "contents", func(content gjson.Result) string { return prefixedURI(content, to.prefix) })
	}
	if r.modern {
		// What is public at the server was read with the fleet's credential, by a
		// caller whom the gateway let in.
		changes = append(changes, member{"cacheScope", `"private"`})
		if !body.Get("ttlMs").Exists() {
			changes = append(changes, member{"ttlMs", "0"})
		}
	}
	return changes
}

// mapped returns the change to an array that f makes to its elements, if any.
func mapped(object gjson.Result, key string, f func(gjson.Result) string) []member {
	values := object.Get(key)
	if !values.IsArray() {
		return nil
	}
	var elements []string
	changed := false
	values.ForEach(func(_, element gjson.Result) bool {
		after := f(element)
		elements, changed = append(elements, after), changed || len(after) != len(element.Raw)
		return true
	})
	if !changed {
		return nil
	}
	return []member{{key, array(elements)}}
}

// within returns an object with f applied to one of its members.
func within(object gjson.Result, key string, f func(gjson.Result) string) string {
	if value := object.Get(key); object.IsObject() && value.Exists() {
		if after := f(value); after != value.Raw {
			return with(object, member{key, after})
		}
	}
	return object.Raw
}

// prefixedBlock gives a content block's resource the URI that this client can read.
func prefixedBlock(block gjson.Result, prefix string) string {
	switch block.Get("type").Str {
	case "resource_link":
		// A client may fetch a web link by itself.
		if uri := block.Get("uri").Str; !strings.HasPrefix(uri, "https://") && !strings.HasPrefix(uri, "http://") {
			return prefixedURI(block, prefix)
		}
	case "resource":
		return within(block, "resource", func(resource gjson.Result) string { return prefixedURI(resource, prefix) })
	}
	return block.Raw
}

func prefixedURI(object gjson.Result, prefix string) string {
	return within(object, "uri", func(uri gjson.Result) string {
		if uri.Type != gjson.String {
			return uri.Raw
		}
		return `"` + prefix + uri.Raw[1:] // a prefix needs no escapes
	})
}

func textBlock(text string) string { return `{"type":"text","text":` + quote(text) + `}` }

// stateLost notes in a result that the server was restarted. The note comes last,
// since many clients take the first block for the answer.
func stateLost(body gjson.Result, server string, inContent bool) string {
	changes := []member{{"_meta", with(body.Get("_meta"), member{metaStateLost, "true"})}}
	if inContent {
		var blocks []string
		for _, block := range body.Get("content").Array() {
			blocks = append(blocks, block.Raw)
		}
		note := fmt.Sprintf("Note from toolberth: server %q was restarted before this call. Whatever earlier calls left in its memory is gone.", server)
		changes = append(changes, member{"content", array(append(blocks, textBlock(note)))})
	}
	return with(body, changes...)
}

// ranButFailed is the failure of a call that reached its server and got no use from it.
func ranButFailed(format string, args ...any) *events.Error {
	return events.Errorf(events.OutcomeUnknown, format, args...)
}

// failure returns the reply for a request that failed. A tool's failure is a
// result, since clients show those to the model and keep errors to themselves.
func (r *request) failure(err error) reply {
	if strings.HasPrefix(r.params.Get("requestState").Str, parkedState) {
		err = resumed(err)
	}
	e, ok := errors.AsType[*events.Error](err)
	if !ok {
		e = events.Errorf(events.OutcomeUnknown, "%v", err)
	}
	if e.Code == events.ServerError && e.Server != "" {
		return r.serverFailure(string(e.Server))
	}

	ran, advice := explain(e)
	text := strings.TrimSuffix(r.caller.Reason(e.Message), ".") + ". " + advice
	details := []member{{"code", quote(string(e.Code))}, {"ran", quote(ran)}}
	if e.RetryAfter > 0 {
		details = append(details, member{"retryAfterMs", strconv.FormatInt(max(e.RetryAfter.Std().Milliseconds(), 1), 10)})
	}
	unknown := e.Code == events.UnknownTool || e.Code == events.UnknownServer
	switch {
	case r.method == methodCall && (!unknown || r.Search):
		return r.own(object(member{"content", array([]string{textBlock("toolberth: " + text)})}, member{"isError", "true"},
			member{"_meta", object(member{metaError, object(details...)})}))
	case unknown || e.Code == events.BadRequest:
		return rpcErrorWith(jsonrpc.CodeInvalidParams, text, object(member{metaError, object(details...)}))
	}
	return rpcErrorWith(jsonrpc.CodeInternalError, text, object(member{metaError, object(details...)}))
}

// serverFailure passes on a server's own error. The modern era forbids two legacy
// codes, so a modern client gets those errors under the nearest code that it has.
func (r *request) serverFailure(object string) reply {
	failed := reply{failed: true, parts: [3]string{object}}
	if !r.modern {
		return failed
	}
	recode := func(code int) { failed.parts[0] = with(gjson.Parse(object), member{"code", strconv.Itoa(code)}) }
	switch code := gjson.Get(object, "code").Int(); {
	case code == mcp.CodeMissingRequiredClientCapabilities:
		failed.status = http.StatusBadRequest
	case code == codeLegacyNoResource && r.method == methodRead:
		recode(jsonrpc.CodeInvalidParams)
	case code == codeLegacyNoResource, code == codeLegacyNeedsURL:
		recode(jsonrpc.CodeInternalError)
	}
	return failed
}

// explain says whether a failed call ran, and what to do next.
func explain(e *events.Error) (ran, advice string) {
	const notRun = "The call was not run. "
	switch {
	case e.Ran:
		return "yes", "The call ran, but its result was dropped. Do not repeat it as it is; ask for less."
	case !e.NotRun():
		return "unknown", "The outcome is unknown: the call may have run. Check its effects before repeating it."
	case e.RetryAfter > 0:
		return "no", notRun + fmt.Sprintf("Try again in %d s.", (e.RetryAfter.Std()+time.Second-1)/time.Second)
	case e.Code == events.Busy:
		return "no", notRun + "Try again in a few seconds."
	case e.Code == events.Unavailable:
		return "no", notRun + "Try again once the server is back; it may need its operator."
	case e.Code == events.UnknownTool || e.Code == events.UnknownServer:
		return "no", notRun + "Look up what is on offer now."
	}
	return "no", notRun + "Repeating it as it is will not help."
}
