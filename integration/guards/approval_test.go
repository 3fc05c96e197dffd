package guards_test

var approvalGuards = []guard{
	{"A3", "only the first decision counts", "workers", "TestAnAllowedCallRunsOnlyOnceItsCallerIsHeardFrom",
		edit("workers/internal/tasks/approval.go", " && r.Approval.Decision == nil", "")},
	{"A3", "nobody allows her own call", "workers", "TestOnlyAnotherAdminOfTheTenantAllowsAHeldCall",
		edit("workers/internal/tasks/approval_decide.go", "d.Allowed && r.ownTo(in.Caller)", "false")},
	{"A3", "the definition is checked before the call is sent", "workers", "TestAnApprovalIsForTheDefinitionThatWasShown",
		edit("workers/internal/calls/approval.go", "tool.Sum != r.Approved.Definition", `tool.Sum == ""`)},
	{"A3", "an allowed call waits for its caller", "workers", "TestAnAllowedCallRunsOnlyOnceItsCallerIsHeardFrom",
		edit("workers/internal/tasks/approval_decide.go", "r.attended() || r.release()", "r.release()")},
}
