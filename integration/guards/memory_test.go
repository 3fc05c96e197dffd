package guards_test

var memoryGuards = []guard{
	{"S3", "a caller has only a share", "internal/budget", "TestOneCallerLeavesRoomForOthersAndForSmallCalls",
		edit("internal/budget/budget.go", "case open && own <= min(b.sixteenths(c.share), free):", "case free >= 0:")},
	{"S3", "one call goes ahead", "internal/budget", "TestCallsThatGrowTogetherAllFinishWithinTheLimit",
		edit("internal/budget/budget.go", "case a.ahead[p] != nil && a.ahead[p] != r:", "case true:")},
	{"S3", "a dropped result has run", "internal/budget", "TestOnlyArgumentsAreRefusedAsNotRun",
		edit("internal/budget/meter.go", "e.Ran = m.part == result", "")},
	{"S3", "places are shared", "internal/budget", "TestOneClaimantCannotTakeEveryPlace",
		edit("internal/budget/places.go", "p.held[c] >= 3*p.free", "p.free == 0")},
	{"S3", "a stalled client is cut off", "internal/stall", "TestOnlyAClientThatMakesNoProgressIsCutOff",
		edit("internal/stall/stall.go", "time.Now().Add(g.limit)", "time.Now().Add(1000 * g.limit)")},
	{"S3", "a revoked client is cut off", "internal/stall", "TestAClientIsCutOffWhenItsTokenEnds",
		edit("internal/stall/stall.go", "context.AfterFunc(g.token, g.cut)", "context.AfterFunc(g.token, func() {})")},
	{"S3", "the gateway counts uploads", "internal/gateway", "TestACallerWithNoRoomIsToldWhetherItsCallRan",
		edit("internal/gateway/memory.go", "limit, &r.upload)", "limit, nil)")},
	{"S3", "a worker counts results", "workers", "TestAWorkerHasABudgetOfItsOwn",
		edit("workers/internal/calls/send.go", " Held: r.Held(),", "")},
}
