// Package spill keeps large results out of a model's context. A result becomes one text, which
// the gateway stores for a while. The client gets a [Summary], and a tool that reads the rest.
package spill

import (
	"fmt"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
)

const metaSpilled = "toolberth/spilled"

// extrasRoom is a summary's room for _meta and unknown members, and again for small blocks that are not text.
func extrasRoom(limit int) int { return limit / 8 }

// usable is what is left of a limit after the message around a result.
func usable(limit int) int { return limit - min(limit/8, 1000) }

// Summary is what a client gets in place of a large result.
type Summary struct {
	// Text is all that the result holds.
	Text string
	// Schema is the tool's output schema, if it has one.
	Schema string
	// Spare is how many bytes of the limit to leave unused.
	Spare int
	// Reader names the tool that reads the text by ID. With no ID, Failure says why it was not kept.
	Reader, ID, Failure string

	result         gjson.Result
	limit, legible int
}

// Summarize returns the summary of a tool's result under a limit, for its caller to fill in.
func Summarize(result gjson.Result, limit int) Summary {
	text, legible := flatten(result, limit)
	return Summary{Text: text, result: result, limit: limit, legible: legible}
}

// JSON returns the summary as a tool's result.
func (s Summary) JSON() string {
	members, meta := s.essentials()
	var blocks []string
	build := func(start string) string {
		content := append([]string{textBlock(start)}, blocks...)
		content = append(content, textBlock(s.note(len(start))))
		return rawjson.Object(append([]rawjson.Member{rawjson.Set("content", rawjson.Array(content)), rawjson.Set("_meta", rawjson.Object(meta...))}, members...)...)
	}
	left := usable(s.limit) - s.Spare - len(build("")) - len(strconv.Itoa(s.limit)) // the note has the start's length
	var room int
	takes := func(size int) bool {
		if size > min(room, left) {
			return false
		}
		room, left = room-size, left-size
		return true
	}
	// Each value that the text leaves out is small, but there may be many.
	room = extrasRoom(s.limit) + leastShare
	for key, v := range s.result.Get("_meta").ForEach {
		if key.Type == gjson.String && key.Str != metaSpilled && takes(len(key.Raw)+len(v.Raw)+len(":,")) {
			meta = append(meta, rawjson.Set(key.Str, v.Raw))
		}
	}
	for key, v := range s.result.ForEach {
		switch key.Str {
		case "content", "structuredContent", "_meta", "isError", "resultType":
		default:
			if takes(len(key.Raw) + len(v.Raw) + len(":,")) {
				members = append(members, rawjson.Set(key.Str, v.Raw))
			}
		}
	}
	room = extrasRoom(s.limit)
	for _, block := range s.result.Get("content").ForEach {
		if kind := block.Get("type").Str; block.IsObject() && kind != "text" && takes(len(block.Raw)+len(",")) {
			blocks = append(blocks, block.Raw)
		}
	}
	start := s.Text[:charStart(s.Text, s.legible+leastShare)] // base64 tells a model nothing
	return build(fit(start, min(left, s.limit/4)))
}

// essentials returns the members, and those of _meta, that a summary has whatever room they take.
func (s Summary) essentials() (members, meta []rawjson.Member) {
	for _, key := range [...]string{"resultType", "isError"} {
		if v := s.result.Get(key); len(v.Raw) <= scalarBytes {
			members = append(members, rawjson.Set(key, v.Raw))
		}
	}
	about := []rawjson.Member{rawjson.Set("bytes", strconv.Itoa(len(s.Text)))}
	note := fmt.Sprintf("[toolberth: cut short from %d bytes; the rest could not be kept]", len(s.Text))
	if s.ID != "" {
		about = append(about, rawjson.Set("id", rawjson.Quote(s.ID)))
		note = fmt.Sprintf("[toolberth: cut short from %d bytes; read or search it all with %s, id %s]", len(s.Text), s.Reader, s.ID)
	}
	structured, room := s.result.Get("structuredContent"), structuredRoom(s.limit)
	if len(structured.Raw) > room {
		structured.Raw = shortenStructured(structured, s.Schema, room, note)
	}
	return append(members, rawjson.Set("structuredContent", structured.Raw)), []rawjson.Member{rawjson.Set(metaSpilled, rawjson.Object(about...))}
}

func (s Summary) note(shown int) string {
	head := fmt.Sprintf("[toolberth: the result has %d bytes in %d lines; the first %d bytes are above. ", len(s.Text), countLines(s.Text), shown)
	if s.ID == "" {
		return head + "The call ran, but the rest could not be kept: " + s.Failure + ". Ask for less.]"
	}
	return head + fmt.Sprintf("For more, call %s with id %s and an offset, a line or a search.]", s.Reader, s.ID)
}
