package cli

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/config"
)

// sizeFlag is an amount of memory, in bytes.
type sizeFlag int64

func (f *sizeFlag) addInFlight(cmd *cobra.Command) {
	*f = budget.Default
	cmd.Flags().Var(f, "max-in-flight", "most `bytes` of arguments and results that the process holds at once")
}

func (f *sizeFlag) Type() string { return "bytes" }

func (f *sizeFlag) String() string {
	if *f > 0 && *f%(1<<20) == 0 {
		return strconv.FormatInt(int64(*f>>20), 10) + "MiB"
	}
	return strconv.FormatInt(int64(*f), 10)
}

func (f *sizeFlag) Set(text string) error {
	unit := strings.TrimLeft(text, "0123456789.")
	number, err := strconv.ParseFloat(strings.TrimSuffix(text, unit), 64)
	scale := config.SizeUnit(strings.TrimSpace(unit))
	switch size := number * scale; {
	case err != nil || scale == 0 || size > math.MaxInt64/4:
		return errors.New("give a number of bytes, or a size such as 512MiB, 2GiB or 500MB")
	case size < budget.Least:
		return errors.New("it must be at least 1MiB")
	default:
		*f = sizeFlag(size)
		return nil
	}
}
