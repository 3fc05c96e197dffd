package waittest

import (
	"flag"
	"runtime"
	"strconv"
)

// Overlap runs at least four parallel tests at once, for a package whose tests mostly wait for
// heartbeats and processes. Call it in TestMain. -parallel still overrides it.
func Overlap() {
	_ = flag.Set("test.parallel", strconv.Itoa(max(runtime.GOMAXPROCS(0), 4)))
}
