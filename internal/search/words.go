package search

import (
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"golang.org/x/text/unicode/norm"
)

const (
	maxQueryWords = 64
	// shortestKin is the fewest letters that a word can be cut to.
	shortestKin = 4
	// longestStemmed keeps the stemmer from runs of data that are no words.
	longestStemmed = 40

	// stopWords are English function words, which say nothing of the tool. Descriptions are
	// short, so by their rarity alone they could pass for telling ones.
	stopWords = " a about am an and any are as at be because been being but by can could d did do does doing for from had has have" +
		" having he her here hers him his how i if in into is it its itself just ll m may me might must my myself nor of on or our" +
		" ours please re s shall she should so some such t than that the their theirs them then there these they this those through" +
		" to too us ve very want was we were what when where which while who whom why will with would you your yours yourself "
)

// queryTerms returns the distinct terms to look for. Stop words count only if there are no others.
func queryTerms(query string) []string {
	var telling, rest []string
	for word := range withPairs(split(query)) {
		into := &telling
		if strings.Contains(stopWords, " "+word+" ") {
			into = &rest
		}
		if term := stem(word); !slices.Contains(*into, term) {
			*into = append(*into, term)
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

// akin reports whether one term starts the other. That joins a clipped word to the whole, as in "repo"
// and "config", and a word to a name that runs on without a break, as in "readfile". In other languages
// than English it stands in for a stemmer.
func akin(a, b string) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	first, _ := utf8.DecodeRuneInString(a)
	return strings.HasPrefix(b, a) && utf8.RuneCountInString(a) >= shortestKin && !unspaced(first)
}

// split yields a text's words, folded. Names are split at punctuation and at changes of
// case, and one split by case is also yielded whole, so that "GitHub" is found by
// "github". In scripts without spaces each character is a word.
func split(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for field := range strings.FieldsFuncSeq(unaccented(text), func(r rune) bool {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r)
		}) {
			runes, start := []rune(field), 0
			for i := 1; i <= len(runes); i++ {
				if i < len(runes) && !startsWord(runes, i) {
					continue
				}
				if !yield(strings.ToLower(string(runes[start:i]))) {
					return
				}
				if i == len(runes) && start > 0 && !yield(strings.ToLower(field)) {
					return
				}
				start = i
			}
		}
	}
}

// unaccented drops the accents of European letters, and gives wide letters and ligatures their plain forms.
func unaccented(text string) string {
	return norm.NFC.String(strings.Map(func(r rune) rune {
		if r >= '\u0300' && r <= '\u036f' {
			return -1
		}
		return r
	}, norm.NFKD.String(text)))
}

// withPairs adds each two neighbouring characters of a script without spaces, as most of its words have two.
func withPairs(words iter.Seq[string]) iter.Seq[string] {
	return func(yield func(string) bool) {
		before := ""
		for word := range words {
			r, size := utf8.DecodeRuneInString(word)
			single := size == len(word) && unspaced(r)
			if !yield(word) || single && before != "" && !yield(before+word) {
				return
			}
			before = ""
			if single {
				before = word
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

// unspaced includes Korean, which joins particles to its words.
func unspaced(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai)
}

// stem returns a word's stem by Snowball's English rules, so that "create", "creates"
// and "creating" meet. A stem need not be a word.
func stem(word string) string {
	if len(word) > longestStemmed {
		return word
	}
	// Snowball leaves the plural of an acronym without vowels, such as "pdfs".
	if len(word) > 2 && !strings.ContainsAny(word[:len(word)-2], "aeiouy") && !strings.ContainsAny(word[len(word)-2:], "aeiouy") {
		return strings.TrimSuffix(word, "s")
	}
	env := snowballstem.NewEnv(word)
	english.Stem(env)
	return env.Current()
}
