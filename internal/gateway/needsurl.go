package gateway

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// urlState is the requestState of a request that was sent back for its user to open
// URLs. Nothing waits for it, so any gateway can take the retry.
const urlState = "toolberth.url.v1"

// urlQuestions returns the elicitations in a legacy server's error -32042.
func urlQuestions(failure string) []gjson.Result {
	return slices.DeleteFunc(gjson.Get(failure, "data.elicitations").Array(), func(q gjson.Result) bool { return q.Get("url").Str == "" })
}

// needsURLs restates that error for a modern client: as questions if the client can
// open URLs, and otherwise as words that have them.
func needsURLs(r *request, failure string) reply {
	var asked []rawjson.Member
	text := gjson.Get(failure, "message").Str + "\nAsk the user to open what follows, and then try again."
	for i, q := range urlQuestions(failure) {
		message := q.Get("message").Str
		params := rawjson.With(q, rawjson.Set("mode", `"url"`), rawjson.Set("message", rawjson.Quote(message)))
		asked = append(asked, rawjson.Set("url-"+strconv.Itoa(i+1),
			rawjson.Object(rawjson.Set("method", rawjson.Quote(mcpwire.MethodElicit)), rawjson.Set("params", params))))
		text += "\n" + strings.TrimSpace(q.Get("url").Str+" "+message)
	}
	data := gjson.Get(failure, "data")
	switch {
	case mcpwire.NameKey(r.method) != "" && cannotAnswer(r.capabilities, mcpwire.MethodElicit, `{"mode":"url"}`) == nil:
		return result(rawjson.Object(rawjson.Set("resultType", `"input_required"`), rawjson.Set("requestState", rawjson.Quote(urlState)),
			rawjson.Set("inputRequests", rawjson.Object(asked...))))
	case r.method == mcpwire.MethodCallTool:
		meta := rawjson.Object(rawjson.Set("toolberth/elicitations", data.Get("elicitations").Raw))
		return r.result(`{"content":[` + textBlock(text) + `],"isError":true,"_meta":` + meta + `}`)
	}
	return errorReply(&jsonrpc.Error{
		Code: mcp.CodeMissingRequiredClientCapabilities, Message: text,
		Data: []byte(rawjson.With(data, rawjson.Set("requiredCapabilities", `{"elicitation":{"url":{}}}`))),
	}).withStatus(http.StatusBadRequest)
}

// returnsFromURLs reports whether a request is the retry after such questions.
func returnsFromURLs(r *request) bool {
	return strings.Contains(r.params.Raw, urlState) && r.params.Get("requestState").Str == urlState
}

func declinedURL(r *request) bool {
	for _, answer := range r.params.Get("inputResponses").ForEach {
		if answer.Get("action").Str != "accept" {
			return true
		}
	}
	return false
}
