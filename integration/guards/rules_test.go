package guards_test

var ruleGuards = []guard{
	{"A2", "a key twice denies", "integration", "TestRulesBindEveryFrontDoor",
		edit("internal/rules/object.go", "return errKeyTwice", "return nil")},
	{"A2", "a rule that fails denies", "internal/rules", "TestARuleThatFailsToEvaluateDeniesAndQuotesNoArgument",
		edit("internal/rules/condition.go", "return false, c.explain(err)", "return false, nil")},
	{"A2", "a key in another case denies", "internal/rules", "TestWhatAServerCouldReadDifferentlyDenies",
		edit("internal/rules/object.go", "*o.doubt = errKeyCase", "return nil, false")},
	{"A2", "a call that waited is judged again", "workers", "TestNewRulesKeepTheChildAndBindTheCallsAndTasksThatWait",
		edit("workers/internal/calls/pipeline.go", "judgeAgain(o.Bodies),", "")},
}
