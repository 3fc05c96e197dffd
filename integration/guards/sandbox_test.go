package guards_test

var sandboxGuards = []guard{
	{"B1", "a child is started in its sandbox", "integration", "TestASandboxedServerCannotReadTheKeyWriteOutsideOrReachAListener",
		edit("internal/upstream/child/child.go", "if c.Sandbox != nil {", "if c.Sandbox != nil && path == \"\" {")},
	{"B1", "the worker names its secret files", "integration", "TestASandboxedServerCannotReadTheKeyWriteOutsideOrReachAListener",
		edit("internal/node/worker.go", "o.SecretFiles = slices.Concat(o.SecretFiles, s.fleet.options.SecretFiles())", "")},
	{"B1", "a link to a secret file cannot be replaced", "internal/upstream/sandbox", "TestSecretFilesAreLeftOutOfAListedFolder",
		edit("internal/upstream/sandbox/plan_linux.go", "append(append(p.fixed, target), links...)", "append(append(p.fixed, target), links[:0]...)")},
	{"B1", "no network means no socket", "internal/upstream/sandbox", "TestAChildHasTheNetworkOnlyIfAllowedAndNoSocketOfOthers",
		edit("internal/upstream/sandbox/box_linux.go", "newFilter(b.network,", "newFilter(true,")},
}
