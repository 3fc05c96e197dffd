// Package toolset has tool sets: named choices of tools across a tenant's servers. A [Set]
// says what one allows, a [Store] keeps them, and a [Mirror] follows them for a process.
package toolset

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/glob"
)

// MaxBytes bounds the globs of one set together.
const MaxBytes = 32 << 10

// Set is a named choice of tools. It never changes.
type Set struct {
	Name string `json:"name"`
	// Servers has, for each glob of servers, globs of their tools by their own names for them.
	// One that starts with "!" excludes, and wins over every other that is about the server.
	Servers map[string][]string `json:"servers,omitempty"`
	// Invalid is why it cannot be used. It then allows nothing.
	Invalid string `json:"invalid,omitempty"`
	// Source is what applied it, which a prune goes by.
	Source string `json:"source,omitempty"`
}

// Allows reports whether the set has a server's tool.
func (s *Set) Allows(server, tool string) bool {
	return s.decide(server, func(g string, _ bool) bool { return matches(g, tool) })
}

// HasServer reports whether the set can have any tool of a server. It then has all the
// server's prompts and resources, and otherwise none.
func (s *Set) HasServer(server string) bool {
	return s.decide(server, func(g string, excludes bool) bool { return !excludes || g == "*" })
}

// decide reports whether a glob about the server applies, and no exclusion does.
func (s *Set) decide(server string, applies func(g string, excludes bool) bool) (included bool) {
	if s.Invalid != "" {
		return false
	}
	for servers, tools := range s.Servers {
		if !matches(servers, server) {
			continue
		}
		for _, written := range tools {
			g, excludes := strings.CutPrefix(written, "!")
			if !applies(g, excludes) {
				continue
			}
			if excludes {
				return false
			}
			included = true
		}
	}
	return included
}

func matches(g, name string) bool { return glob.Match([]string{g}, name) }

// Digest is the same for two sets that are written alike, whatever their names and sources.
func (s *Set) Digest() string {
	text, _ := json.Marshal(Set{Servers: s.Servers, Invalid: s.Invalid}) // plain data always encodes, and maps do so in order
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

// Equal reports whether two sets of one name are written alike, and have one source.
func (s *Set) Equal(other *Set) bool { return s.Source == other.Source && s.Digest() == other.Digest() }

// SameServers reports whether [Set.HasServer] is sure to give the same answers for both.
func (s *Set) SameServers(other *Set) bool {
	return s.Invalid == other.Invalid && maps.EqualFunc(s.Servers, other.Servers, func(a, b []string) bool {
		return slices.ContainsFunc(a, includes) == slices.ContainsFunc(b, includes) && slices.Contains(a, "!*") == slices.Contains(b, "!*")
	})
}

func includes(g string) bool { return !strings.HasPrefix(g, "!") }

// Unmatched returns the globs that match none of these servers, or none of their tools, as
// "server" or "server: tool". They are probably mistyped.
func (s *Set) Unmatched(toolsOf map[string][]string) (unmatched []string) {
	for _, servers := range slices.Sorted(maps.Keys(s.Servers)) {
		var tools []string
		found := false
		for server, own := range toolsOf {
			if matches(servers, server) {
				tools, found = append(tools, own...), true
			}
		}
		if !found {
			unmatched = append(unmatched, servers)
		}
		for _, written := range s.Servers[servers] {
			g := strings.TrimPrefix(written, "!")
			if len(tools) > 0 && !slices.ContainsFunc(tools, func(tool string) bool { return matches(g, tool) }) {
				unmatched = append(unmatched, servers+": "+written)
			}
		}
	}
	return unmatched
}

// Check reports why a set cannot be used as it is written.
func (s *Set) Check() error {
	size := len(s.Invalid)
	for _, servers := range slices.Sorted(maps.Keys(s.Servers)) {
		if err := CheckServers(servers); err != nil {
			return fmt.Errorf("%.100q %w", servers, err)
		}
		size += len(servers)
		for _, tools := range s.Servers[servers] {
			if err := CheckTools(tools); err != nil {
				return fmt.Errorf("a glob of %.100q %w", servers, err)
			}
			size += len(tools)
		}
	}
	if size > MaxBytes {
		return fmt.Errorf("its globs take %d bytes, and the limit is %d", size, MaxBytes)
	}
	return nil
}

// CheckName reports why no set can have a name.
func CheckName(name string) error {
	if strings.ContainsFunc(name, unicode.IsControl) {
		return errors.New("tool set: the name has a control character")
	}
	if err := events.CheckName(name); err != nil {
		return fmt.Errorf("tool set: %w", err)
	}
	return nil
}

// CheckServers reports what is wrong with a glob of servers, in words that follow its name.
func CheckServers(g string) error {
	switch {
	case g == "":
		return errors.New("is empty: write * for every server")
	case strings.HasPrefix(g, "!"):
		return errors.New(`starts with "!", which only a tool's glob can: to leave out a server, give it ["!*"]`)
	case strings.Contains(g, "${"):
		return errors.New("cannot use a variable")
	}
	return nil
}

// CheckTools is [CheckServers] for a glob of tools. It refuses what is meant for another
// kind of pattern, since an exclusion that matched nothing would let its tools through.
func CheckTools(written string) error {
	switch g := strings.TrimPrefix(written, "!"); {
	case g == "":
		return errors.New(`is empty; in YAML, put quotes around one that starts with "!"`)
	case strings.Contains(g, "${"):
		return errors.New("cannot use a variable")
	case strings.ContainsAny(g, ",|[]{}!") || g != strings.TrimSpace(g):
		return errors.New(`can have only *, ? and a "!" just before the name: list each glob by itself, and write ? for any other sign`)
	}
	return nil
}
