package field

import "github.com/toolberth/toolberth/internal/config/tree"

// Reader reads the values of one entry. It goes on after a fault, so that one check
// shows everything that is wrong. The zero value is ready for use.
type Reader struct {
	Faults []Fault
	Notes  []tree.Note
	// Warnings repeats the notes that apply and the log show too.
	Warnings []tree.Note
}

// Fault is a reason why an entry cannot be used.
type Fault struct {
	tree.Note
	Cause Cause
}

// Cause says what could end a fault.
type Cause int

const (
	// Wrong is for a fault that every reader of the entry has.
	Wrong Cause = iota
	// Lacking is for one that a local client with other variables, or another folder, may not have.
	Lacking
	// Waiting is for a command that has not been run.
	Waiting
)

// Note tells of something ignored, or of the reading taken where there were two.
func (r *Reader) Note(f Field, format string, args ...any) {
	r.Notes = append(r.Notes, f.Remark(format, args...))
}

// Warn makes a note that apply and the log show too.
func (r *Reader) Warn(n tree.Note) { r.Notes, r.Warnings = append(r.Notes, n), append(r.Warnings, n) }

// Fail makes the entry invalid.
func (r *Reader) Fail(f Field, format string, args ...any) { r.FailAs(Wrong, f, format, args...) }

// FailAs is [Reader.Fail] with a cause.
func (r *Reader) FailAs(cause Cause, f Field, format string, args ...any) {
	r.Faults = append(r.Faults, Fault{f.Remark(format, args...), cause})
}

// Ignore notes why each of the fields has no effect, unless it is absent or empty.
func (r *Reader) Ignore(why string, fields ...Field) {
	for _, f := range fields {
		if f.Is(tree.Scalar) || f.Set() && len(f.Items)+len(f.Members) > 0 {
			r.Note(f, "%s", why)
		}
	}
}
