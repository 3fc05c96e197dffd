package spill

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
)

const someID = "0123456789abcdef"

var limits = []int{events.MinSpillOver, 4000, 40_000}

// awkward has characters of every length, and of every length once escaped.
var awkward = strings.Repeat("a\"é\\\x01€\u2028😀<\t", 4000)

func summarize(t *testing.T, result, schema string, limit int) gjson.Result {
	t.Helper()
	s := Summarize(gjson.Parse(result), limit)
	s.Schema, s.Reader, s.ID = schema, ReaderName, someID
	got := s.JSON()
	if len(got) > usable(limit) || !json.Valid([]byte(got)) || strings.Contains(got, "\uFFFD") {
		t.Fatalf("under a limit of %d, the summary has %d bytes: %.2000s", limit, len(got), got)
	}
	return gjson.Parse(got)
}

func many(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

func TestASummaryKeepsToTheLimitAndItsTextHasTheRest(t *testing.T) {
	t.Parallel()
	data := strings.Repeat("QUJD", 20_000) + "needle"
	for name, result := range map[string]string{
		"text":      `{"content":[` + textBlock(awkward+"needle") + `],"isError":true}`,
		"blocks":    `{"content":[` + many(3000, `{"type":"text","text":"block %d"}`) + `,` + textBlock("needle") + `]}`,
		"links":     `{"content":[` + many(3000, `{"type":"resource_link","name":"needle","uri":"file:///%d"}`) + `]}`,
		"image":     `{"content":[{"type":"image","mimeType":"image/png","data":"` + data + `"}]}`,
		"audio":     `{"content":[{"type":"audio","mimeType":"audio/wav","data":"` + data + `"}],"isError":false}`,
		"resource":  `{"content":[{"type":"resource","resource":{"uri":"file:///a","text":"` + data + `"}}]}`,
		"blob":      `{"content":[{"type":"resource","resource":{"uri":"file:///a","blob":"` + data + `"}}]}`,
		"meta":      `{"content":[],"_meta":{"a":"` + data + `",` + many(3000, `"k%d":1`) + `},"resultType":"complete"}`,
		"unknown":   `{"content":[],"other":"` + data + `"}`,
		"mixed":     `{"content":[{"type":"image","mimeType":"image/png","data":"` + data + `"},` + textBlock("a caption") + `]}`,
		"structure": `{"content":[` + textBlock("short") + `],"structuredContent":{"a":[{"b":"` + data + `"}]},"isError":true}`,
	} {
		for _, limit := range limits {
			got := summarize(t, result, "", limit)
			if got.Get("[isError,resultType]").Raw != gjson.Get(result, "[isError,resultType]").Raw || !strings.Contains(got.Get("content.@reverse.0.text").Str, someID) {
				t.Errorf("%s: %.2000s", name, got.Raw)
			}
			if start := got.Get("content.0.text").Str; name == "mixed" && (!strings.HasPrefix(start, "a caption") || len(start) > 300) {
				t.Errorf("a result with an image starts with %.400q", start)
			}
			if text, _ := flatten(gjson.Parse(result), limit); !strings.Contains(text, "needle") || !strings.HasPrefix(text, got.Get("content.0.text").Str) {
				t.Errorf("%s: the text is %.200q", name, text)
			}
		}
	}
}

func TestSmallPartsStayAndCopiesAreStoredOnce(t *testing.T) {
	t.Parallel()
	const image = `{"type":"image","mimeType":"image/png","data":"QUJD"}`
	got := summarize(t, `{"content":[`+image+`,`+textBlock(awkward)+`],"structuredContent":{"n":9007199254740993},"_meta":{"a":1}}`, "", 4000)
	if got.Get("content.1").Raw != image || got.Get("structuredContent").Raw != `{"n":9007199254740993}` || got.Get("_meta.a").Raw != "1" {
		t.Error(got.Raw)
	}
	for text, structured := range map[string]string{"a\nb": `{"content":"a\nb"}`, `{ "a": 1 }`: `{"a":1}`, `[1, 2, 3, 4, 5, 6]`: `{"r":[1,2,3,4,5,6]}`} {
		if got, _ := flatten(gjson.Parse(`{"content":[`+textBlock(text)+`],"structuredContent":`+structured+`}`), 1000); got != text {
			t.Errorf("%q is stored as %q", text, got)
		}
	}
}

func TestStructuredContentStillFitsItsSchema(t *testing.T) {
	t.Parallel()
	long, letters := rawjson.Quote(awkward), `"`+strings.Repeat("a", 50_000)+`"`
	closed := func(a, more string) string {
		return `{"type":"object","properties":{"a":` + a + `},"required":["a"],"additionalProperties":false` + more + `}`
	}
	const row = `{"type":"object","properties":{"id":{"type":"integer","format":"int32"},"kind":{"enum":["x","y"]},"name":{"type":"string"}},"required":["id","kind"],"additionalProperties":false}`
	rows := "[" + many(2000, `{"id":%d,"kind":"x","name":"someone"}`) + "]"
	for name, c := range map[string]struct {
		schema, value string
		// offered says that clients get the schema, found that a short value fits it, and noted that this has the note.
		offered, found, noted bool
	}{
		"closed":     {closed(`{"type":"string","minLength":100}`, `,"$schema":"http://json-schema.org/draft-07/schema#"`), long, false, true, true},
		"nullable":   {closed(`{"anyOf":[{"type":"string"},{"type":"null"}]}`, ""), long, true, true, true},
		"references": {closed(`{"type":"array","minItems":3,"items":{"$ref":"#/$defs/a~1b"}}`, `,"$defs":{"a/b":`+row+`}`), rows, true, true, true},
		"numbers":    {closed(`{"type":"array","items":{"type":"integer"},"uniqueItems":true}`, ""), "[" + many(20_000, "%d") + "]", true, true, false},
		"open":       {`{"type":"object"}`, "{" + many(5000, `"key%d":[1,2,3]`) + "}", true, true, true},
		"map":        {`{"type":"object","additionalProperties":{"type":"array"}}`, rows, true, true, true},
		"optional":   {`{"type":"object","properties":{"a":{"type":"string","pattern":"^a{999}a*b$"}}}`, letters[:50_000] + `b"`, true, true, true},
		"pattern":    {closed(`{"type":"string","pattern":"^a+$"}`, ""), letters, false, true, false},
		"ending":     {closed(`{"type":"string","pattern":"b$"}`, ""), letters[:50_000] + `b"`, false, false, false},
		"many":       {closed(`{"type":"array","minItems":2000}`, ""), rows, false, false, false},
		"oneOf":      {closed(`{"oneOf":[{"type":"string"},{"type":"array"}]}`, ""), rows, false, true, false},
		"contains":   {closed(`{"contains":{"const":19999}}`, ""), "[" + many(20_000, "%d") + "]", false, false, false},
		"tree":       {`{"type":"object","properties":{"a":{"type":"array","items":{"$ref":"#"}},"id":{"type":"integer"}}}`, rows, true, true, true},
	} {
		var schema jsonschema.Schema
		if err := json.Unmarshal([]byte(c.schema), &schema); err != nil {
			t.Fatal(name, err)
		}
		resolved, err := schema.Resolve(nil)
		if err != nil {
			t.Fatal(name, err)
		}
		if CanShorten(c.schema, 4000) != c.offered {
			t.Errorf("%s: the schema is offered: %v", name, !c.offered)
		}
		for _, limit := range limits {
			got := summarize(t, `{"content":[],"structuredContent":{"a":`+c.value+`}}`, c.schema, limit).Get("structuredContent")
			if !got.Exists() && CanShorten(c.schema, limit) || limit == 4000 && (got.Exists() != c.found || strings.Contains(got.Raw, someID) != c.noted) {
				t.Errorf("%s under %d: %s", name, limit, got.Raw)
			}
			if err := resolved.Validate(got.Value()); got.Exists() && err != nil {
				t.Errorf("%s under %d: %.500v", name, limit, err)
			}
		}
	}
}

func TestDeepContentIsFollowedOnlySoFar(t *testing.T) {
	t.Parallel()
	deep := strings.Repeat("[", 2000) + rawjson.Quote(awkward) + strings.Repeat("]", 2000)
	got := summarize(t, `{"content":[],"structuredContent":{"a":`+deep+`}}`, `{"type":"object","required":["a"]}`, 40_000).Get("structuredContent.a")
	if !got.IsArray() || len(got.Raw) > len("[]")*maxNesting {
		t.Errorf("%.200s", got.Raw)
	}
}

func TestASchemaThatGoesInCirclesIsNotOffered(t *testing.T) {
	t.Parallel()
	for _, schema := range []string{`{"$ref":"#"}`, `{"anyOf":[{"$ref":"#"},{"$ref":"#"}]}`, `{"$ref":"https://h.test/s"}`, `{"required":["a"],"properties":{"a":{"$ref":"#"}}}`} {
		summarize(t, `{"content":[],"structuredContent":{"a":`+rawjson.Quote(awkward)+`}}`, schema, 4000)
		if CanShorten(schema, 40_000) {
			t.Error(schema)
		}
	}
}

func ask(t *testing.T, text, arguments string, limit int) (found, footer string) {
	t.Helper()
	q, err := ParseQuery(gjson.Parse(`{"id":"x",` + arguments + `}`))
	if err != nil {
		t.Fatal(err)
	}
	got := q.Answer(text, limit)
	if len(got) > usable(limit) || !utf8.ValidString(got) || strings.Contains(got, "\uFFFD") {
		t.Fatalf("%s under a limit of %d gives %d bytes: %.2000s", arguments, limit, len(got), got)
	}
	return gjson.Get(got, "content.@reverse.1.text").Str, gjson.Get(got, "content.@reverse.0.text").Str
}

func TestOneLongLineIsReadAndSearchedInBoundedPieces(t *testing.T) {
	t.Parallel()
	for _, limit := range limits {
		var read strings.Builder
		for read.Len() < len(awkward) {
			found, footer := ask(t, awkward, fmt.Sprintf(`"offset":%d`, read.Len()), limit)
			read.WriteString(found)
			if found == "" || read.Len() < len(awkward) && !strings.Contains(footer, fmt.Sprintf("offset %d.", read.Len())) {
				t.Fatal(footer)
			}
		}
		if read.String() != awkward {
			t.Error("the pieces are not the text")
		}
		if _, footer := ask(t, awkward, `"search":"É","lines":99999`, limit); !strings.Contains(footer, "4000 matches") || !strings.Contains(footer, "search again") {
			t.Error(footer)
		}
		ask(t, awkward, `"search":`+rawjson.Quote(awkward[:len(awkward)/4000*50]), limit)
	}
}

func TestTheReadersArguments(t *testing.T) {
	t.Parallel()
	const text = "one\ntwo € (a.*)\r\nThree\nthree three\n"
	for arguments, want := range map[string]string{
		`"line":2,"lines":2`:            "two € (a.*)\r\nThree\n",
		`"line":"4","offset":0`:         "three three\n",
		`"offset":9,"length":1`:         "€",
		`"offset":4,"length":5`:         "two ",
		`"line":5`:                      "",
		`"offset":1e30,"search":null`:   "",
		`"search":"(A.*"`:               "line 2, offset 12: two € (a.*)\r\n",
		`"search":"three"`:              "line 3, offset 19: Three\nline 4, offset 25: three three\n",
		`"search":"three","line":4`:     "line 4, offset 25: three three\n",
		`"search":"three","lines":1`:    "line 3, offset 19: Three\n",
		`"search":"four","offset":9999`: "",
	} {
		if got, _ := ask(t, text, arguments, 4000); got != want {
			t.Errorf("%s gives %q", arguments, got)
		}
	}
	for arguments, want := range map[string]string{
		`{}`: `"id" is missing`, `{"id":"x","offset":-1}`: "not negative", `{"id":"x","line":1.5}`: "whole number", `{"id":{}}`: "must be a string",
		`{"id":"x","line":2,"offset":2}`: "not both", `{"id":"x","query":"a"}`: `no argument "query"`, `{"id":"x","search":"` + strings.Repeat("a", 1001) + `"}`: "longer than",
	} {
		if _, err := ParseQuery(gjson.Parse(arguments)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: %v", arguments, err)
		}
	}
}

func TestACircleBehindARepeatedKeyGetsNoValidator(t *testing.T) {
	if validator(`{"$ref":"#/$defs/a","$defs":{"a":{},"a":{"$ref":"#/$defs/a"}}}`) != nil {
		t.Error("the validator would follow the circle")
	}
}
