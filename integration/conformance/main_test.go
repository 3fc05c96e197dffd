//go:build conformance

// Package conformance_test runs the official MCP conformance suite against the
// built binary.
package conformance_test

import (
	"os"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
)

func TestMain(m *testing.M) {
	if scenario := os.Getenv("MCP_CONFORMANCE_SCENARIO"); scenario != "" {
		os.Exit(playClient(scenario, os.Args[1]))
	}
	harness.Main(m)
}
