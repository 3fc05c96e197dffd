package field

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/config/tree"
	"github.com/toolberth/toolberth/internal/lazyregexp"
)

var (
	decimal  = lazyregexp.New(`^[+-]?\d+(\.\d*)?([eE][+-]?\d+)?$`)
	withUnit = lazyregexp.New(`^([\d.]+)\s*([A-Za-z]+)$`)
)

// Number parses a decimal number.
func Number(text string) (float64, bool) {
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil && decimal.MatchString(text)
}

// BareNumber returns the value of a number with no unit, or zero.
func BareNumber(f Field) float64 {
	if !f.Is(tree.Scalar) {
		return 0
	}
	if n, ok := Number(strings.TrimSpace(f.Text)); ok {
		return n
	}
	return 0
}

// Count returns a whole number from 1 to most, or 0 if f is absent or is none.
func (r *Reader) Count(f Field, most int) int {
	if !f.Set() {
		return 0
	}
	n, ok := Number(r.Word(f))
	if !ok || n < 1 || n > float64(most) || n != math.Trunc(n) {
		r.Fail(f, "must be a whole number from 1 to %d", most)
		return 0
	}
	return int(n)
}

var sizeUnits = map[string]float64{"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30}

// SizeUnit returns the bytes in a unit such as MiB, in a file or a flag, or 0 if it is none.
func SizeUnit(name string) float64 { return sizeUnits[strings.ToLower(name)] }

// Size returns a number of bytes, or 0 if f is absent or is none.
func (r *Reader) Size(f Field) int {
	if !f.Set() {
		return 0
	}
	text, unit := r.Word(f), 1.0
	if parts := withUnit.FindStringSubmatch(text); parts != nil {
		text, unit = parts[1], SizeUnit(parts[2])
	}
	n, ok := Number(text)
	if n *= unit; !ok || n < 1 || n > 1<<30 || unit == 1 && n != math.Trunc(n) {
		r.Fail(f, `must be a size from 1 byte to 1GiB, such as 65536 or "8MiB"`)
		return 0
	}
	return int(n)
}

// maxDuration keeps sums and doublings of durations far from overflow.
const maxDuration = 365 * 24 * time.Hour

// Duration reads text such as "1m30s", or a bare number of units. Zero is valid.
func (r *Reader) Duration(f Field, unit time.Duration) (events.Duration, bool) {
	if !f.Set() {
		return 0, false
	}
	text := r.Word(f)
	d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	nanos, ok := float64(d), err == nil
	if n, bare := Number(text); bare {
		nanos, ok = math.Round(n*float64(unit)), true
	}
	if !ok || nanos < 0 || nanos > float64(maxDuration) {
		r.Fail(f, `must be a duration of at most a year, such as "30s" or "1h30m", and not negative`)
		return 0, false
	}
	return events.Duration(nanos), true
}

// LooseDuration is [Reader.Duration] for a key whose name does not give the unit, so it
// says how a bare number was read.
func (r *Reader) LooseDuration(f Field, unit time.Duration) (events.Duration, bool) {
	name := "seconds"
	if unit == time.Millisecond {
		name = "milliseconds"
	}
	d, ok := r.Duration(f, unit)
	if ok && BareNumber(f) > 0 {
		r.Note(f, "has no unit, and is read as %s: %s", name, d.Std())
	}
	return d, ok
}
