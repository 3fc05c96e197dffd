package tree

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Exact is the opposite of [Fold], for keys that are names.
func Exact(key string) string { return key }

// Fold makes includeTools, include_tools and "Include Tools" one key.
func Fold(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == ' ' {
			return -1
		}
		return r
	}, strings.ToLower(strings.TrimSpace(key)))
}

// QuoteKey cuts a key where a value may have run into it, as in "TOKEN=abc".
func QuoteKey(key string) string {
	if i := strings.IndexAny(key, "=:"); i >= 0 {
		key = key[:i+1] + "***"
	}
	return fmt.Sprintf("%.100q", key)
}

// IsRemark reports whether a key is one that people use for comments.
func IsRemark(key string) bool {
	return strings.HasPrefix(key, "//") || slices.Contains([]string{"$schema", "$comment", "comment", "comments"}, Fold(key))
}

// HasKey reports whether key is one of the keys, however it is spelt.
func HasKey(keys []string, key string) bool {
	key = Fold(key)
	return slices.ContainsFunc(keys, func(k string) bool { return Fold(k) == key })
}

// Nearest returns the known key that key is a slip of, or "" if there is none or
// key is itself known.
func Nearest(key string, known []string) string {
	key = Fold(key)
	best, bestDistance := "", 2
	if len(key) > 7 {
		bestDistance = 3
	}
	for _, candidate := range known {
		folded := Fold(candidate)
		if folded == key {
			return ""
		}
		if gap := utf8.RuneCountInString(key) - len(folded); max(gap, -gap) >= bestDistance {
			continue
		}
		if d := editDistance([]rune(key), []rune(folded)); d < bestDistance {
			best, bestDistance = candidate, d
		}
	}
	return best
}

// editDistance counts insertions, deletions, changes and swaps of neighbours.
func editDistance(a, b []rune) int {
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := range a {
		row[0] = i + 1
		for j := range b {
			change := last[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, last[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
		older, last, row = last, row, older
	}
	return last[len(b)]
}
