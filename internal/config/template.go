package config

import (
	"slices"
	"strings"
)

// TakesScript reports whether a command line's program reads "$(...)" by itself, as `sh -c` does.
func TakesScript(words []string) bool { return slices.ContainsFunc(words, scriptWord.MatchString) }

// Template writes a value of the generic dialect from parts that are, in turn, literal text and
// a placeholder. It reports false if the text cannot be kept from being read as a placeholder.
// inScript is for the arguments of a command that [TakesScript].
func Template(parts []string, inScript bool) (string, bool) {
	const standIn = "\x01"
	var value, trialValue, meant string
	for i, part := range parts {
		if i%2 == 1 {
			value, trialValue, meant = value+part, trialValue+"${X}", meant+standIn
			continue
		}
		escaped := strings.ReplaceAll(part, "${", "$${")
		if !inScript {
			escaped = strings.ReplaceAll(escaped, "$(", "$$(")
		}
		value, trialValue, meant = value+escaped, trialValue+escaped, meant+part
	}
	if shellForm.MatchString(trialValue) {
		value, trialValue = strings.Replace(value, "$", "$$", 1), strings.Replace(trialValue, "$", "$$", 1)
	}
	doc := &document{Options: Options{LookupEnv: func(name string) (string, bool) { return standIn, name == "X" }}}
	trial := entry{doc: doc, inScript: inScript, origins: map[string]string{}}
	return value, trial.expand(field{}, trialValue) == meant && len(trial.faults) == 0
}
