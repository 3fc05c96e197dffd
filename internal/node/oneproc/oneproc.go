// Package oneproc has `toolberth stdio` start on one processor. Each processor has memory of
// its own for every size of object, and the libraries' initialisation touches it on all that
// it runs on. A laptop has dozens of these processes, and most only carry lines.
//
// It imports so little that it is initialised before those libraries.
package oneproc

import (
	"os"
	"runtime"
)

// usual is the number of processors to go back to. At 0, nothing was changed.
var usual int

func init() {
	if len(os.Args) > 1 && os.Args[1] == "stdio" {
		usual = runtime.GOMAXPROCS(1)
	}
}

// Undo is for a stdio process that turns out to have a gateway of its own.
func Undo() { runtime.GOMAXPROCS(usual) }
