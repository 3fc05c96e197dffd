// Package waittest has the waits that tests share. Each fails the test in the end,
// so that it says what it waited for.
package waittest

import (
	"testing"
	"time"
)

// Patience is how long a test waits for something that should happen.
const Patience = 30 * time.Second

// Until waits until done is true, for a condition that nothing announces.
func Until(tb testing.TB, what string, done func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("timed out waiting: %s", what)
		}
	}
}

// Receive returns the next value from a channel.
func Receive[T any](tb testing.TB, from <-chan T) (value T) {
	tb.Helper()
	select {
	case value = <-from:
	case <-time.After(Patience):
		tb.Fatalf("no %T came", value)
	}
	return value
}
