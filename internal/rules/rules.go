// Package rules judges a tool call by its server's rules. It does no I/O.
//
// condition.go compiles CEL, and cost.go bounds its work. json.go reads a call's params in
// the one way that every server does, or refuses them, and variables.go gives them to CEL.
package rules

import (
	"errors"
	"fmt"
	"slices"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/glob"
)

// The limits on a server's rules.
const (
	MaxRules          = 100
	MaxConditionBytes = 4 << 10
	MaxReasonBytes    = 1 << 10
)

// Set is a server's rules, compiled. It is safe for concurrent use.
type Set struct{ rules []rule }

type rule struct {
	events.Rule
	when *condition // nil if it always holds
}

// Compile returns the rules ready for use, or the first fault in them.
func Compile(list []events.Rule) (*Set, error) {
	if len(list) > MaxRules {
		return nil, fmt.Errorf("there are %d rules, and the limit is %d", len(list), MaxRules)
	}
	set := &Set{rules: make([]rule, len(list))}
	for i, r := range list {
		when, err := compileRule(r)
		if err != nil {
			return nil, fmt.Errorf("rule %d: %w", i+1, err)
		}
		set.rules[i] = rule{r, when}
	}
	return set, nil
}

// Check reports why a spec's rules cannot be used.
func Check(spec *events.Spec) error {
	_, err := Compile(spec.Rules)
	return err
}

func compileRule(r events.Rule) (*condition, error) {
	switch {
	case r.Then != events.RuleAllow && r.Then != events.RuleDeny && r.Then != events.RuleApprove:
		return nil, errors.New(`"then" must be one of allow, deny, approve`)
	case len(r.Reason) > MaxReasonBytes:
		return nil, fmt.Errorf(`"reason" is longer than %d bytes`, MaxReasonBytes)
	case slices.Contains(r.Tools, ""):
		return nil, errors.New(`"tools" has an empty name`)
	case r.When == "":
		return nil, nil
	}
	when, err := compileCondition(r.When)
	if err != nil {
		return nil, fmt.Errorf(`"when" %w`, err)
	}
	return when, nil
}

// ReadsAnnotations reports whether any rule may look at [Call.Annotations].
func (s *Set) ReadsAnnotations() bool {
	return slices.ContainsFunc(s.rules, func(r rule) bool { return r.when != nil && r.when.readsAnnotations })
}

// Call is what rules see of a call.
type Call struct {
	// Tool is the server's own name for it, and Annotations the JSON of its annotations, if any.
	Tool, Annotations string
	// Params are those of tools/call, as they are sent.
	Params []byte
	Caller string
	Groups []string
	// Unknown is for a call of the past, of which only part was recorded.
	Unknown Unknown
}

// Unknown says which parts of a [Call] are missing.
type Unknown struct{ Arguments, Annotations, Groups bool }

// Undecided is the action of a verdict that depends on what is [Unknown].
const Undecided events.RuleAction = "undecided"

// Verdict is what the rules say of one call. Verdicts can be compared.
type Verdict struct {
	Action events.RuleAction
	// Rule is the place of the rule that decided among its server's, from 1. It is 0 if none did.
	Rule int
	// Reason is the rule's own, or why the call could not be judged. It never quotes an argument.
	Reason      string
	SelfApprove bool
}

// Judge returns the verdict of the first rule that matches, or allows the call if none does.
// A rule that cannot tell whether it matches denies.
func (s *Set) Judge(call Call) Verdict {
	e := &evaluation{call: call}
	for i, r := range s.rules {
		if len(r.Tools) > 0 && !glob.Match(r.Tools, call.Tool) {
			continue
		}
		switch matches, err := r.matches(e); {
		case errors.As(err, new(unknownError)):
			return Verdict{Action: Undecided, Rule: i + 1, Reason: err.Error()}
		case err != nil:
			return Verdict{Action: events.RuleDeny, Rule: i + 1, Reason: "it cannot be judged, since " + err.Error()}
		case matches:
			return Verdict{Action: r.Then, Rule: i + 1, Reason: r.Reason, SelfApprove: r.SelfApprove}
		}
	}
	return Verdict{Action: events.RuleAllow}
}

func (r rule) matches(e *evaluation) (bool, error) {
	// A person who is asked must not be shown what the server would read differently, either.
	if r.when != nil || r.Then == events.RuleApprove {
		if err := e.readArguments(); err != nil {
			return false, err
		}
	}
	if r.when == nil {
		return true, nil
	}
	return r.when.holds(e)
}

// Denial returns the error of a call that the verdict keeps from a server.
func (v Verdict) Denial(server string) *events.Error {
	message := fmt.Sprintf("rule %d of server %q denies this call", v.Rule, server)
	if v.Reason != "" {
		message += ": " + v.Reason
	}
	return &events.Error{Code: events.Denied, Message: message, Rule: v.Rule}
}
