// Package rules judges a tool call by its server's rules. It does no I/O.
package rules

import (
	"fmt"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/glob"
)

// Verdict is what the rules say of one call. Verdicts can be compared.
type Verdict struct {
	Action events.RuleAction
	// Rule is the place of the rule that decided among its server's, from 1. It is 0 if none did.
	Rule int
	// Reason is the rule's own, or why the call could not be judged. It never quotes an argument.
	Reason      string
	SelfApprove bool
}

// Judge returns the verdict on a call of a tool.
func Judge(list []events.Rule, tool string) Verdict {
	for i, rule := range list {
		switch {
		case len(rule.Tools) > 0 && !glob.Match(rule.Tools, tool):
		case rule.When != "":
			return Verdict{Action: events.RuleDeny, Rule: i + 1, Reason: "its condition could not be evaluated"}
		default:
			return Verdict{Action: rule.Then, Rule: i + 1, Reason: rule.Reason, SelfApprove: rule.SelfApprove}
		}
	}
	return Verdict{Action: events.RuleAllow}
}

// Denial returns the error of a call that the verdict keeps from a server.
func (v Verdict) Denial(server string) *events.Error {
	message := fmt.Sprintf("rule %d of server %q denies this call", v.Rule, server)
	if v.Reason != "" {
		message += ": " + v.Reason
	}
	return &events.Error{Code: events.Denied, Message: message, Rule: v.Rule}
}
