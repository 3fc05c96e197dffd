package access

import (
	"strings"

	"github.com/toolberth/toolberth/events"
)

// outputMark is what package upstream puts between a child's failure and the last
// lines that the child printed.
const outputMark = "; its last output:"

// Reason returns a failure's text as the caller may read it: what a child printed
// before it failed is for admins.
func (c *Caller) Reason(text string) string {
	if !c.May(SeeOutput, Target{}) {
		return WithoutOutput(text)
	}
	return text
}

// WithoutOutput returns a failure's text without what a child printed.
func WithoutOutput(text string) string {
	text, _, _ = strings.Cut(text, outputMark)
	return text
}

// Failure is [Caller.Reason] for an error, which may be nil and is not changed.
func (c *Caller) Failure(e *events.Error) *events.Error {
	if e == nil {
		return nil
	}
	cut := *e
	cut.Message = c.Reason(e.Message)
	return &cut
}

// CallError returns the error of a server's call if the caller may read it, or else nil. It is for
// the one who made the call, and for the admins who cover its tool unless it came from a personal account.
func (c *Caller) CallError(server string, e *events.CallError) *events.CallError {
	if e == nil {
		return nil
	}
	target := Server(server)
	if e.Kind == events.Tool {
		target = Tool(server, e.Name)
	}
	if e.Caller == c.Name && c.May(Use, target) || !e.Personal && c.May(SeeOutput, target) {
		return e
	}
	return nil
}
