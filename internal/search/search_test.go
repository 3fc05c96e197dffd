package search

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/events"
)

func stems(text string) (all []string) {
	for word := range split(text) {
		all = append(all, stem(word))
	}
	return all
}

func rank(query string, sources []Source) []Hit {
	hits, _ := Rank(Query{Text: query, Limit: DefaultLimit}, sources)
	return hits
}

func TestWordsAreSplitAndStemmed(t *testing.T) {
	for text, want := range map[string]string{
		"create_pull-request":    "creat pull request",
		"getHTTPServerURLs":      "get http server url gethttpserverurl",
		"GitHub":                 "git hub github",
		"Creates, creating!":     "creat creat",
		"directories directory":  "directori directori",
		"status address is used": "status address is use",
		"generously generation":  "generous generat",
		"Café ＰＤＦｓ":              "cafe pdf",
		"s3 Größe":               "s3 große",
		"读文件":                    "读 文 件 读文件",
		" _ ":                    "",
	} {
		if got := strings.Join(stems(text), " "); got != want {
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
		if hits := rank(query, sources); len(hits) > 0 {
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
	want := math.Log(2) * 2 * 2.5 / (2 + 1.5*(0.25+0.75*1.5))
	if hits := rank("red red", []Source{{Index: index}}); len(hits) != 1 || math.Abs(hits[0].Score-want) > 1e-12 {
		t.Errorf("got %+v, want a score of %v", hits, want)
	}
}

func TestHiddenToolsMoveNoScore(t *testing.T) {
	seen := []events.Definition{tool("read_file", ""), tool("write_file", "")}
	all := append(slices.Clone(seen), tool("read_secret", `"description":"Read what is not for everyone"`))
	want := rank("read file secret", []Source{{Index: NewIndex("s", seen)}})
	got := rank("read file secret", []Source{{Index: NewIndex("s", all), Keep: func(tool int) bool { return tool < len(seen) }}})
	if !slices.Equal(got, want) || len(got) != 2 {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestWhatComesFirst(t *testing.T) {
	tools := []events.Definition{
		tool("issue_tracker", `"description":"Get an issue, get the issue, get issues"`),
		tool("get_issue fetch", `"name":"s__fetch","description":"Returns one of them, with a great many words about all else that it has"`),
		tool("getIssues", `"description":"Fetch, fetch"`),
		tool("mail", `"inputSchema":{"properties":{"folder":{"enum":["urgent"]}}}`),
		tool("plan", `"description":"calendar"`),
		tool("what", `"description":"What is it that you would have"`),
		tool("a", `"description":"读取件文内容"`),
		tool("b", `"description":"读取文件内容"`),
		tool("--", ""),
	}
	for query, want := range map[string]int{
		"get_issue": 1, " Fetch ": 1, "s__fetch": 1, "getissues": 2, "--": 8, // names
		"calendar": 4, "track": 0, "planner": 4, "urgent": 3, "what is it that you would plan": 4, "what is it": 5, "文件": 7,
	} {
		if hits := rank(query, []Source{{Index: NewIndex("s", tools)}}); len(hits) == 0 || hits[0].Tool != want {
			t.Errorf("%q found %v, want tool %d first", query, hits, want)
		}
	}
	if hits := rank("--", []Source{{Index: NewIndex("s", tools), Keep: func(int) bool { return false }}}); hits != nil {
		t.Errorf("a hidden tool was found by its name: %v", hits)
	}
}

func TestWordsMatchByTheirStartsInAnyAlphabet(t *testing.T) {
	sources := []Source{{Index: NewIndex("s", []events.Definition{tool("t", `"description":"repository файлы χρήστης"`)})}}
	for query, want := range map[string]int{"repo": 1, "Файл": 1, "χρήστη": 1, "rep": 0, "фай": 0, "χρ": 0} {
		if got := len(rank(query, sources)); got != want {
			t.Errorf("%q found %d tools, want %d", query, got, want)
		}
	}
}

func TestMeaningIsFusedWithWords(t *testing.T) {
	index := NewIndex("", []events.Definition{
		tool("send_mail", ""), tool("forecast", ""), tool("weather_vane_shop_page", ""), tool("weather", ""), tool("add", ""), tool("hidden", ""),
	})
	near, far := Quantize([]float64{1, 0.1}), Quantize([]float64{0.1, 1})
	for name, c := range map[string]struct {
		vectors []*Vector
		want    []int
	}{
		"all":                {[]*Vector{far, near, far, near, far, near}, []int{3, 1, 2}},
		"the best has none":  {[]*Vector{far, near, far, nil, far, near}, []int{3, 1, 2}},
		"the worst has none": {[]*Vector{nil, near, far, near, far, nil}, []int{3, 1, 2}},
		"none":               {nil, []int{3, 2}},
		"all alike":          {slices.Repeat([]*Vector{near}, 6), []int{3, 2}},
		"of another model":   {slices.Repeat([]*Vector{Quantize([]float64{1})}, 6), []int{3, 2}},
	} {
		source := Source{Index: index, Vectors: c.vectors, Keep: func(tool int) bool { return tool != 5 }}
		hits, _ := Rank(Query{Text: "the weather", Vector: near, Limit: 5}, []Source{source})
		var got []int
		for _, hit := range hits {
			got = append(got, hit.Tool)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, hits, c.want)
		}
	}
}

// FuzzNameFindsItsTool also has any text indexed as a definition.
func FuzzNameFindsItsTool(f *testing.F) {
	f.Add("getHTTPUrls 読む", `{"inputSchema":{"properties":{"a":{"items":1}}}}`)
	f.Fuzz(func(t *testing.T, name, definition string) {
		hits := rank(name, []Source{{Index: NewIndex("s", []events.Definition{{Name: name, JSON: events.Raw(definition)}})}})
		if hasWords := stems(name) != nil; hasWords && name == cut(name, MaxQueryBytes) && (len(hits) != 1 || !(hits[0].Score > 0)) {
			t.Errorf("got %+v", hits)
		}
	})
}
