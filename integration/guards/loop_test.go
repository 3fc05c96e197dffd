package guards_test

var loopGuards = []guard{
	{"R5", "a listener names its fleet", "integration", "TestAFleetRefusesItselfHoweverItIsReached",
		edit("internal/node/fleet_id.go", "w.Header()[loop.Header] = *id.value.Load()", "")},
	{"R5", "a gateway names the fleets behind it", "integration", "TestALoopOfTwoFleetsIsCutAndHeals",
		edit("workers/internal/reconcile/selfproxy.go", "r.Fleets = fleets", "")},
	// The depth limit stays, so that the processes are few.
	{"R5", "a child knows its own file", "integration", "TestStdioDoesNotRunTheFileThatStartedIt",
		edit("internal/node/lineage.go", "lineage.Has); i >= 0", "lineage.Has); i >= 0 && len(lineage) > 1")},
}
