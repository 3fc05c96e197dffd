package guards_test

var onUseGuards = []guard{
	{"P8", "a new owner starts nothing", "workers", "TestANewOwnerLeavesAServerAsleepAndItsCatalogCurrent",
		edit("workers/internal/placement/choose.go", "if registry.MaySleep(r) {", "if false {")},
	{"P8", "a call waits for the start-up", "workers", "TestCallsStartASleepingServerOnceAndWaitForItsStartUp",
		edit("workers/internal/connections/slot.go", "limit = startUpLimit(settings.Limits)", "")},
	{"P8", "a request keeps it awake", "workers/internal/reconcile", "TestAServerDoesNotSleepUnderARequestOrARefresh",
		edit("workers/internal/reconcile/schedule_sleep.go", "if f.use.Busy {", "if false {")},
	{"P8", "only earlier users are told", "workers", "TestOnlyThoseWhoUsedAnEarlierChildAreToldOfLostState",
		edit("workers/internal/connections/sleep.go", "slices.Contains(u.earlier, user)", "true")},
	{"F4", "errors have no login link", "internal/upstream/output", "TestALoginLinkIsFoundWholeAndKeptOutOfErrors",
		edit("internal/upstream/output/output.go", "withoutLoginLinks(c.text())", "c.text()")},
}
