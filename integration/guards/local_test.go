package guards_test

var localGuards = []guard{
	{"P2", "only the local caller names a folder", "workers", "TestOnlyTheLocalCallerWithTheKeyMayNameAFolder",
		edit("workers/internal/private/local.go", "caller.ID != access.LocalName", "false")},
	{"P2", "an instance stays with its worker", "workers", "TestALocalInstanceEndsWithItsWorker",
		edit("workers/internal/reconcile/local.go", "p.Worker != rc.opts.Worker || ", "")},
	{"P2", "a folder has an instance of its own", "integration", "TestTwoProjectsReadTheirOwnFilesThroughOneEntry",
		edit("workers/internal/private/local.go", "o.Worker, brought.Sum, session)", "o.Worker, session)")},
	{"F4", "toolberth's own variables are not inherited", "internal/environ", "TestAChildInheritsTheDesktopAndWhatIsNamedButNothingOfToolberths",
		edit("internal/environ/environ.go", "return !IsOwn(name) && (", "return (")},
	{"F4", "inherited secrets are struck", "integration", "TestWithNoLocalClientAChildInheritsFromTheWorker",
		edit("workers/internal/connections/inherit.go", "e.Secrets, environ.Secrets(e.Inherited))", "e.Secrets)")},
}
