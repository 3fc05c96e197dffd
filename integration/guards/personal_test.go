package guards_test

var personalGuards = []guard{
	{"A1", "no instance without an account", "integration", "TestACallerWithNoAccountIsNeverGivenTheSharedCredential",
		edit("workers/internal/private/open.go", `case spec.Personal != nil && parent.Callers[caller.Name] == "":`, "case false:")},
	{"A1", "the entry's credential is left out", "integration", "TestACallerWithNoAccountIsNeverGivenTheSharedCredential",
		edit("workers/internal/private/open.go", "registry.WithoutSharedCredential(&spec)", "spec.Endpoint")},
	{"A1", "a link is for one person", "integration", "TestTwoPeopleConnectTheirOwnAccountsThroughTwoGateways",
		edit("internal/accounts/accounts.go", `r.Form.Get("for") != registry.Addressee(caller.Tenant, caller.Name)`, "caller == nil")},
	{"A1", "a login ends with who began it", "integration", "TestTwoPeopleConnectTheirOwnAccountsThroughTwoGateways",
		edit("internal/admin/accounts_login.go", `"personal login", a.caller.Tenant, a.caller.Name}`, `"personal login"}`)},
}
