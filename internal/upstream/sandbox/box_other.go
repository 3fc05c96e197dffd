//go:build !linux

package sandbox

import (
	"os/exec"
	"runtime"
)

// Supported reports why this machine can enforce no sandbox.
func Supported() error {
	return errorf("the sandbox needs Linux, and this is %s; run the server in a container and remove the key", runtime.GOOS)
}

// Check reports why [New] fails.
func Check(Child) (split []string, err error) { return nil, Supported() }

// Box is never made on this system.
type Box struct{}

// New fails.
func New(Child) (*Box, error) { return nil, Supported() }

// Inherit returns nothing.
func (*Box) Inherit(map[string]string) map[string]string { return nil }

// Start fails.
func (*Box) Start(*exec.Cmd) error { return Supported() }

// Close does nothing.
func (*Box) Close() {}
