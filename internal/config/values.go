package config

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/lazyregexp"
)

// word returns a scalar, trimmed and with no variable expanded.
func (e *entry) word(f field) string {
	if f.is(scalar) {
		return strings.TrimSpace(f.text)
	}
	if f.set() {
		e.fail(f, "must be a single value, not a list or an object")
	}
	return ""
}

// text returns a scalar, trimmed, with its variables expanded.
func (e *entry) text(f field) string {
	return strings.TrimSpace(e.expand(f, e.word(f)))
}

// retyped undoes what copying from a web page does to spaces. It is for values
// in which an invisible character cannot be meant.
func (e *entry) retyped(f field) field {
	if !f.is(scalar) || !strings.ContainsAny(f.text, invisible) {
		return f
	}
	e.note(f, "has no-break or zero-width spaces, which are read as plain spaces and as nothing")
	return f.with(visible.Replace(f.text))
}

// choice returns which of the options f is, or "" if it is absent or none.
func (e *entry) choice(f field, options ...string) string {
	word := fold(e.word(f))
	for _, option := range options {
		if fold(option) == word {
			return option
		}
	}
	if f.is(scalar) {
		e.fail(f, "must be one of %s", strings.Join(options, ", "))
	}
	return ""
}

func truth(n *node) (value, ok bool) {
	if !n.is(scalar) {
		return false, false
	}
	switch strings.ToLower(strings.TrimSpace(n.text)) {
	case "true", "yes", "on", "1":
		return true, true
	case "false", "no", "off", "0":
		return false, true
	}
	return false, false
}

func (e *entry) flag(f field, fallback bool) bool {
	if value, ok := truth(f.node); ok {
		return value
	}
	if f.set() {
		e.fail(f, "must be true or false")
	}
	return fallback
}

// items returns the scalars of a list. A lone scalar is a list of one.
func (e *entry) items(f field) []field {
	switch {
	case f.is(scalar):
		return []field{f}
	case f.is(object):
		e.fail(f, "must be a list")
	case f.is(list):
		var items []field
		for i, n := range f.items {
			if item := (field{n, f.path + "[" + strconv.Itoa(i) + "]"}); item.is(scalar) {
				items = append(items, item)
			} else {
				e.fail(item, "must be text, a number or a boolean; put it in quotes")
			}
		}
		return items
	}
	return nil
}

// members returns an object's members sorted by key. An empty list counts as an
// empty object, which is how PHP and Lua write one.
func (e *entry) members(f field, sameAs func(string) string) []member {
	if f.is(scalar) || f.is(list) && len(f.items) > 0 {
		e.fail(f, "must be an object of names and values")
	}
	members, twice := f.distinct(sameAs)
	e.notes = append(e.notes, twice...)
	return members
}

func (f field) child(m member) field {
	return field{m.value, f.path + "." + strings.Trim(quoteKey(m.key), `"`)}
}

var (
	decimal  = lazyregexp.New(`^[+-]?\d+(\.\d*)?([eE][+-]?\d+)?$`)
	withUnit = lazyregexp.New(`^([\d.]+)\s*([A-Za-z]+)$`)
)

func number(text string) (float64, bool) {
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil && decimal.MatchString(text)
}

func (e *entry) count(f field, most int) int {
	if !f.set() {
		return 0
	}
	n, ok := number(e.word(f))
	if !ok || n < 1 || n > float64(most) || n != math.Trunc(n) {
		e.fail(f, "must be a whole number from 1 to %d", most)
		return 0
	}
	return int(n)
}

var sizeUnits = map[string]float64{"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30}

// SizeUnit returns the bytes in a unit such as MiB, in a file or a flag, or 0 if it is none.
func SizeUnit(name string) float64 { return sizeUnits[strings.ToLower(name)] }

func (e *entry) size(f field) int {
	if !f.set() {
		return 0
	}
	text, unit := e.word(f), 1.0
	if parts := withUnit.FindStringSubmatch(text); parts != nil {
		text, unit = parts[1], SizeUnit(parts[2])
	}
	n, ok := number(text)
	if n *= unit; !ok || n < 1 || n > 1<<30 || unit == 1 && n != math.Trunc(n) {
		e.fail(f, `must be a size from 1 byte to 1GiB, such as 65536 or "8MiB"`)
		return 0
	}
	return int(n)
}

// maxDuration keeps sums and doublings of durations far from overflow.
const maxDuration = 365 * 24 * time.Hour

// duration reads text such as "1m30s", or a bare number of units. Zero is valid.
func (e *entry) duration(f field, unit time.Duration) (events.Duration, bool) {
	if !f.set() {
		return 0, false
	}
	text := e.word(f)
	d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	nanos, ok := float64(d), err == nil
	if n, bare := number(text); bare {
		nanos, ok = math.Round(n*float64(unit)), true
	}
	if !ok || nanos < 0 || nanos > float64(maxDuration) {
		e.fail(f, `must be a duration of at most a year, such as "30s" or "1h30m", and not negative`)
		return 0, false
	}
	return events.Duration(nanos), true
}
