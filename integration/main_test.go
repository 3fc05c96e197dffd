// Package integration_test tests the built binary from outside.
package integration_test

import (
	"flag"
	"runtime"
	"strconv"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for heartbeats and processes. -parallel still overrides this.
	_ = flag.Set("test.parallel", strconv.Itoa(max(runtime.GOMAXPROCS(0), 4)))
	harness.Main(m)
}

// sure unwraps what cannot fail short of a bug in the test.
func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
