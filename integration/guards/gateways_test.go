package guards_test

const (
	gateways   = "internal/gateway"
	sessionDir = "internal/gateway/session/"
)

var gatewayGuards = []guard{
	{"G1", "a session is stored", gateways, "TestASessionIsTheSameOnEveryGatewayAndOutlivesThem",
		edit(sessionDir+"record.go", "return v.seq == 0 && v.makes || !v.current.equal(v.stored)", "return false")},
	{"G1", "an ID opens for its token alone", gateways, "TestASessionBelongsToItsTokenAndEndpointOnEveryGateway",
		edit(sessionDir+"id.go", "o.Tenant, o.Token, o.Name", "o.Tenant, o.Name")},
	{"G1", "a copy is its owner's alone", gateways, "TestASessionBelongsToItsTokenAndEndpointOnEveryGateway",
		edit(sessionDir+"table.go", "s != nil && s.owner == o && ", "s != nil && ")},
	{"G1", "an end is told", gateways, "TestDeleteEndsASessionEverywhereAndForGood",
		edit(sessionDir+"peers.go", "t.hearEnded(n, s)", "")},
	{"G1", "an end deletes the record", gateways, "TestDeleteEndsASessionEverywhereAndForGood",
		edit(sessionDir+"store.go", "_, err = t.records.Swap(ctx, name, nil, seq, 0)", "")},
	{"G1", "records are read again after a break", gateways, "TestAGatewayThatMissedASessionsEndFindsOut",
		edit(sessionDir+"sweep.go", "v.breaks != breaks && v.seq != 0", "v.breaks > breaks")},
	{"G1", "use elsewhere keeps a session", gateways, "TestASessionLastsWhileAnyGatewayUsesIt",
		edit(sessionDir+"sweep.go", "s.record.current.Used = s.lastUsed", "")},
	{"G1", "a cancellation is told", gateways, "TestCancellationReachesACallOnAnotherGateway",
		edit(sessionDir+"peers.go", "s.cancel(n.Request)", "")},
	{"G1", "an answer is passed on", gateways, "TestAnswersReachTheirCallThroughAnotherGateway",
		edit(sessionDir+"peers.go", "!named || gateway == s.gateway", `!named || gateway != ""`)},
	{"G1", "a retry is passed on", gateways, "TestARetryElsewhereGetsFurtherQuestionsProgressAndErrors",
		edit("internal/gateway/suspended.go", "s.resumeAt(gateway, id, about, try)", "s.resume(id, about, try)")},
	{"G1", "a stream is handed over", gateways, "TestAStreamMovesBetweenGatewaysAndTellsEachChangeOnce",
		edit(sessionDir+"peers.go", `return link.Pack(handOver(s), "")`, "")},
	{"G1", "a missed change is told", gateways, "TestWhatChangedWhileNoGatewayRanIsToldByTheNext",
		edit(sessionDir+"stream.go", "w.listener.Queue(missed)", "")},
	{"G1", "an unstored session is borrowed", gateways, "TestSessionsGoOnWhileTheStoreCannotWrite",
		edit(sessionDir+"peers.go", "return len(responses) > 0", "return false")},
	{"G1", "an unsealed note is dropped", "internal/gatewaybus", "TestOnlyAHolderOfTheKeyIsHeard",
		edit("internal/gatewaybus/tell.go", "plain, err := b.key.Open(msg.Data, msg.Subject)",
			"plain, err := b.key.Open(msg.Data, msg.Subject)\nif err != nil { plain, err = msg.Data, nil }")},
	{"G1", "a stopping gateway awaits answers", "integration", "TestAGatewayThatIsToldToStopFailsNoCallAndNoQuestion",
		edit("internal/node/listener.go", "l.routes.gateway.AwaitSuspended(ctx)", "")},
	{"S3", "sessions leave the store room", "internal/gatewaybus", "TestSessionsLeaveALimitedStoreRoomForTokens",
		edit("internal/gatewaybus/records.go", "return link.ErrNoRoom", "")},
}
