//go:build chaos && unix

package chaos_test

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/integration/mutant"
)

// mutants are toolberth with one guard taken out.
var mutants = map[string]struct {
	patch mutant.Patch
	// caught lists the rules of which a run must then break at least one.
	caught []rule
}{
	"fencing": {mutant.NoFencing, []rule{lateWrite, revisionWentBack}},
	"outbox":  {mutant.NoOutbox, []rule{eventMissing}},
}

func TestMutantsStillApply(t *testing.T) {
	for _, m := range mutants {
		m.patch.Apply(t)
	}
}

func TestCheckerFailsWithout(t *testing.T) {
	for guard, m := range mutants {
		t.Run(guard, func(t *testing.T) {
			run := exec.Command(os.Args[0], "-test.v", "-test.run=^TestChaos$", fmt.Sprint("-seed=", *seed), fmt.Sprint("-faults=", *faults))
			run.Env = append(os.Environ(), "TOOLBERTH_TEST_BINARY="+m.patch.Binary(t), "TMPDIR="+t.TempDir())
			out, err := run.CombinedOutput()
			t.Logf("the mutant's run:\n%s", out)
			if err == nil || !slices.ContainsFunc(m.caught, func(r rule) bool { return strings.Contains(string(out), violation{rule: r}.String()) }) {
				t.Errorf("with no %s, the run reported none of %q", guard, m.caught)
			}
		})
	}
}
