package catalog

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"
)

func sectionOf(server, text string) section { return section{server, "## " + server + "\n\n", text} }

func TestShortInstructionsGiveTheirShareToLongOnes(t *testing.T) {
	t.Parallel()
	got := mergeInstructions([]section{sectionOf("a", strings.Repeat("ä", 2000)), sectionOf("b", strings.Repeat("語", 2000)), sectionOf("c", "Be brief.")})
	first := got[:firstInstructions]
	if a, b := 2*strings.Count(first, "ä"), 3*strings.Count(first, "語"); a < 970 || b < 970 || !strings.Contains(first, "## c\n\nBe brief.\n") {
		t.Errorf("the start has %d and %d bytes of the long ones:\n%s", a, b, first)
	}
	if !utf8.ValidString(got) || strings.Count(got, "ä") != 2000 || strings.Count(got, "語") != 2000 || strings.Count(got, "## c") != 1 {
		t.Errorf("the whole is not each text once:\n%s", got)
	}
}

func TestTheOneLongInstructionStaysInOnePiece(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("Take care. ", 400) + "The end."
	if got := mergeInstructions([]section{sectionOf("a", long), sectionOf("b", "Be brief.")}); got != "## b\n\nBe brief.\n\n## a\n\n"+long {
		t.Error(got)
	}
}

func TestAnyNumberOfServersShareTheInstructions(t *testing.T) {
	t.Parallel()
	for _, n := range []int{1, 7, 30, 60, 200, 5000} {
		sections := make([]section, n)
		for i := range sections {
			sections[i] = sectionOf(fmt.Sprintf("s%04d", i), strings.Repeat("語 ", 5000))
		}
		got := mergeInstructions(sections)
		if len(got) > maxInstructions || len(got) < maxInstructions/2 || !utf8.ValidString(got) {
			t.Fatalf("%d servers: %d bytes, valid: %t", n, len(got), utf8.ValidString(got))
		}
		if n > 200 {
			continue
		}
		for _, s := range sections {
			if !strings.Contains(got[:firstInstructions], s.server) {
				t.Fatalf("of %d servers, %s is not in the start", n, s.server)
			}
			if !strings.Contains(got, s.heading+"語") && !strings.Contains(got, s.server+": 語") {
				t.Fatalf("of %d servers, %s has none of its text", n, s.server)
			}
		}
	}
}
