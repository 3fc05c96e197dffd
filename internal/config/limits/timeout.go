package limits

import (
	"cmp"
	"math"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/config/dialect"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/layout"
)

const (
	// mostSeconds is the longest timeout that people write in seconds.
	mostSeconds = 3600
	// zedLongest is what Zed cuts a timeout to.
	zedLongest = events.Duration(10 * time.Minute)
)

// readTimeout reads "timeout", whose unit and meaning differ from client to client.
func readTimeout(r *field.Reader, keys *field.Keys, file *layout.File, spec *events.Spec) {
	l, client := &spec.Limits, file.Dialect
	if !client.Guessed {
		l.Call = cmp.Or(l.Call, events.Duration(client.CallTimeout))
	}
	f := keys.Take("timeout")
	inherited := !f.Set() && client.TimeoutSetting != ""
	if inherited {
		f = file.Setting(client.TimeoutSetting)
	}
	n := field.BareNumber(f)
	unit := client.TimeoutUnit
	// Other clients write the keys from which a dialect is guessed, with another unit.
	if unit == 0 || client.Guessed && unit == time.Second && n > mostSeconds {
		unit = unitBySize(n)
	}
	d, ok := r.LooseDuration(f, unit)
	if ok && n > 0 && (client.TimeoutUnit == 0 || client.Guessed) {
		const doubt = `has a unit that the file does not show, and is taken as %s; write it with one, such as "%[1]s"`
		r.Warn(f.Remark(doubt, d.Std()))
	}
	switch usual := spec.EffectiveLimits(); {
	case !ok:
	case d == 0:
		r.Note(f, "is zero, so the default applies")
	case client.TimeoutIsForStart:
		if !inherited || d > usual.Listing {
			l.Page, l.Listing = d, d
		}
		if d > usual.Connect {
			l.Connect = d
		}
		if d > usual.Call {
			l.Call = d
		}
	case client.Name == dialect.Zed && n > mostSeconds:
		l.Call = zedLongest
		r.Note(f, "is cut to %s, as Zed does", l.Call.Std())
	case client.Name == dialect.Kiro && d > usual.Connect: // it is for calls or for starting, by the version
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
