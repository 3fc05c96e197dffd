package cli

import (
	"io"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// warnOfRepeatedFlags tells of a flag that holds one value and is given two. It is no error,
// since aliases, scripts and service files overrule their own defaults so.
// No value is shown, for it may be a password.
func warnOfRepeatedFlags(cmd *cobra.Command, ui *console, args []string) {
	again := pflag.NewFlagSet(cmd.Name(), pflag.ContinueOnError)
	again.SetOutput(io.Discard)
	again.AddFlagSet(cmd.Flags())
	values := map[string]string{}
	var repeated []string
	// This sets nothing, and cobra has already refused a line that does not parse.
	_ = again.ParseAll(args, func(flag *pflag.Flag, value string) error {
		_, holdsMany := flag.Value.(pflag.SliceValue)
		if old, given := values[flag.Name]; given && old != value && !holdsMany && !slices.Contains(repeated, flag.Name) {
			repeated = append(repeated, flag.Name)
		}
		values[flag.Name] = value
		return nil
	})
	for _, name := range repeated {
		ui.log.Warn("a flag that takes one value is given two; the last counts", "flag", "--"+name)
	}
}
