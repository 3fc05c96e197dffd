package guards_test

var taskGuards = []guard{
	{"T1", "a task is claimed before it is sent", "workers", "TestAnOwnerThatCannotReachTheStoreSendsNoTaskAndKeepsItsResult",
		edit("workers/internal/calls/task.go", "r.Run.Begin(ctx); err != nil", "error(nil); err != nil")},
	{"T1", "only the run with the claim sends", "workers/internal/tasks", "TestOnlyOneOfManyRunsCanClaimATask",
		edit("workers/internal/tasks/run.go", "if err != nil || !x.claim.on(r) {", "if r == nil && err == nil {")},
	{"T1", "an outcome is final", "workers", "TestCancellingATaskReachesItsServerOrKeepsItFromRunning",
		edit("workers/internal/tasks/records.go", "before.Over() || ", "")},
	{"T1", "a lost worker's task is ended", "workers", "TestALostOwnersRunningTaskEndsUnknownAndItsQueuedOneRunsOnce",
		edit("workers/internal/tasks/keeper.go", "r.Claim != nil && k.fleet.Dead(r.Claim.Worker)", "false")},
	{"T1", "removals hold up no outcome", "workers/internal/tasks", "TestRemovalsThatGoOnHoldUpNoOutcome",
		edit("workers/internal/tasks/keeper.go", "k.start(ctx, &k.removals,", "k.start(ctx, &k.chores,")},
	{"T1", "a stopping worker begins no task", "workers", "TestAStoppingOwnerFinishesItsRunningTaskAndLeavesTheQueuedOne",
		edit("workers/worker.go", "w.tasks.Stop()", "")},
	{"T1", "a removed server's task is ended", "workers", "TestTasksOfAServerThatGoesStillGetAnOutcome",
		edit("workers/internal/tasks/keeper.go", "case gone(r, k.fleet.Record) != nil:", "case false:")},
	{"T1", "no task is sent after lost writes", "workers", "TestAWaitingTaskIsNotSentOnceTheStoreHasLostWrites",
		edit("workers/internal/tasks/run.go", "r.Created.Before(lost)", "r.Created.Equal(lost)")},
	{"T1", "a task is its caller's", "workers", "TestOnlyItsCallerCanReachATaskAndTheStoreShowsNothingOfIt",
		edit("workers/internal/tasks/requests.go", " && r.Caller == c.Name", "")},
}
