//go:build !unix

package quickio

import "errors"

// Supported says whether [ReadNow] works on this system.
const Supported = false

// ReadNow fails on this system.
func ReadNow(uintptr, []byte) (int, error) { return 0, errors.ErrUnsupported }

func writeNow(uintptr, []byte) (int, error) { return 0, errors.ErrUnsupported }
