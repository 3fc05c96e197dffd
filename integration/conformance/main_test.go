//go:build conformance

// Package conformance_test runs the official MCP conformance suite against the
// built binary.
package conformance_test

import (
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
