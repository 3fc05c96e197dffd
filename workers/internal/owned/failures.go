package owned

import "github.com/toolberth/toolberth/events"

// Blame says whose fault a failed call seems to be.
type Blame int

// The kinds of blame.
const (
	OnServer Blame = iota
	OnCaller
	// Unclear is an error that the server gave for a call with arguments, in words that tell nothing.
	Unclear
)

// Failure is a call that failed.
type Failure struct {
	events.CallError
	Blame Blame
	// Input is a hash of the call's name and arguments.
	Input uint64
}

// failures is what a server remembers once a call has failed.
type failures struct {
	// doubtful counts the unclear failures in a row that are not yet in the streak, of which last is the latest.
	doubtful int
	last     Failure
}

// note adds a failure to the activity. An unclear one counts against the server, together with
// those before it, if the server has never answered well, or fails for another caller too, or says
// the same whatever it is asked.
func (s *failures) note(a *events.Activity, outcome string, f Failure) {
	counted := 0
	switch f.Blame {
	case OnServer:
		counted = 1
	case OnCaller:
		f.Mistake = true
	case Unclear:
		widespread := s.doubtful > 0 && (f.Caller != s.last.Caller || f.Text == s.last.Text && f.Input != s.last.Input)
		s.doubtful, s.last = s.doubtful+1, f
		if widespread || a.Streak > 0 || a.Calls == a.Failures {
			counted, s.doubtful = s.doubtful, 0
		}
	}
	a.Streak += counted
	if counted > 0 || a.Streak == 0 { // a mistake does not hide why the server fails
		a.LastFailure, a.LastError = outcome, &f.CallError
	}
}
