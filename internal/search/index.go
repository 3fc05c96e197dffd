package search

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
)

// field is a part of a tool that is weighed by itself.
type field uint8

const (
	inName field = iota
	inServer
	inDescription // and in the title
	inParameters
	fields
)

const maxSchemaDepth = 4

// Index holds the words of one server's tools. It never changes.
type Index struct {
	// terms has the terms by their start, and so each beside its kin.
	terms   map[string][]term
	lengths [][fields]int32
	// named has the tools by each of their names, in lower case.
	named map[string][]int32
	// Texts returns what is embedded of each tool.
	Texts func() []Text
}

type term struct {
	text     string
	postings []posting
}

type posting struct {
	tool   int32
	counts [fields]uint8
}

// NewIndex indexes a server's tools. A tool's Name may have others after a space, and
// its JSON may have yet another.
func NewIndex(server string, tools []events.Definition) *Index {
	x := &Index{lengths: make([][fields]int32, len(tools)), named: map[string][]int32{}}
	x.Texts = sync.OnceValue(func() []Text {
		texts := make([]Text, len(tools))
		for i, tool := range tools {
			texts[i] = TextOf(server, tool.Name, gjson.Get(string(tool.JSON), "description").Str)
		}
		return texts
	})
	stems, postings := map[string]string{}, map[string][]posting{}
	for i, tool := range tools {
		add := func(f field, text string) {
			for word := range withPairs(split(text)) {
				if stems[word] == "" {
					stems[word] = stem(word)
				}
				postings[stems[word]] = counted(postings[stems[word]], int32(i), f)
				x.lengths[i][f]++
			}
		}
		definition := gjson.Parse(string(tool.JSON))
		add(inServer, server)
		add(inName, tool.Name)
		for _, path := range [...]string{"title", "annotations.title", "description"} {
			add(inDescription, definition.Get(path).Str)
		}
		parameters(definition.Get("inputSchema"), maxSchemaDepth, func(text string) { add(inParameters, text) })
		for _, name := range append(strings.Fields(tool.Name), definition.Get("name").Str) {
			name = strings.ToLower(name)
			if name != "" && !slices.Contains(x.named[name], int32(i)) {
				x.named[name] = append(x.named[name], int32(i))
			}
		}
	}
	x.terms = make(map[string][]term, len(postings))
	for _, text := range slices.Sorted(maps.Keys(postings)) { // so that sums round alike in every process
		x.terms[startOf(text)] = append(x.terms[startOf(text)], term{text, postings[text]})
	}
	return x
}

// counted returns a term's postings with one more use. Tools come in order.
func counted(p []posting, tool int32, f field) []posting {
	if len(p) == 0 || p[len(p)-1].tool != tool {
		p = append(p, posting{tool: tool})
	}
	count := &p[len(p)-1].counts[f]
	*count = max(*count, *count+1) // it stays at its most
	return p
}

func startOf(term string) string { return term[:min(len(term), shortestKin)] }

// parameters gives add the name, description and choices of each of a schema's properties.
func parameters(schema gjson.Result, depth int, add func(string)) {
	if depth == 0 || !schema.IsObject() {
		return
	}
	parameters(schema.Get("items"), depth-1, add)
	schema.Get("properties").ForEach(func(name, property gjson.Result) bool {
		add(name.Str)
		add(property.Get("description").Str)
		for _, choice := range property.Get("enum").Array() {
			add(choice.Str)
		}
		parameters(property, depth-1, add)
		return true
	})
}
