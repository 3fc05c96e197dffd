package gateway

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

const metaStateLost = "toolberth/stateLost"

// serverResult is what a server answered.
type serverResult struct {
	body gjson.Result
	// outline is the body without its long strings, so that a large one is read just
	// once to learn that it can be passed on as it is.
	outline   string
	stateLost bool
	// task stands in for the rest if the call has become one.
	task *events.Task
}

func newServerResult(res client.Result) serverResult {
	return serverResult{body: rawjson.View(res.JSON), outline: rawjson.Text(rawjson.Outline(res.JSON)), stateLost: res.StateLost, task: res.Task}
}

// needsInput reports whether the result is a modern server's request for input.
func (res serverResult) needsInput() bool {
	return res.mentions("input_required") && gjson.Get(res.outline, "resultType").Str == "input_required"
}

// mentions reports whether the result may have a word of ASCII letters, however it is
// escaped. It is far quicker than parsing.
func (res serverResult) mentions(word string) bool {
	if strings.Contains(res.outline, word) {
		return true
	}
	for text := res.outline; ; {
		_, rest, ok := strings.Cut(text, `\u00`)
		if !ok || rest == "" {
			return false
		}
		if '4' <= rest[0] && rest[0] <= '7' {
			return true
		}
		text = rest
	}
}

// replyWith turns what came of a request to a server into this client's reply. In
// the usual case that is the server's very bytes.
func replyWith(r *request, to catalog.Target, res serverResult, err error) reply {
	if err != nil {
		return failureReply(r, err)
	}
	if res.task != nil {
		return taskCreated(r, *res.task)
	}
	body := res.body
	if !body.IsObject() {
		return failureReply(r, ranButFailed("server %q answered with something other than an object", to.Server))
	}
	var changes []rawjson.Member
	asks := res.needsInput()
	switch {
	case asks && !to.Interactive && body.Get("inputRequests").Exists():
		return failureReply(r, notInteractive(to.Server))
	case asks:
	case r.method == mcpwire.MethodCallTool:
		changes = callChanges(res, to, r.modern)
	case r.method == mcpwire.MethodGetPrompt:
		changes = promptChanges(res, to)
	case r.method == mcpwire.MethodReadResource:
		changes = readChanges(r, res, to)
	}
	if changes != nil {
		body = gjson.Parse(rawjson.With(body, changes...))
	}
	if r.predates(mcpwire.FirstWithLinks) {
		body = gjson.Parse(forOldClient(r, body))
	}
	if r.method == mcpwire.MethodCallTool && !asks {
		body = spilled(r, to, body, res.stateLost)
	}
	if res.stateLost {
		body = gjson.Parse(withStateLost(body, to.Server, r.method == mcpwire.MethodCallTool && !asks))
	}
	if r.modern && (!res.mentions("resultType") || !gjson.Get(res.outline, "resultType").Exists()) {
		return modernResult(body.Raw)
	}
	return result(body.Raw)
}

func callChanges(res serverResult, to catalog.Target, modern bool) (changes []rawjson.Member) {
	if to.URIPrefix != "" && res.mentions("resource") {
		changes = mapArray(res.body, "content", func(block gjson.Result) string { return prefixedBlock(block, to) })
	}
	if to.URIPrefix != "" && (res.mentions("resourceUri") || res.mentions("outputTemplate")) {
		changes = append(changes, catalog.MergePages(res.body.Get("_meta"), to.URIPrefix)...)
	}
	// Legacy clients refuse a result whose structured content is not an object.
	if !modern && res.mentions("resultType") && res.mentions("structuredContent") {
		if structured := gjson.Get(res.outline, "structuredContent"); structured.Exists() && !structured.IsObject() {
			wrapped := rawjson.Object(rawjson.Set("result", res.body.Get("structuredContent").Raw))
			changes = append(changes, rawjson.Set("structuredContent", wrapped))
		}
	}
	return changes
}

func promptChanges(res serverResult, to catalog.Target) []rawjson.Member {
	if to.URIPrefix == "" || !res.mentions("resource") {
		return nil
	}
	return mapArray(res.body, "messages", func(message gjson.Result) string {
		return mapMember(message, "content", func(block gjson.Result) string { return prefixedBlock(block, to) })
	})
}

func readChanges(r *request, res serverResult, to catalog.Target) (changes []rawjson.Member) {
	names, isPage := r.view.Apps().Names(to)
	if to.URIPrefix != "" || isPage {
		changes = mapArray(res.body, "contents", func(content gjson.Result) string {
			if isPage {
				content = gjson.Parse(withAppScript(content, names))
			}
			return prefixedURI(content, to)
		})
	}
	if r.modern {
		// What is public at the server was read with the fleet's credential, by a
		// caller whom the gateway let in.
		changes = append(changes, rawjson.Set("cacheScope", `"private"`))
		if !res.body.Get("ttlMs").Exists() {
			changes = append(changes, rawjson.Set("ttlMs", "0"))
		}
	}
	return changes
}

// withStateLost notes in a result that the server was restarted. The note comes last,
// since many clients take the first block for the answer.
func withStateLost(body gjson.Result, server string, inContent bool) string {
	changes := []rawjson.Member{rawjson.Set("_meta", rawjson.With(body.Get("_meta"), rawjson.Set(metaStateLost, "true")))}
	if inContent {
		var blocks []string
		for _, block := range body.Get("content").Array() {
			blocks = append(blocks, block.Raw)
		}
		note := fmt.Sprintf("Note from toolberth: server %q was restarted before this call. Whatever earlier calls left in its memory is gone.", server)
		changes = append(changes, rawjson.Set("content", rawjson.Array(append(blocks, textBlock(note)))))
	}
	return rawjson.With(body, changes...)
}
