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
