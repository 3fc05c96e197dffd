// Package integration_test tests the built binary from outside.
package integration_test

import (
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestMain(m *testing.M) {
	waittest.Overlap()
	harness.Main(m)
}

// sure unwraps what cannot fail short of a bug in the test.
func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
