// Package search ranks tools for a query: with BM25F over their names, descriptions and
// parameters, and by meaning too if it is given vectors.
//
// Each server has an [Index] of its own, so one server's change costs only its
// own tools. The statistics that ranking needs are gathered for each query, from
// the tools that the searcher may see: a hidden tool moves no score.
package search

import (
	"slices"
	"sort"
	"strings"
)

// MaxQueryBytes is how much of a query is read.
const MaxQueryBytes = 4096

// Query is what to look for.
type Query struct {
	Text string
	// Vector, if set, is the text's meaning.
	Vector *Vector
	// Limit is the most hits to return.
	Limit int
}

// Source is an index, and the part of it that the searcher may see.
type Source struct {
	Index *Index
	// Keep picks tools by their position. Nil keeps all.
	Keep func(tool int) bool
	// Vectors, if set, has each tool's vector, or nil for one that has none yet.
	Vectors []*Vector
}

// Hit is a tool that matched, by its position among the sources and in its index.
type Hit struct {
	Source, Tool int
	Score        float64
}

// candidate is a tool in one search.
type candidate struct {
	score float64
	// count is the weighted count of the term in hand.
	count           float64
	hidden, matches bool
}

// Rank returns the tools that match best, and how many match in all. A tool whose name is the
// query comes first. Equal scores stay in the order of the sources and their tools.
func Rank(q Query, sources []Source) (hits []Hit, matches int) {
	text := cut(q.Text, MaxQueryBytes)
	tools := candidates(sources)
	scoreWords(text, sources, tools)
	for _, source := range tools {
		for _, c := range source {
			if c.matches {
				matches++
			}
		}
	}
	if q.Vector != nil {
		addMeaning(q.Vector, sources, tools)
	}
	promoteNamed(strings.ToLower(strings.TrimSpace(text)), sources, tools)
	hits = best(tools, q.Limit)
	return hits, max(matches, len(hits))
}

// candidates returns each source's tools, with no score yet.
func candidates(sources []Source) [][]candidate {
	tools := make([][]candidate, len(sources))
	for s, source := range sources {
		tools[s] = make([]candidate, len(source.Index.lengths))
		if source.Keep != nil {
			for i := range tools[s] {
				tools[s][i].hidden = !source.Keep(i)
			}
		}
	}
	return tools
}

// promoteNamed lifts the tools that have a name above all others.
func promoteNamed(name string, sources []Source, tools [][]candidate) {
	highest := 0.0
	for _, source := range tools {
		for _, c := range source {
			highest = max(highest, c.score)
		}
	}
	for s, source := range sources {
		for _, i := range source.Index.named[name] {
			c := &tools[s][i]
			c.score, c.matches = max(c.score, 0)+highest+1, !c.hidden
		}
	}
}

func best(tools [][]candidate, limit int) (hits []Hit) {
	for s, source := range tools {
		for i, c := range source {
			if !c.matches {
				continue
			}
			at := sort.Search(len(hits), func(i int) bool { return hits[i].Score < c.score })
			if at < limit {
				hits = slices.Insert(hits[:min(len(hits), limit-1)], at, Hit{s, i, c.score})
			}
		}
	}
	return hits
}

// cut returns the whole characters in a text's first bytes.
func cut(text string, bytes int) string {
	return strings.ToValidUTF8(text[:min(len(text), bytes)], "")
}
