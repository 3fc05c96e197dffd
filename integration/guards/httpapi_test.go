package guards_test

var apiGuards = []guard{
	{"H1", "nothing is expanded", "integration", "TestTheHTTPAPIExpandsNothing",
		edit("internal/httpapi/untrusted.go", "config.Options{Literal: true}", "config.Options{}")},
	{"H1", "only listed settings are taken", "integration", "TestTheHTTPAPIRefusesWhatReachesIntoAMachine",
		edit("internal/httpapi/untrusted.go", `firstUnlisted(gjson.ParseBytes(plain), ""); setting != ""`, `firstUnlisted(gjson.ParseBytes(plain), ""); false`)},
	{"H1", "the address is guarded", "integration", "TestAServerFromTheHTTPAPIReachesNoPrivateAddress",
		edit("workers/internal/connections/connect.go", "owned.OnDemand(r) || e.Guarded", "owned.OnDemand(r)")},
	{"H1", "OAuth's addresses are guarded", "integration", "TestAServerFromTheHTTPAPIReachesNoPrivateAddress",
		edit("internal/upstream/web.go", "if e.Guarded && guard != nil {", "if false {")},
}
