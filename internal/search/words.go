package search

import (
	"iter"
	"slices"
	"strings"
	"unicode"
)

const maxQueryWords = 64

// filler has the words of a request that say nothing of the tool. Descriptions
// are short, so by their rarity alone they could pass for telling ones.
var filler = slices.Collect(words("a an and are as at be by can do for from how i in into is it me my of on or that the this to want with"))

// queryWords returns the distinct words to look for.
func queryWords(query string) []string {
	var telling, rest []string
	for word := range words(query) {
		into := &telling
		if slices.Contains(filler, word) {
			into = &rest
		}
		if !slices.Contains(*into, word) {
			*into = append(*into, word)
		}
		if len(telling) == maxQueryWords {
			break
		}
	}
	if telling == nil {
		return rest
	}
	return telling
}

// words yields the stems of a text's words. Names are split at punctuation and at
// changes of case, and one split by case is also yielded whole, so that "GitHub"
// is found by "github". In scripts without spaces each character is a word.
func words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for field := range strings.FieldsFuncSeq(text, func(r rune) bool {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r)
		}) {
			runes, start := []rune(field), 0
			for i := 1; i <= len(runes); i++ {
				if i < len(runes) && !startsWord(runes, i) {
					continue
				}
				if !yield(stem(string(runes[start:i]))) {
					return
				}
				if i == len(runes) && start > 0 && !yield(stem(field)) {
					return
				}
				start = i
			}
		}
	}
}

func startsWord(runes []rune, i int) bool {
	before, r := runes[i-1], runes[i]
	switch {
	case unspaced(before) || unspaced(r):
		return true
	case !unicode.IsUpper(r):
		return false
	case !unicode.IsUpper(before):
		return true
	}
	// The S of HTTPServer, but not the L of URLs.
	plural := i+2 == len(runes) && runes[i+1] == 's'
	return i+1 < len(runes) && unicode.IsLower(runes[i+1]) && !plural
}

func unspaced(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}

// stem folds case and the commonest English endings, so that "create", "creates"
// and "creating" meet. A stem need not be a word.
func stem(word string) string {
	word = strings.ToLower(word)
	cut := func(ending string) bool {
		rest, ok := strings.CutSuffix(word, ending)
		if ok = ok && len(rest) >= 3; ok {
			word = rest
		}
		return ok
	}
	if cut("ies") {
		return word + "y"
	}
	if !strings.HasSuffix(word, "ss") && !strings.HasSuffix(word, "us") {
		cut("s")
	}
	_ = cut("ing") || cut("ed") || cut("e")
	return word
}
