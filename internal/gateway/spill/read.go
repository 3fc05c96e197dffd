package spill

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
)

// ReaderName is the usual name of the tool that reads stored results.
const ReaderName = "read_result"

// Reader returns that tool's definition.
func Reader(name string) string {
	return `{"name":` + rawjson.Quote(name) + `,"description":"Read or search a large tool result that was cut short. Give its id, and a search, a line or an offset.",` +
		`"inputSchema":{"type":"object","properties":{"id":{"type":"string","description":"The id in the note of the result that was cut."},` +
		`"search":{"type":"string","description":"Plain text to find, in any case. Gives the matching lines, from line or offset on."},` +
		`"line":{"type":"integer","minimum":1,"description":"The line to start at."},` +
		`"lines":{"type":"integer","minimum":1,"description":"The most lines, or matches, to give."},` +
		`"offset":{"type":"integer","minimum":0,"description":"The byte to start at."},` +
		`"length":{"type":"integer","minimum":1,"description":"The most bytes to read."}},` +
		`"required":["id"]},"annotations":{"readOnlyHint":true,"openWorldHint":false}}`
}

const (
	maxSearchBytes = 1000
	defaultMatches = 20
	// excerptBytes is how much of its line a match is shown with, on each side.
	excerptBytes = 160
	// footerBytes is enough for an answer's last block, and the JSON around both.
	footerBytes = 300
)

// Query is the arguments of the reader. Zero stands for one that was left out.
type Query struct {
	ID, Search                  string
	Line, Lines, Offset, Length int
}

// ParseQuery reads the reader's arguments.
func ParseQuery(arguments gjson.Result) (Query, error) {
	var q Query
	texts := map[string]*string{"id": &q.ID, "search": &q.Search}
	numbers := map[string]*int{"line": &q.Line, "lines": &q.Lines, "offset": &q.Offset, "length": &q.Length}
	for key, v := range arguments.ForEach {
		text, number := texts[key.Str], numbers[key.Str]
		switch {
		case v.Type == gjson.Null:
		case text != nil && v.Type != gjson.JSON:
			*text = v.String()
		case text != nil:
			return q, fmt.Errorf("%q must be a string", key.Str)
		case number != nil:
			n, err := strconv.ParseFloat(v.String(), 64) // models also quote numbers
			if err != nil || n < 0 || n != math.Trunc(n) {
				return q, fmt.Errorf("%q must be a whole number that is not negative", key.Str)
			}
			*number = int(min(n, unbounded))
		default:
			return q, fmt.Errorf("there is no argument %.40q; there are id, search, line, lines, offset and length", key.Str)
		}
	}
	switch {
	case q.ID == "":
		return q, errors.New(`"id" is missing; it is in the note of the result that was cut`)
	case q.Line > 1 && q.Offset > 0:
		return q, errors.New(`give "line" or "offset", not both`)
	case len(q.Search) > maxSearchBytes:
		return q, fmt.Errorf(`"search" is longer than %d bytes`, maxSearchBytes)
	}
	return q, nil
}

// Answer returns the reader's result, within a limit: what was asked for, and then where that was.
func (q Query) Answer(text string, limit int) string {
	from := charStart(text, q.Offset)
	if q.Line > 1 {
		from = skipLines(text, 0, q.Line-1)
	}
	answer, room := q.read, usable(limit)-footerBytes
	if q.Search != "" {
		answer = q.search
	}
	found, footer := answer(text, from, room)
	blocks := []string{textBlock("[toolberth: " + footer + "]")}
	if found != "" {
		blocks = []string{textBlock(found), blocks[0]}
	}
	return `{"content":` + rawjson.Array(blocks) + `}`
}

func (q Query) read(text string, from, room int) (found, footer string) {
	if from == len(text) {
		return "", fmt.Sprintf("that is past the end: the result has %d bytes in %d lines.", len(text), countLines(text))
	}
	to := from + len(fit(text[from:], room))
	if q.Lines > 0 {
		to = skipLines(text[:to], from, q.Lines)
	}
	if q.Length > 0 {
		_, first := utf8.DecodeRuneInString(text[from:])
		to = min(to, charStart(text, from+max(q.Length, first)))
	}
	footer = fmt.Sprintf("bytes %d to %d of %d, in lines %d to %d of %d. ", from, to, len(text), lineAt(text, from), lineAt(text, to-1), countLines(text))
	if to == len(text) {
		return text[from:to], footer + "That is the end."
	}
	return text[from:to], footer + fmt.Sprintf("Go on with offset %d.", to)
}

// search gives a row for each match that is not in the excerpt of the one before.
func (q Query) search(text string, from, room int) (found, footer string) {
	folded, wanted := fold(text), fold(q.Search)
	total := strings.Count(folded[from:], wanted)
	footer = fmt.Sprintf("%d matches from offset %d on, in %d bytes.", total, from, len(text))
	if q.Lines == 0 {
		q.Lines = defaultMatches
	}
	var rows strings.Builder
	for line, counted, shown := 1, 0, 0; ; shown++ {
		i := strings.Index(folded[from:], wanted)
		if i < 0 {
			return rows.String(), footer
		}
		at := from + i
		line, counted = line+strings.Count(text[counted:at], "\n"), at
		excerpt, end := excerptOf(text, at, at+len(wanted), min(excerptBytes, room/16))
		row := fmt.Sprintf("line %d, offset %d: %s\n", line, at, excerpt)
		if shown == q.Lines || shown > 0 && fit(row, room) != row {
			return rows.String(), footer + fmt.Sprintf(" For more, search again with offset %d.", at)
		}
		row = fit(row, room)
		rows.WriteString(row)
		room -= len(rawjson.Quote(row))
		from = max(at+len(wanted), charStart(text, end-len(wanted)+1)) // a match may reach out of the excerpt
	}
}

// excerptOf returns a match with some bytes of its line on each side, and the offset at which those end.
func excerptOf(text string, from, to, margin int) (excerpt string, end int) {
	start, end := charStart(text, from-margin), charStart(text, to+margin)
	before, after := "…", "…"
	if i := strings.LastIndexByte(text[start:from], '\n'); i >= 0 || start == 0 {
		start, before = start+i+1, ""
	}
	if i := strings.IndexByte(text[to:end], '\n'); i >= 0 {
		end, after = to+i, ""
	} else if end == len(text) {
		after = ""
	}
	return before + text[start:end] + after, end
}

// fold returns a text in lower case, with every character at its old offset.
func fold(text string) string {
	return strings.Map(func(c rune) rune {
		if lower := unicode.ToLower(c); utf8.RuneLen(lower) == utf8.RuneLen(c) {
			return lower
		}
		return c
	}, text)
}
