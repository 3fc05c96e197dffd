package catalog

import (
	"crypto/sha256"
	"regexp"
	"strings"
)

// The usual limit on a merged name, and the least that leaves room for two
// shortened parts.
const (
	DefaultNameLength = 48
	MinNameLength     = 32
)

// A merged name is a prefix, the separator and the tool's part. No prefix holds
// the separator or ends in "_", so the first separator tells the server. A
// server's names depend on nothing but that server, which is why they are the
// same on every gateway and for every caller.
const (
	separator  = "__"
	markLength = 9 // "_", a digit and seven more
)

var marked = regexp.MustCompile(`_[0-9][0-9a-v]{7}$`)

// mark returns the ending that tells apart names that were changed to fit.
func mark(name string) string {
	const digits = "0123456789abcdefghijklmnopqrstuv"
	sum := sha256.Sum256([]byte(name))
	out := []byte{'_', digits[sum[0]%10]}
	for _, b := range sum[1 : markLength-1] {
		out = append(out, digits[b%32])
	}
	return string(out)
}

func unportable(r rune) bool {
	return r != '_' && r != '-' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
}

func portable(name string) bool { return name != "" && !strings.ContainsFunc(name, unportable) }

// shorten returns what can be kept of a name in limit characters, with the mark
// of identity.
func shorten(name, identity string, limit int) string {
	stem := strings.Join(strings.FieldsFunc(name, func(r rune) bool { return r == '_' || unportable(r) }), "_")
	return strings.TrimSuffix(stem[:min(len(stem), limit-markLength)], "_") + mark(identity)
}

// namer makes the merged names of one server.
type namer struct {
	limit int
	// plain is the server's name, if that can be a prefix. Short is the prefix of
	// the names that plain leaves no room for.
	plain, short string
}

func newNamer(server string, limit int) namer {
	n := namer{limit: limit}
	// A name that looks marked is marked again, or it could be another's prefix.
	if portable(server) && !strings.Contains(server+"_", separator) && !marked.MatchString(server) {
		n.plain = server
	}
	n.short = n.plain
	if n.plain == "" || len(server) > limit/2 {
		n.short = shorten(server, server, limit/2)
	}
	return n
}

// patterns says, for people and models, what the server's merged names look like.
func (n namer) patterns() string {
	if n.plain == "" || n.plain == n.short {
		return n.short + separator + "*"
	}
	return n.plain + separator + "* or " + n.short + separator + "*"
}

// whole returns the merged name that keeps all of wanted, if there is one.
func (n namer) whole(wanted string) (string, bool) {
	for _, prefix := range [...]string{n.plain, n.short} {
		if prefix != "" && portable(wanted) && len(prefix)+len(separator)+len(wanted) <= n.limit {
			return prefix + separator + wanted, true
		}
	}
	return "", false
}

// names returns a distinct merged name for each of a server's own names, which
// are sorted. Renames choose first, so that a server cannot take a name that the
// operator gave to another tool.
func (n namer) names(own []string, renames map[string]string) []string {
	names, taken := make([]string, len(own)), make(map[string]bool, len(own))
	wanted := func(i int) (string, bool) {
		if to := renames[own[i]]; to != "" {
			return to, true
		}
		return own[i], false
	}
	for _, turn := range [...]bool{true, false} {
		for i := range own {
			if want, renamed := wanted(i); renamed == turn {
				if name, ok := n.whole(want); ok && !taken[name] {
					names[i], taken[name] = name, true
				}
			}
		}
	}
	for i := range own {
		want, _ := wanted(i)
		for identity := own[i]; names[i] == ""; identity += "\x00" {
			if name := n.short + separator + shorten(want, identity, n.limit-len(n.short)-len(separator)); !taken[name] {
				names[i], taken[name] = name, true
			}
		}
	}
	return names
}
