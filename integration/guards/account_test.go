package guards_test

var accountGuards = []guard{
	{"A1", "advice names a caller", "integration", "TestAdviceToLogInNeverLendsAnAccountToOtherCallers",
		edit("workers/internal/owned/login.go", "caller = shell.AnyCaller", "")},
	{"A1", "an unreadable credential is refused", "integration", "TestACallerWhoseCredentialCannotBeUsedNeverRunsOnTheSharedOne",
		edit("workers/internal/private/open.go", "return own, err", "_ = err\nreturn own, nil")},
}
