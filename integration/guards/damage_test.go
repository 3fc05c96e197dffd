package guards_test

var damageGuards = []guard{
	{"S2", "what the store lost is put back", "internal/secondcopy", "TestWhatWasAcknowledgedLastIsInTheCopy",
		edit("internal/secondcopy/check.go", "repair(ctx, s, lost.items, c.log)", "repair(ctx, s, nil, c.log)")},
	{"S2", "a writer waits for the copy", "internal/secondcopy", "TestWhatWasAcknowledgedLastIsInTheCopy",
		edit("internal/store/copy.go", "!= CopyServerPrefix+namespace {", "!= namespace {")},
	{"S2", "a cut is refused once the copy has gone", "internal/secondcopy", "TestACutIsRefusedIfTheCopyHasGoneToo",
		edit("internal/secondcopy/check.go", "lostCopy := !old.whole && c.keptLast()", "lostCopy := false")},
	{"S2", "an old copy puts no token back", "internal/secondcopy", "TestACopyThatIsOutOfDatePutsNoTokenBack",
		edit("internal/secondcopy/check.go", "found[archive.State][item.Key].Seq == 0", "false")},
	{"S2", "damage without a copy is refused", "internal/secondcopy", "TestWithoutACopyDamageIsRefusedUntilItIsAccepted",
		edit("internal/secondcopy/check.go", `vital && (f.loses || lostCopy) && old.doubt != "" && !accepted {`, "vital && lostCopy && false {")},
}
