// Package search ranks tools for a few words, with BM25 over their names,
// descriptions and parameters.
//
// Each server has an [Index] of its own, so one server's change costs only its
// own tools. The statistics that BM25 needs are gathered for each query, from
// the tools that the searcher may see: a hidden tool moves no score.
package search

import (
	"cmp"
	"math"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
)

const (
	// The customary BM25 constants: how soon repeats of a word stop counting,
	// and how much a long text is marked down.
	saturation   = 1.2
	lengthWeight = 0.75

	// A word counts this many times, by where it stands.
	inName   = 3
	inServer = 2
	inText   = 1

	maxSchemaDepth = 4
)

// Index holds the words of one server's tools. It never changes.
type Index struct {
	postings map[string][]posting
	lengths  []int
}

type posting struct{ tool, count int32 }

// NewIndex indexes a server's tools.
func NewIndex(server string, tools []events.Definition) *Index {
	x := &Index{postings: map[string][]posting{}, lengths: make([]int, len(tools))}
	for i, tool := range tools {
		add := func(text string, weight int32) {
			for word := range words(text) {
				p := x.postings[word]
				if len(p) == 0 || p[len(p)-1].tool != int32(i) {
					p = append(p, posting{tool: int32(i)})
					x.postings[word] = p
				}
				p[len(p)-1].count += weight
				x.lengths[i] += int(weight)
			}
		}
		definition := gjson.Parse(string(tool.JSON))
		add(server, inServer)
		add(tool.Name, inName)
		for _, path := range [...]string{"title", "annotations.title", "description"} {
			add(definition.Get(path).Str, inText)
		}
		parameters(definition.Get("inputSchema"), maxSchemaDepth, func(text string) { add(text, inText) })
	}
	return x
}

// parameters gives add the name and description of each of a schema's properties.
func parameters(schema gjson.Result, depth int, add func(string)) {
	if depth == 0 || !schema.IsObject() {
		return
	}
	parameters(schema.Get("items"), depth-1, add)
	schema.Get("properties").ForEach(func(name, property gjson.Result) bool {
		add(name.Str)
		add(property.Get("description").Str)
		parameters(property, depth-1, add)
		return true
	})
}

// Source is an index, and the part of it that the searcher may see.
type Source struct {
	Index *Index
	// Keep picks tools by their position. Nil keeps all.
	Keep func(tool int) bool
}

// Hit is a tool that matched, by its position among the sources and in its index.
type Hit struct {
	Source, Tool int
	Score        float64
}

// Rank returns the tools that have a word of the query, best first. Equal scores
// stay in the order of the sources and their tools.
func Rank(query string, sources []Source) []Hit {
	tools, length := 0, 0
	hidden := make([][]bool, len(sources))
	for s, source := range sources {
		if source.Keep != nil {
			hidden[s] = make([]bool, len(source.Index.lengths))
		}
		for i, n := range source.Index.lengths {
			if source.Keep != nil && !source.Keep(i) {
				hidden[s][i] = true
			} else {
				tools, length = tools+1, length+n
			}
		}
	}
	average := float64(length) / float64(max(tools, 1))

	scores := map[[2]int]float64{}
	for _, word := range queryWords(query) {
		var found []Hit
		for s, source := range sources {
			for _, p := range source.Index.postings[word] {
				if hidden[s] == nil || !hidden[s][p.tool] {
					count, relative := float64(p.count), float64(source.Index.lengths[p.tool])/average
					weight := count * (saturation + 1) / (count + saturation*(1-lengthWeight+lengthWeight*relative))
					found = append(found, Hit{s, int(p.tool), weight})
				}
			}
		}
		rarity := math.Log(1 + (float64(tools-len(found))+0.5)/(float64(len(found))+0.5))
		for _, hit := range found {
			scores[[2]int{hit.Source, hit.Tool}] += rarity * hit.Score
		}
	}

	hits := make([]Hit, 0, len(scores))
	for at, score := range scores {
		hits = append(hits, Hit{at[0], at[1], score})
	}
	slices.SortFunc(hits, func(a, b Hit) int {
		return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(a.Source, b.Source), cmp.Compare(a.Tool, b.Tool))
	})
	return hits
}
