package search

import (
	"cmp"
	"context"
	"crypto/sha256"
	"strings"
)

// maxTextBytes is about the 512 tokens that small embedding models take.
const maxTextBytes = 1500

// Meaning has the vectors of queries and tools.
type Meaning interface {
	// OfQuery returns nil if the search must go by words alone. It may wait a moment.
	OfQuery(ctx context.Context, tenant, query string) *Vector
	// OfTools returns the vectors that there are to compare with a query's, without waiting.
	// Those of a caller's own catalog, which is private, are shared with no other process.
	OfTools(tenant string, texts []Text, query *Vector, private bool) []*Vector
}

type meaningKey struct{}

// WithMeaning returns a context with which a worker is started, to have its search use m.
func WithMeaning(ctx context.Context, m Meaning) context.Context {
	return context.WithValue(ctx, meaningKey{}, m)
}

// MeaningFrom returns what was given to [WithMeaning], or nil.
func MeaningFrom(ctx context.Context) Meaning {
	m, _ := ctx.Value(meaningKey{}).(Meaning)
	return m
}

// Digest names a [Text].
type Digest [16]byte

// Text is what is embedded of a tool.
type Text struct {
	Digest                    Digest
	server, name, description string
}

// TextOf returns the text of a server's tool, whose name is as in [NewIndex].
func TextOf(server, name, description string) Text {
	name, _, _ = strings.Cut(name, " ")
	t := Text{server: server, name: name, description: description}
	sum := sha256.Sum256([]byte(t.String()))
	t.Digest = Digest(sum[:])
	return t
}

// String returns the text, in which names are spelled as words.
func (t Text) String() string {
	var b strings.Builder
	name := []rune(strings.ReplaceAll(strings.ReplaceAll(t.server+" "+t.name, "_", " "), "-", " "))
	for i, r := range name {
		if i > 0 && name[i-1] != ' ' && !unspaced(r) && startsWord(name, i) {
			b.WriteByte(' ')
		}
		b.WriteRune(r)
	}
	return Embeddable(b.String() + ": " + t.description)
}

// Compare orders texts as a search meets them.
func (t Text) Compare(other Text) int {
	return cmp.Or(strings.Compare(t.server, other.server), strings.Compare(t.name, other.name))
}

// Embeddable returns a text on one line, and short enough for a model.
func Embeddable(text string) string {
	return cut(strings.Join(strings.Fields(cut(text, MaxQueryBytes)), " "), maxTextBytes)
}
