package guards_test

var signInGuards = []guard{
	{"I1", "a replay ends the grant", "internal/signin", "TestAReplayEndsTheGrant",
		edit("internal/signin/token.go", `return s.endGrant(ctx, p.Token, "a "+name+" was used twice")`, `return invalidGrant("")`)},
	{"I1", "an access token has one audience", "internal/signin", "TestACodeAndItsTokensAreBoundToTheirClientAndAudience",
		edit("internal/access/grant.go", "k.Grant.Audience != audience || ", "")},
	{"I1", "a redirect is the client's own", "internal/signin", "TestACodeGoesOnlyToTheClientsOwnRedirect",
		edit("internal/signin/authorize.go", "!c.allows(redirect)", "false")},
	{"I1", "rights are judged again", "internal/signin", "TestRightsAreJudgedAgainAtEachRefresh",
		edit("internal/signin/token.go", "case t.Said != nil:", "case false:")},
}
