package guards_test

var toolsetGuards = []guard{
	{"W1", "an exclusion wins", "internal/toolset", "TestAnExclusionWinsWhereverItStands",
		edit("internal/toolset/set.go", "if excludes {\n\t\t\t\treturn false", "if excludes {\n\t\t\t\tcontinue")},
	{"W1", "a URL's set is added to the token's", "internal/gateway", "TestATokensToolSetCanOnlyBeNarrowed",
		edit("internal/access/toolsets.go", "append(slices.Clip(c.sets), set)", "append(slices.Clip(c.sets[:0]), set)")},
	{"W1", "a connected client is told", "internal/gateway", "TestAConnectedClientFollowsItsToolSet",
		edit("internal/gateway/catalog/listener.go", "l.watchToolsets(ctx)", "")},
	{"W1", "the first release refuses a grant with a set", "internal/access", "TestTheFirstReleaseRefusesATokenOrGrantWithAToolSet",
		edit("internal/access/grant.go", `if t.Toolset != "" {`, "if false {")},
}
