package expand

import (
	"strings"

	"github.com/toolberth/toolberth/internal/config/field"
)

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
	var r field.Reader
	trial := New(&r, Scope{LookupEnv: func(name string) (string, bool) { return standIn, name == "X" }})
	trial.inScript = inScript
	return value, trial.Expand(field.Field{}, trialValue) == meant && len(r.Faults) == 0
}
