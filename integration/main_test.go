// Package integration_test tests the built binary from outside.
package integration_test

import (
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
