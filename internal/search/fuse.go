package search

import "math"

// addMeaning makes each score the sum of two z-scores: of the tool's words, and of how near its
// vector is to the query's. A tool that is nearer than the average matches without a word.
//
// A tool that has no vector yet is taken to be as near as its words predict, by a regression
// over the others, so that it neither leads nor trails for that.
func addMeaning(query *Vector, sources []Source, tools [][]candidate) {
	var words, embeddedWords, near, products spread
	nearness, cosine := make([][]float64, len(sources)), query.cosines()
	for s, source := range sources {
		nearness[s] = make([]float64, len(tools[s]))
		for i, c := range tools[s] {
			if c.hidden {
				continue
			}
			words.add(c.score)
			if source.has(i, query) {
				nearness[s][i] = cosine(source.Vectors[i])
				embeddedWords.add(c.score)
				near.add(nearness[s][i])
				products.add(c.score * nearness[s][i])
			}
		}
	}
	wordMean, wordScale := words.mean(), words.scale()
	nearMean, nearScale := near.mean(), near.scale()
	if nearScale == 0 {
		return // the vectors tell no two tools apart
	}
	correlation := max(0, (products.mean()-embeddedWords.mean()*nearMean)*embeddedWords.scale()*nearScale)
	for s, source := range sources {
		for i := range tools[s] {
			c := &tools[s][i]
			if c.hidden {
				continue
			}
			byWords := (c.score - wordMean) * wordScale
			byMeaning := correlation * byWords
			if source.has(i, query) {
				byMeaning = (nearness[s][i] - nearMean) * nearScale
			}
			c.score, c.matches = byWords+byMeaning, c.matches || byMeaning > 0
		}
	}
}

func (s Source) has(tool int, query *Vector) bool {
	return s.Vectors != nil && s.Vectors[tool].Fits(query)
}

// spread gathers the mean and the standard deviation of some numbers.
type spread struct{ count, sum, squares float64 }

func (s *spread) add(n float64) { s.count, s.sum, s.squares = s.count+1, s.sum+n, s.squares+n*n }

func (s *spread) mean() float64 { return s.sum / max(s.count, 1) }

// scale returns one over the standard deviation, or 0 if the numbers are all alike.
func (s *spread) scale() float64 {
	const rounding = 1e-9
	variance := s.squares/max(s.count, 1) - s.mean()*s.mean()
	if variance < rounding {
		return 0
	}
	return 1 / math.Sqrt(variance)
}
