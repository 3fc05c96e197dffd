package operations_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
)

func TestAlertsAndDocsNameTheMetricsThatExist(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	serve := box.Serve()
	_, exposed := fetch(t, serve.URL+"/metrics", box.Token(), "")
	read := func(path string) string {
		text, err := os.ReadFile("../../" + path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}

	selectors := regexp.MustCompile(`(toolberth_\w+)(?:\{(\w+)=~?"([^"]+)"\})?`).FindAllStringSubmatch(read("examples/deploy/alerts.yml"), -1)
	if len(selectors) == 0 {
		t.Fatal("the rules name no metric")
	}
	for _, s := range selectors {
		for value := range strings.SplitSeq(s[3], "|") {
			series := s[1] + `[ {]`
			if value != "" {
				series = s[1] + `\{` + s[2] + `="` + value + `"`
			}
			if !regexp.MustCompile(`(?m)^` + series).MatchString(exposed) {
				t.Errorf("the rules use %s, and no series matches %s", s[0], series)
			}
		}
	}
	docs := read("docs/operations.md")
	for _, family := range regexp.MustCompile(`# TYPE toolberth_(\w+)`).FindAllStringSubmatch(exposed, -1) {
		if !strings.Contains(docs, "`"+family[1]+"`") {
			t.Errorf("the docs lack the metric %s", family[1])
		}
	}
}
