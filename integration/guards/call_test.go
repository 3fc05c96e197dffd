package guards_test

var callGuards = []guard{
	{"X1", "only what did not run is sent again", "workers", "TestACallCutOffRanOnceAndItsOutcomeIsUnknown",
		edit("workers/internal/calls/resend.go", "case reply.Error.NotRun():", "case true:")},
	{"X1", "an opted-in tool is repeated once", "workers", "TestOnlyAnOptedInToolIsSentAgainAndOnlyOnce",
		edit("workers/internal/calls/resend.go", "repeated = true", "")},
	{"X1", "the HTTP client repeats nothing", "internal/upstream", "TestLargeCallCutShortOnAReusedSocketRunsOnce",
		edit("internal/upstream/http.go", `case "Idempotency-Key", "X-Idempotency-Key":`, `case "X-Idempotency-Key":`)},
	{"X2", "progress crosses", "workers", "TestProgressCancellationAndDeadlinesCrossTheBus",
		edit("internal/rpc/remote.go", "if in.Listens {", "if false {")},
	{"X2", "a cancel crosses", "internal/rpc", "TestACallerThatGivesUpCancelsTheRequest",
		edit("internal/rpc/remote.go", "case opCancel:\n\t\tr.cancel()", "case opCancel:")},
	{"X2", "a deadline crosses", "internal/rpc", "TestACallersDeadlineIsTheWorkersToo",
		edit("internal/rpc/remote.go", "if in.Timeout > 0 {", "if false {")},
}
