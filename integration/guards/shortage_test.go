package guards_test

var shortageGuards = []guard{
	{"S1", "the store restarts", "integration", "TestAMomentWithoutDescriptorsEndsByItself",
		edit("internal/embedded/heal.go", "err := s.restart()", "var err error")},
	{"S1", "it waits for room for the second copy", "integration", "TestAStoreIsNotRestartedUntilItsSecondCopyHasRoom",
		edit("internal/embedded/heal.go", "extra = s.checkBytes()", "extra = 0")},
	{"S1", "it waits for the cause to end", "integration", "TestAFullDiskIsToldAndEndsByItself",
		edit("internal/embedded/heal.go", "if s.canRestart() {", "if true {")},
	{"S1", "the reserve", "internal/descriptors", "TestNoUseTakesTheReserveOrAnothersShare",
		edit("internal/descriptors/budget.go", "return limit - min(max(limit/8, 64), 1024, limit/2)", "return limit")},
	{"S1", "the listeners count their connections", "integration", "TestSilentConnectionsCostTheStoreAndTokenHoldersNothing",
		edit("internal/descriptors/listener.go", "if b.held[stranger] <= size/2 && b.fitsLocked(stranger, 1, size) {", "if size > 0 {")},
	{"S1", "a refused dial ends no connection", "integration", "TestChildrenAndCallsStopShortOfTheStoresDescriptors",
		edit("internal/upstream/errors.go", " && !shortOfDescriptors(err)", "")},
}
