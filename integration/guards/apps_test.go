package guards_test

var appGuards = []guard{
	{"G3", "a bare name that two servers could have is refused", "internal/gateway", "TestAnAppsBareNameReachesItsOwnToolOrNone",
		edit("internal/gateway/catalog/apps.go", "claims == 1 && len(names) == 1", "claims > 0 && len(names) == 1")},
	{"G3", "app-only tools are listed only for a client that shows apps", "internal/gateway", "TestToolsForAppsAreOfferedOnlyToClientsThatShowThem",
		edit("internal/gateway/catalog/lists.go", "if !q.Apps {", "if false {")},
}
