package spill

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
)

// flatten returns all that a tool's result holds as one text, and how much of its start is
// other than raw blocks. A result's one text stays as it is, so its lines have their own numbers.
func flatten(result gjson.Result, limit int) (whole string, legible int) {
	var texts, readable, opaque, rest []string
	var structured gjson.Result
	for key, v := range result.ForEach {
		switch {
		case key.Str == "structuredContent":
			structured = v
		case key.Str == "content" && v.IsArray():
			for i, block := range v.ForEach {
				heading := fmt.Sprintf("content[%d]", i.Int())
				if text, uri := textOf(block); text.Type != gjson.String {
					opaque = append(opaque, section(heading, block.Raw))
				} else if texts = append(texts, text.Str); len(texts) == 1 && uri == "" {
					readable = append(readable, text.Str)
				} else {
					readable = append(readable, section(strings.TrimSpace(heading+" "+uri), text.Str))
				}
			}
		case key.Str != "isError" && key.Str != "resultType" && len(v.Raw) > extrasRoom(limit):
			rest = append(rest, section(key.Str, v.Raw))
		}
	}
	if news := withoutCopies(structured, texts); news != "" {
		readable = append(readable, section("structuredContent", news))
	}
	for _, part := range readable {
		legible += len(part) + len("\n")
	}
	return strings.ToValidUTF8(strings.Join(slices.Concat(readable, opaque, rest), "\n"), "\uFFFD"), legible
}

func section(heading, body string) string { return "--- " + heading + " ---\n" + body }

// textOf returns the text of a block or of its embedded resource, and that resource's URI.
func textOf(block gjson.Result) (text gjson.Result, uri string) {
	if block.Get("type").Str == "resource" {
		return block.Get("resource.text"), block.Get("resource.uri").Str
	}
	return block.Get("text"), ""
}

// withoutCopies returns what structured content has beyond the first of the texts, or "" for
// nothing. Servers send a result twice, for clients that read only one form.
func withoutCopies(structured gjson.Result, texts []string) string {
	if !structured.Exists() || texts == nil {
		return structured.Raw
	}
	isJSON := rawjson.Check(rawjson.Bytes(texts[0])) == nil
	copies := func(v gjson.Result) bool {
		return v.Type == gjson.String && v.Str == texts[0] || isJSON && len(v.Raw) > len(structured.Raw)/2 && rawjson.Equal(v.Raw, texts[0])
	}
	if copies(structured) {
		return ""
	}
	for key, v := range structured.ForEach {
		if structured.IsObject() && copies(v) {
			if others := rawjson.With(structured, rawjson.Remove(key.Str)); !rawjson.Equal(others, "{}") {
				return others
			}
			return ""
		}
	}
	return structured.Raw
}

// fit returns the longest start of a text that takes at most room bytes inside a JSON string.
func fit(text string, room int) string {
	for at, c := range text {
		size := utf8.RuneLen(c)
		switch {
		case c == '"', c == '\\', c == '\n', c == '\r', c == '\t':
			size = len(`\n`)
		case c < ' ', c == '\u2028', c == '\u2029':
			size = len(`\u0000`)
		}
		room -= size
		if room < 0 {
			return text[:at]
		}
	}
	return text
}

// charStart returns the offset of the character that has the byte at an offset.
func charStart(text string, offset int) int {
	offset = min(max(offset, 0), len(text))
	for offset > 0 && offset < len(text) && !utf8.RuneStart(text[offset]) {
		offset--
	}
	return offset
}

// lineAt returns the number of the line that has the byte at an offset.
func lineAt(text string, offset int) int { return strings.Count(text[:offset], "\n") + 1 }

func countLines(text string) int { return lineAt(text, max(len(text)-1, 0)) }

// skipLines returns the offset that follows the next n line ends, or the text's end.
func skipLines(text string, offset, n int) int {
	for range n {
		i := strings.IndexByte(text[offset:], '\n')
		if i < 0 {
			return len(text)
		}
		offset += i + 1
	}
	return offset
}

func textBlock(text string) string { return `{"type":"text","text":` + rawjson.Quote(text) + `}` }
