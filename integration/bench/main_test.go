//go:build bench

// Package bench_test measures the built binary against its targets.
package bench_test

import (
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
)

func TestMain(m *testing.M) {
	playRole()
	harness.Main(m)
}
