//go:build guards && unix

package guards_test

var recoveryGuards = []guard{
	{"R1", "an eviction brings a job", "workers", "TestAFailedListingEvictsAndOneJobReconnects",
		edit("workers/internal/jobs/jobs.go", `EventSubject("*.*", events.Evicted)`, `EventSubject("*.*", "none")`)},
	{"R1", "it never gives up", "workers", "TestRecoveryNeverGivesUp",
		edit("workers/internal/reconcile/schedule.go", "due := s.retryAt(f)", "if s.attempt > 64 {\nreturn wait, time.Time{}\n}\ndue := s.retryAt(f)")},
	{"R2", "a dead connection wakes its owner", "workers", "TestALostConnectionIsNoticedWithoutACall",
		edit("workers/internal/reconcile/loop.go", "died = rc.conn.Done()", "")},
	{"R2", "a forgotten session ends the connection", "internal/upstream", "TestForgottenSessionIsNoticedHoweverItIsReported",
		edit("internal/upstream/health.go", "h.life.fail(verdict)", "")},
	{"R2", "a change stream is reopened", "internal/upstream", "TestBrokenChangeStreamIsReopenedOnTheSameConnection",
		edit("internal/upstream/watch.go", "if !sleep(ctx, wait) {", "if true {")},
	{"R2", "a gap is a change", "internal/upstream", "TestChangeStreamThatOpensLateIsAChange",
		edit("internal/upstream/watch.go", "w.afterGap()", "")},
	{"R3", "a hung dial yields its place", "workers", "TestHungServersDelayNoOther",
		edit("workers/internal/connections/dials.go", "time.AfterFunc(slowDial,", "time.AfterFunc(time.Hour,")},
	{"R3", "a refusal ends no connection", "internal/upstream", "TestRefusedCallCostsNoOtherCallItsConnection",
		edit("internal/upstream/health.go", "return outlined{}, h.diagnose(ctx, err)", "h.life.fail(err)\nreturn outlined{}, err")},
	{"R3", "a timeout ends no connection", "workers", "TestATimedOutCallCostsNoOtherItsConnection",
		edit("workers/internal/calls/send.go", "failure.Message = context.Cause(limited).Error()", "failure.Message, _ = context.Cause(limited).Error(), conn.Close()")},
	{"R4", "the watchdog", "internal/upstream", "TestNoChildOutlivesAKilledWorker",
		edit("internal/upstream/child/group_unix.go", "read child; read end", "read child; read end; exit")},
	{"R4", "the whole group is ended", "internal/upstream", "TestCloseEndsAStubbornChildAndItsDescendants",
		edit("internal/upstream/child/group_unix.go", "syscall.Kill(-g.watchdog.Process.Pid,", "syscall.Kill(g.watchdog.Process.Pid,")},
}
