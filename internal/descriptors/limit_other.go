//go:build !unix

package descriptors

import "math"

func processLimit() int { return math.MaxInt32 }
