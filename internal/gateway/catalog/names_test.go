package catalog

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// Clients store these names, so they must never change.
func TestNamesArePinned(t *testing.T) {
	t.Parallel()
	long := "a-server-with-quite-a-long-name"
	for _, c := range [][3]string{
		{"github", "create_issue", "github__create_issue"},
		{"my_server", "_x__y", "my_server___x__y"},
		{long, "short", long + "__short"},
		{long, "a_much_longer_tool", "a-server-with-q_8ma87tcn__a_much_longer_tool"},
		{"files", "fs.read/all", "files__fs_read_all_0eignlri"},
		{"My Server", "go", "My_Server_4p8ffo3e__go"},
		{"a__b", "c", "a_b_9514lgts__c"},
		{"日本", "語", "_7avcr36b___2nkne8nl"},
		{"s", strings.Repeat("x", 46), "s__" + strings.Repeat("x", 36) + "_4edb5suc"},
	} {
		equal(t, c[0]+" "+c[1], newNamer(c[0], DefaultNameLength).names([]string{c[1]}, nil)[0], c[2])
	}
}

func TestRenameKeepsItsNameAgainstTheServer(t *testing.T) {
	t.Parallel()
	names := newNamer("s", DefaultNameLength).names([]string{"a", "b", "c"}, map[string]string{"b": "a", "c": "a"})
	equal(t, "names", strings.Join(names, " "), "s__a"+mark("a")+" s__a s__a"+mark("c"))
}

func TestNamesArePortableAndNeverCollide(t *testing.T) {
	t.Parallel()
	legal := regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
	piece := rapid.SampledFrom([]string{"a", "b", "_", "__", ".", " ", "é", "-", strings.Repeat("n", 13), mark("a."), mark(".")})
	name := rapid.Map(rapid.SliceOfN(piece, 1, 5), func(pieces []string) string { return strings.Join(pieces, "") })
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(MinNameLength, 64).Draw(t, "limit")
		servers := rapid.SliceOfNDistinct(name, 1, 8, rapid.ID).Draw(t, "servers")
		// And a server called just what another's name was shortened to.
		servers = append(servers, newNamer(servers[0], limit).short)
		holders, seen := map[string]string{}, map[string]bool{}
		for _, server := range slices.Compact(slices.Sorted(slices.Values(servers))) {
			renames := rapid.MapOf(name, rapid.OneOf(name, rapid.Just(""))).Draw(t, "tools")
			for _, merged := range newNamer(server, limit).names(slices.Sorted(maps.Keys(renames)), renames) {
				prefix, _, _ := strings.Cut(merged, separator)
				if holder, ok := holders[prefix]; ok && holder != server || seen[merged] || len(merged) > limit || !legal.MatchString(merged) {
					t.Fatalf("server %q got the name %q", server, merged)
				}
				holders[prefix], seen[merged] = server, true
			}
		}
	})
}
