package guards_test

var mendGuards = []guard{
	{"L5", "definitions are mended", "internal/gateway", "TestTheGoSDKAcceptsListsWhateverOneServerDefines",
		edit("internal/mend/mend.go", `text = members.apply(f, "", gjson.Parse(text))`, "_ = members")},
	{"L5", "an output schema must compile", "internal/mend", "TestWhatIsOffered",
		edit("internal/mend/compile.go", "return c.schema(root, 0)", "return c.schema(true, 0)")},
	{"L5", "schemas do not share an id", "internal/gateway", "TestTwoOutputSchemasNeverShareAnID",
		edit("internal/gateway/catalog/lists.go", "l = l.withoutIDs", "")},
}
