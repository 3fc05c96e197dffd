package events

// Rule decides some of a server's tool calls. The first of [Spec.Rules] that matches a
// call decides it, and a call that none matches is allowed.
type Rule struct {
	// Tools has globs of the server's own names for its tools. With none, the rule is for all.
	Tools []string `json:"tools,omitempty"`
	// When is a condition in CEL over args, tool and caller. An empty one always holds.
	When string     `json:"when,omitempty"`
	Then RuleAction `json:"then"`
	// Reason is told to the caller, and to whoever is asked for approval.
	Reason string `json:"reason,omitempty"`
	// SelfApprove lets an admin decide a call of her own that the rule holds.
	SelfApprove bool `json:"selfApprove,omitempty"`
}

// RuleAction is what a [Rule] does with a call that it matches.
type RuleAction string

// The actions.
const (
	RuleAllow RuleAction = "allow"
	RuleDeny  RuleAction = "deny"
	// RuleApprove holds the call until a person allows it.
	RuleApprove RuleAction = "approve"
)
