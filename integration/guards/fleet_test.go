package guards_test

import (
	"slices"

	"github.com/toolberth/toolberth/integration/mutant"
)

var fleetGuards = []guard{
	{"F1", "fencing", "workers/internal/owned", "TestAFormerOwnersWriteIsRefused",
		mutant.NoFencing},
	{"F1", "compare-and-swap", "internal/store", "TestConcurrentUpdatesLoseNothing",
		edit("internal/store/bucket.go", "jetstream.WithExpectLastSequencePerSubject(seq)", "")},
	{"F1", "the old owner disconnects", "workers", "TestAServerThatMovedHasOneConnection",
		edit("workers/internal/placement/ownership.go", "o.server.Disconnect(handOver || fenced && !exclusive)", "")},
	{"F2", "the outbox", "integration", "TestEventSurvivesACrashBetweenCommitAndPublish",
		mutant.NoOutbox},
	{"F2", "a repeat has the same ID", "workers/internal/owned", "TestEventsThatTwoOwnersSendAreStoredOnceAndInOrder",
		edit("workers/internal/owned/outbox.go", "jetstream.WithMsgID(e.ID)", `jetstream.WithMsgID("")`)},
	{"F2", "a job outlives its owner", "integration", "TestAcknowledgedJobSurvivesItsWorker",
		edit("workers/internal/placement/choose.go", "r.Owner = owner", "r.Owner, r.Refresh.Done = owner, r.Refresh.Asked")},
	{"F3", "following starts again", "internal/store", "TestFollowCarriesOnThroughAnOutageARestartAndAWipe",
		edit("internal/store/follow.go", "if !Pause(pace) {", "if true {")},
	{"F3", "a replica may be behind", "internal/store", "TestAReplicaThatIsBehindTakesNothingBack",
		edit("internal/store/follow.go", "if now.Sub(f.syncedAt) >= vanishGrace {", "if true {")},
	{"F3", "a quiet consumer is checked", "internal/store", "TestAWriteHasAQuietConsumerCheckedIfItsReaderLacksIt",
		edit("internal/store/quiet.go", "if q.taken.Load() < seq {", "if false {")},
	{"F3", "a dropped removal is noticed", "workers/internal/upkeep", "TestAReaderThatMissedADroppedRemovalIsGivenTheState",
		edit("internal/store/removed.go", "whole = last.Seq != 0", "_ = last")},
	{"F3", "the last catalog outlives a wipe", "integration", "TestConfiguredServersReturnAfterAWipe",
		edit("client/mirror.go", "old.Revision > r.Revision:", "false:")},
	{"F4", "specs are sealed", "integration", "TestF4NoSecretIsReadableAnywhere",
		slices.Concat(
			edit("internal/registry/registry.go", "key.Seal(plain, specBinding(r)...)", "plain"),
			edit("internal/registry/registry.go", "key.Open(r.Spec, specBinding(r)...)", "r.Spec, error(nil)"))},
	{"F4", "errors are struck", "internal/upstream", "TestErrorsQuoteNoSecret",
		edit("internal/redact/secrets.go", "text = s.Strike(text[:min(len(text), 4*maxQuote+s.Margin())], 0)", "")},
	{"F4", "stderr is struck", "internal/upstream", "TestExitedChildIsReportedWithItsStatusAndLastWords",
		edit("internal/upstream/output/output.go", "t.secrets.Strike(redact.Printable(t.secrets.Strike(raw, max(0, len(raw)-tailBytes))), 0)", "redact.Printable(raw)")},
	{"F4", "a child inherits little", "internal/upstream", "TestChildInheritsOnlySafeVariables",
		edit("internal/environ/environ.go", "glob.Match(basic, strings.ToUpper(name))", "true")},
}
