package guards_test

var keyGuards = []guard{
	{"K1", "specs are resealed", "internal/keyring", "TestARotationLeavesNothingUnderTheOldKeyAndLosesNothing",
		edit("internal/keyring/reseal.go", "r.stale(record.Spec) || ", "")},
	{"K1", "digests keep the first key", "internal/keyring", "TestARotationLeavesNothingUnderTheOldKeyAndLosesNothing",
		edit("internal/seal/seal.go", "if len(now.former) > 0 {", "if false {")},
	{"K1", "the old key is retired", "internal/keyring", "TestTheOldKeyGrantsNothingAfterARotation",
		edit("internal/seal/ring.go", "case c.Rotating && find(k.retired, c.old().id) == nil:", "case len(c.former) > 0:")},
	{"K1", "a late write is resealed", "internal/keyring", "TestWritersThatRaceWithARotationLeaveNothingBehind",
		edit("internal/keyring/rotate.go", "both.finish(ctx); err != nil { // for a write", "error(nil); err != nil { // for a write")},
}
