package search

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/events"
)

func TestWordsAreSplitAndStemmed(t *testing.T) {
	for text, want := range map[string]string{
		"create_pull-request":    "creat pull request",
		"getHTTPServerURLs":      "get http server url gethttpserverurl",
		"GitHub":                 "git hub github",
		"Creates, creating!":     "creat creat",
		"directories directory":  "directory directory",
		"status address is used": "status address is used",
		"s3 Größe":               "s3 größ",
		"读文件":                    "读 文 件 读文件",
		" _ ":                    "",
	} {
		if got := strings.Join(slices.Collect(words(text)), " "); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func tool(name, members string) events.Definition {
	return events.Definition{Name: name, JSON: events.Raw("{" + members + "}")}
}

func TestBestMatchComesFirst(t *testing.T) {
	tools := [][]events.Definition{{
		tool("create_issue", `"description":"Open a new issue in a repository"`),
		tool("list_issues", `"description":"List the issues in a repository"`),
		tool("push", `"description":"Send commits, which can create or close an issue, to a repository"`),
	}, {
		tool("readFile", `"description":"Read a file","inputSchema":{"properties":{"paths":{"items":{"properties":{"encoding":{"description":"Such as latin1"}}}}}}`),
		tool("createDirectory", `"title":"Make a folder"`),
	}}
	sources := []Source{{Index: NewIndex("github", tools[0])}, {Index: NewIndex("disk", tools[1])}}
	for query, want := range map[string]string{
		"create an issue": "create_issue", "listing issues": "list_issues", "commit": "push", "read files": "readFile",
		"disk create": "createDirectory", "folder": "createDirectory", "encoding": "readFile", "latin1": "readFile", "zebra": "", "": "",
	} {
		got := ""
		if hits := Rank(query, sources); len(hits) > 0 {
			got = tools[hits[0].Source][hits[0].Tool].Name
		}
		if got != want {
			t.Errorf("%q found %q, want %q", query, got, want)
		}
	}
}

func TestScoreIsBM25(t *testing.T) {
	index := NewIndex("", []events.Definition{tool("", `"description":"red red fox"`), tool("", `"description":"dog"`)})
	// The word is twice in one of two texts, which is 1.5 times the average length.
	want := math.Log(2) * 2 * 2.2 / (2 + 1.2*(0.25+0.75*1.5))
	if hits := Rank("red red", []Source{{Index: index}}); len(hits) != 1 || math.Abs(hits[0].Score-want) > 1e-12 {
		t.Errorf("got %+v, want a score of %v", hits, want)
	}
}

func TestHiddenToolsMoveNoScore(t *testing.T) {
	seen := []events.Definition{tool("read_file", ""), tool("write_file", "")}
	all := append(slices.Clone(seen), tool("read_secret", `"description":"Read what is not for everyone"`))
	want := Rank("read file secret", []Source{{Index: NewIndex("s", seen)}})
	got := Rank("read file secret", []Source{{NewIndex("s", all), func(tool int) bool { return tool < len(seen) }}})
	if !slices.Equal(got, want) || len(got) != 2 {
		t.Errorf("got %v, want %v", got, want)
	}
}

// FuzzNameFindsItsTool also has any text indexed as a definition.
func FuzzNameFindsItsTool(f *testing.F) {
	f.Add("getHTTPUrls 読む", `{"inputSchema":{"properties":{"a":{"items":1}}}}`)
	f.Fuzz(func(t *testing.T, name, definition string) {
		hits := Rank(name, []Source{{Index: NewIndex("s", []events.Definition{{Name: name, JSON: events.Raw(definition)}})}})
		if hasWords := slices.Collect(words(name)) != nil; hasWords != (len(hits) == 1) || hasWords && !(hits[0].Score > 0) {
			t.Errorf("got %+v", hits)
		}
	})
}
