package gateway

import (
	"crypto/sha256"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// predates reports whether the client is known to speak an earlier version.
func (r *request) predates(version string) bool { return r.version != "" && r.version < version }

// forOldClient returns a result whose content is all of types that the client's version
// has. Such a client refuses the whole result for one that it does not know.
func forOldClient(r *request, body gjson.Result) string {
	known := func(block gjson.Result) string { return knownBlock(r, block) }
	var changes []rawjson.Member
	switch r.method {
	case mcpwire.MethodCallTool:
		changes = mapArray(body, "content", known)
		if structured := body.Get("structuredContent"); structured.IsObject() && !body.Get("content.0").Exists() {
			changes = []rawjson.Member{rawjson.Set("content", "["+textBlock(structured.Raw)+"]")}
		}
	case mcpwire.MethodGetPrompt:
		changes = mapArray(body, "messages", func(message gjson.Result) string { return mapMember(message, "content", known) })
	}
	if changes == nil {
		return body.Raw
	}
	return rawjson.With(body, changes...)
}

// knownBlock turns a link into a text that holds its JSON, and audio into an embedded resource.
func knownBlock(r *request, block gjson.Result) string {
	switch kind := block.Get("type").Str; {
	case kind == "resource_link":
		return rawjson.With(gjson.Parse(textBlock(block.Raw)), rawjson.Set("annotations", block.Get("annotations").Raw))
	case kind == "audio" && r.predates(mcpwire.FirstWithAudio):
		data := block.Get("data").Raw
		uri := fmt.Sprintf("urn:toolberth:audio:%.8x", sha256.Sum256(rawjson.Bytes(data))) // a resource must have one
		resource := rawjson.Object(rawjson.Set("uri", rawjson.Quote(uri)), rawjson.Set("mimeType", block.Get("mimeType").Raw), rawjson.Set("blob", data))
		return rawjson.With(block, rawjson.Set("type", `"resource"`), rawjson.Set("resource", resource), rawjson.Remove("data"), rawjson.Remove("mimeType"))
	}
	return block.Raw
}
