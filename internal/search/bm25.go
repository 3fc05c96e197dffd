package search

import "math"

const (
	// The customary BM25 constants: how soon repeats of a word stop counting,
	// and how much a long text is marked down.
	saturation   = 1.5
	lengthWeight = 0.75

	// kinWeight is what a term's kin are worth beside the term itself.
	kinWeight = 0.5
)

// weights say how many times a word counts, by where it stands.
var weights = [fields]float64{inName: 3, inServer: 2, inDescription: 1, inParameters: 1}

// scoreWords gives each tool its BM25F score: for each of the query's terms, and again for that
// term's kin taken as one.
func scoreWords(query string, sources []Source, tools [][]candidate) {
	t := tally{}
	t.shown, t.average = averageLengths(sources, tools)
	near := make([][]term, len(sources))
	for _, word := range queryTerms(query) {
		for s, source := range sources {
			near[s] = source.Index.terms[startOf(word)]
		}
		pass := func(weight float64, counts func(a, b string) bool) {
			for s, source := range sources {
				for _, term := range near[s] {
					if counts(word, term.text) {
						t.add(term.postings, source.Index, tools[s])
					}
				}
			}
			t.settle(weight)
		}
		pass(1, func(a, b string) bool { return a == b })
		pass(kinWeight, akin)
	}
}

// tally counts one term's uses at a time.
type tally struct {
	shown   int
	average [fields]float64
	users   []*candidate
}

func (t *tally) add(postings []posting, x *Index, tools []candidate) {
	for _, p := range postings {
		c := &tools[p.tool]
		if c.hidden {
			continue
		}
		if c.count == 0 {
			t.users = append(t.users, c)
		}
		for f, n := range p.counts {
			if n > 0 {
				relative := float64(x.lengths[p.tool][f]) / t.average[f]
				c.count += weights[f] * float64(n) / (1 - lengthWeight + lengthWeight*relative)
			}
		}
	}
}

// settle turns the counts into scores.
func (t *tally) settle(weight float64) {
	rarity := math.Log(1 + (float64(t.shown-len(t.users))+0.5)/(float64(len(t.users))+0.5))
	for _, c := range t.users {
		c.score += weight * rarity * c.count * (saturation + 1) / (c.count + saturation)
		c.count, c.matches = 0, true
	}
	t.users = t.users[:0]
}

// averageLengths counts the tools that are not hidden, and the words in each of their fields.
func averageLengths(sources []Source, tools [][]candidate) (shown int, average [fields]float64) {
	for s, source := range sources {
		for i, lengths := range source.Index.lengths {
			if tools[s][i].hidden {
				continue
			}
			shown++
			for f, n := range lengths {
				average[f] += float64(n)
			}
		}
	}
	for f := range average {
		average[f] /= float64(max(shown, 1))
	}
	return shown, average
}
