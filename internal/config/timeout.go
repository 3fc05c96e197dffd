package config

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
)

const (
	// mostSeconds is the longest timeout that people write in seconds.
	mostSeconds = 3600
	// zedLongest is what Zed cuts a timeout to.
	zedLongest = events.Duration(10 * time.Minute)
)

// readTimeout reads "timeout", whose unit and meaning differ from client to client.
func (e *entry) readTimeout() {
	l, client := &e.spec.Limits, e.doc.dialect
	if !e.doc.guessed {
		l.Call = cmp.Or(l.Call, events.Duration(client.callTimeout))
	}
	f := e.keys.take("timeout")
	inherited := !f.set() && client.timeoutSetting != ""
	if inherited {
		f = e.setting(client.timeoutSetting)
	}
	n := bareNumber(f)
	unit := client.timeoutUnit
	// Other clients write the keys from which a dialect is guessed, with another unit.
	if unit == 0 || e.doc.guessed && unit == time.Second && n > mostSeconds {
		unit = unitBySize(n)
	}
	d, ok := e.looseDuration(f, unit)
	if ok && n > 0 && (client.timeoutUnit == 0 || e.doc.guessed) {
		const doubt = `has a unit that the file does not show, and is taken as %s; write it with one, such as "%[1]s"`
		e.note(f, doubt, d.Std())
		e.guesses = append(e.guesses, f.remark(doubt, d.Std()))
	}
	switch usual := e.spec.EffectiveLimits(); {
	case !ok:
	case d == 0:
		e.note(f, "is zero, so the default applies")
	case client.timeoutIsForStart:
		if !inherited || d > usual.Listing {
			l.Page, l.Listing = d, d
		}
		if d > usual.Connect {
			l.Connect = d
		}
		if d > usual.Call {
			l.Call = d
		}
	case client.name == zed && n > mostSeconds:
		l.Call = zedLongest
		e.note(f, "is cut to %s, as Zed does", l.Call.Std())
	case client.name == kiro && d > usual.Connect: // it is for calls or for starting, by the version
		l.Connect, l.Call = d, d
	default:
		l.Call = d
	}
}

// unitBySize takes a number for seconds if it is small, or is like 1800: round in
// minutes, and odd in milliseconds.
func unitBySize(n float64) time.Duration {
	if n < 1000 || n <= mostSeconds && math.Mod(n, 600) == 0 && math.Mod(n, 1000) != 0 {
		return time.Second
	}
	return time.Millisecond
}

// bareNumber returns the value of a number with no unit, or zero.
func bareNumber(f field) float64 {
	if !f.is(scalar) {
		return 0
	}
	if n, ok := number(strings.TrimSpace(f.text)); ok {
		return n
	}
	return 0
}

// looseDuration is duration for a key whose name does not give the unit, so it
// says how a bare number was read.
func (e *entry) looseDuration(f field, unit time.Duration) (events.Duration, bool) {
	name := "seconds"
	if unit == time.Millisecond {
		name = "milliseconds"
	}
	d, ok := e.duration(f, unit)
	if ok && bareNumber(f) > 0 {
		e.note(f, "has no unit, and is read as %s: %s", name, d.Std())
	}
	return d, ok
}
