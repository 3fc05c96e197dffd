package mend

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/lazyregexp"
	"github.com/toolberth/toolberth/internal/rawjson"
)

var (
	meta  = object(nil)
	icons = array(object(rules{"src": text, "mimeType": text, "sizes": array(text), "theme": oneOf("light", "dark")}, "src"))

	// A hint that is left out has its default, which is the cautious one.
	toolRules = rules{
		"title": text, "description": text, "icons": icons, "_meta": meta,
		"inputSchema": inputSchema, "outputSchema": outputSchema,
		"execution": object(rules{"taskSupport": oneOf("required", "optional", "forbidden")}),
		"annotations": object(rules{
			"title": text, "readOnlyHint": boolean, "destructiveHint": boolean, "idempotentHint": boolean, "openWorldHint": boolean,
		}),
	}
	promptRules = rules{
		"title": text, "description": text, "icons": icons, "_meta": meta,
		"arguments": array(object(rules{"name": text, "title": text, "description": text, "required": boolean}, "name")),
	}

	annotations   = object(rules{"audience": array(oneOf("user", "assistant")), "priority": priority, "lastModified": timestamp})
	resourceRules = rules{
		"name": text, "title": text, "description": text, "icons": icons, "_meta": meta, "mimeType": text, "annotations": annotations,
		"size": size,
	}
	templateRules = rules{
		"name": text, "title": text, "description": text, "icons": icons, "_meta": meta, "mimeType": text, "annotations": annotations,
	}
)

func text(f *findings, path string, v gjson.Result) string {
	if v.Type != gjson.String {
		return f.omit(path, v, "a string")
	}
	return v.Raw
}

func boolean(f *findings, path string, v gjson.Result) string {
	switch word := strings.ToLower(v.Str); {
	case v.IsBool():
		return v.Raw
	case word == "true", word == "false":
		return f.replace(path, v, word)
	}
	return f.omit(path, v, "true or false")
}

func oneOf(words ...string) rule {
	return func(f *findings, path string, v gjson.Result) string {
		switch word := strings.ToLower(v.Str); {
		case slices.Contains(words, v.Str):
			return v.Raw
		case slices.Contains(words, word):
			return f.replace(path, v, rawjson.Quote(word))
		}
		return f.omit(path, v, strings.Join(words, " or "))
	}
}

func priority(f *findings, path string, v gjson.Result) string {
	if v.Type != gjson.Number || v.Num < 0 || v.Num > 1 {
		return f.omit(path, v, "a number from 0 to 1")
	}
	return v.Raw
}

// size must be written as an integer, for the go-sdk.
func size(f *findings, path string, v gjson.Result) string {
	if _, err := strconv.ParseInt(v.Raw, 10, 64); err == nil {
		return v.Raw
	}
	n, err := strconv.ParseFloat(v.String(), 64)
	if err != nil || n != math.Trunc(n) || math.Abs(n) > 1<<53 {
		return f.omit(path, v, "a whole number")
	}
	return f.replace(path, v, strconv.FormatInt(int64(n), 10))
}

// timestampForm refuses what [time.Parse] forgives.
var timestampForm = lazyregexp.New(`^.{10}T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`)

func timestamp(f *findings, path string, v gjson.Result) string {
	if _, err := time.Parse(time.RFC3339, v.Str); err != nil || !timestampForm.MatchString(v.Str) {
		return f.omit(path, v, "an RFC 3339 time with a zone")
	}
	return v.Raw
}

// withFiniteNumbers returns JSON in which no number overflows a float64.
func withFiniteNumbers(json string) string {
	var b strings.Builder
	copied := 0
	for i := 0; i < len(json); i++ {
		switch c := json[i]; {
		case c == '"':
			for i++; i < len(json) && json[i] != '"'; i++ {
				if json[i] == '\\' {
					i++
				}
			}
		case '0' <= c && c <= '9':
			end := len(json) - len(strings.TrimLeft(json[i:], "0123456789.eE+-"))
			if n, _ := strconv.ParseFloat(json[i:end], 64); math.IsInf(n, 0) {
				b.WriteString(json[copied:i] + strconv.FormatFloat(math.MaxFloat64, 'g', -1, 64))
				copied = end
			}
			i = end - 1
		}
	}
	if copied == 0 {
		return json
	}
	return b.String() + json[copied:]
}
