package cli

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// checkRepeatedFlags refuses a command line that gives two values to a flag that holds one.
// A role only warns, since service files and entry points overrule their own defaults so.
// No value is shown, for it may be a password.
func checkRepeatedFlags(cmd *cobra.Command, ui *console, args []string) error {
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
		if !slices.Contains([]string{"serve", "worker", "gateway", "demo"}, cmd.Name()) {
			return fmt.Errorf("--%s takes one value, and is given two", name)
		}
		ui.log.Warn("a flag that takes one value is given two; the last counts", "flag", "--"+name)
	}
	return nil
}
