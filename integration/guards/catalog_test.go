//go:build guards && unix

package guards_test

import (
	"slices"
)

var catalogGuards = []guard{
	{"C1", "a record waits for its catalog", "workers", "TestACatalogAndItsMetaAreReadAsOne",
		edit("client/mirror.go", "m.queueLoadLocked(s)\n\t\treturn", "if m.queueLoadLocked(s); s.contents == noContents {\nreturn\n}")},
	{"C2", "a record is copied", "client", "TestNothingACallerDoesChangesWhatIsReadNext",
		edit("client/server.go", "return s.record.Clone()", "return new(*s.record)")},
	{"C2", "old snapshots are let go", "client", "TestAnOldSnapshotIsKeptAliveOnlyByItsHolder",
		slices.Concat(
			edit("client/mirror.go", "type mirror struct {", "type mirror struct {\nkept []*Server"),
			edit("client/mirror.go", "m.newServer(r, status, s.contents)", "m.newServer(r, status, s.contents)\nm.kept = append(m.kept, server)"))},
	{"C3", "equal content is no revision", "workers", "TestTheRevisionRisesOnlyWithContent",
		edit("workers/internal/reconcile/publish.go", "same := r.Catalog != nil && r.Catalog.Digest == digest", "same := false")},
	{"C3", "order does not count", "events", "TestTheDigestChangesWithContentAlone",
		edit("events/catalog.go", "bytes.Compare(a[:], b[:])", "bytes.Compare(nil, nil)")},
	{"C3", "revisions outlive a removal", "workers", "TestAReAddedServerRepeatsNoRevision",
		edit("workers/internal/reconcile/publish.go", "RaiseRevisionFloor(ctx, r.Revision)", "RaiseRevisionFloor(ctx, 0)")},
	{"C4", "notifications coalesce", "workers", "TestNotificationsCoalesceAndFetchesNeverOverlap",
		edit("workers/internal/reconcile/schedule.go", "s.covered = got.covers", "s.covered = min(s.covered+1, got.covers)")},
	{"C4", "an overlapped listing is discarded", "workers", "TestAnOverlappedListingIsNeverPublished",
		edit("workers/internal/reconcile/refresh.go", "notified() == first.covers", "true")},
	{"C4", "identical listings are stable", "workers/internal/reconcile", "TestAnOverlappedListingIsReadOnceMoreUnderTheSameDeadline",
		edit("workers/internal/reconcile/refresh.go", " && second.Catalog.Digest() != first.Catalog.Digest()", "")},
	{"C4", "churn starts the cooldown", "workers", "TestAChurningListWaitsForTheCooldown",
		edit("workers/internal/reconcile/refresh.go", "rc.schedule.coolDown(time.Now(), rc.record.Limits())\n\t\tif explicit", "if explicit")},
	{"C4", "a notification stays pending", "workers", "TestANotificationDuringTheFirstListingStaysPending",
		edit("workers/internal/reconcile/refresh.go", "got.streaming = conn.Info().Streaming", "got.streaming, got.covers = conn.Info().Streaming, rc.inbox.Notified()")},
	{"C4", "needless notifications are slowed", "workers/internal/reconcile", "TestAServerThatNotifiesForNothingIsSlowedDown",
		edit("workers/internal/reconcile/schedule.go", "s.needless > 1 {", "false {")},
	{"C5", "a failure keeps the catalog", "workers", "TestAFailedRefreshKeepsTheCatalogAndTheConnectionCarriesCalls",
		edit("workers/internal/reconcile/evict.go", "registry.MarkStale(r, now)", "r.Catalog = nil")},
	{"C5", "a failure starts the cooldown", "workers", "TestAfterAFailedRefreshOnlyNotificationsWaitForTheCooldown",
		edit("workers/internal/reconcile/refresh.go", "rc.schedule.coolDown(time.Now(), rc.record.Limits())\n\t\treturn rc.evict", "return rc.evict")},
	{"C6", "the owner checks after the wait", "workers", "TestTheOwnerRefusesASnapshotCallThatWaitedThroughAChange",
		edit("workers/internal/calls/admit.go", "if _, refusal := check(r); refusal != nil {", "if _, refusal := check(r); false {")},
	{"C6", "an explicit refresh counts", "workers", "TestACallThroughAnOutdatedSnapshotIsRefused",
		edit("internal/rpc/frames.go", " && p.Refreshed == now.Refreshed", "")},
	{"C6", "a new owner does not count", "workers", "TestAnEquivalentRepublicationRefusesNothing",
		edit("internal/rpc/frames.go", "Identity: r.Identity,", "Identity: r.Identity + r.Owner,")},
	{"C7", "new snapshot calls queue", "workers", "TestAnExplicitRefreshWaitsForAdmittedSnapshotCalls",
		edit("workers/internal/reconcile/refresh.go", "rc.gate.Close()", "")},
	{"C7", "a refresh waits for calls", "workers", "TestARefreshThatWaitsTooLongIsBusy",
		edit("workers/internal/owned/gate.go", "return g.admitted == 0", "return true")},
	{"C7", "a refresh undoes no notification", "workers", "TestAWaitingRefreshHoldsUpNoNotificationAndUndoesNone",
		edit("workers/internal/reconcile/refresh.go", "rc.staged.catalog = got.Catalog", "")},
	{"C8", "a filter works on a copy", "client", "TestNothingACallerDoesChangesWhatIsReadNext",
		edit("client/server.go", "make([]events.Definition, 0, len(c.Tools))", "c.Tools[:0]")},
	{"C8", "the owner applies the filter", "workers", "TestTheOwnerRefusesWhatItCannotCheck",
		edit("workers/internal/calls/admit.go", "!spec.View.Offers(r.name)", "false")},
	{"C8", "the owner refuses what is held", "workers", "TestTheOwnerRefusesWhatIsHeld",
		edit("workers/internal/calls/admit.go", "case held:", "case held:\nreturn false, nil\ncase false:")},
}
