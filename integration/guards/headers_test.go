package guards_test

var headerGuards = []guard{
	{"F4", "toolberth's token is not forwarded", "integration", "TestHeadersAreForwardedThroughAGatewayButNeverItsToken",
		edit("internal/forward/forward.go", "case !holdsSecret(value, secrets):", "default:")},
	{"F4", "a worker forwards only what is listed", "workers", "TestAWorkerForwardsOnlyTheListedHeadersWhateverIsSent",
		edit("workers/internal/calls/forward.go", "if len(r.Headers) == 0 {", "if true {")},
	{"F4", "forwarded headers are struck", "workers", "TestForwardedHeadersGoWithOneCallAndIntoNoError",
		edit("internal/redact/secrets.go", "s.tokens, s.forwarded)", "s.tokens)")},
	{"F4", "a command's output is a secret", "internal/config", "TestCommandsFillInTheirPlaces",
		edit("internal/config/expand/placeholder.go", "return x.Secrets.Add(text, commandShown)", "return text")},
}
