package guards_test

var spillGuards = []guard{
	{"G2", "a result is its token's alone", "internal/gateway", "TestAnyGatewayReadsALargeResultForItsCallerAlone",
		edit("internal/gatewaybus/spills.go", "case err != nil || h.Token != token:", "case err != nil:")},
	{"G2", "shortened content is validated", "internal/gateway/spill", "TestStructuredContentStillFitsItsSchema",
		edit("internal/gateway/spill/structured.go", "if valid != nil && valid(form) {", "if valid != nil {")},
	{"G2", "a schema that no summary fits is not offered", "internal/gateway", "TestTheReaderComesAndGoesWithSpillOver",
		edit("internal/gateway/catalog/spill.go", `return []rawjson.Member{rawjson.Remove("outputSchema")}`, "return nil")},
	{"G2", "stored results make way for tasks", "internal/store", "TestSpillsKeepToTheirCapsAndMakeWayForTasks",
		edit("internal/store/spills.go", `errors.Is(err, errFull) && t.Purge(ctx, spillPrefix+">") == nil`, "false")},
}
