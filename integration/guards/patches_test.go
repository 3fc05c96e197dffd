package guards_test

import (
	"slices"
	"testing"

	"github.com/toolberth/toolberth/integration/mutant"
)

// guard is code that a guarantee rests on, and the test that must fail without it.
type guard struct {
	guarantee, name string
	folder, test    string
	patch           mutant.Patch
}

var guards = slices.Concat(poolGuards, localGuards, onUseGuards, listingGuards, mendGuards, catalogGuards, recoveryGuards, loopGuards, callGuards, taskGuards, approvalGuards, ruleGuards, fleetGuards, gatewayGuards, spillGuards, appGuards, replicaGuards, accountGuards, signInGuards, headerGuards, personalGuards, toolsetGuards, keyGuards, apiGuards, sandboxGuards, shortageGuards, damageGuards, memoryGuards)

func edit(file, from, to string) mutant.Patch { return mutant.Patch{{File: file, Old: from, New: to}} }

func (g guard) String() string { return g.guarantee + "/" + g.name }

func TestEveryPatchAppliesAndEveryGuaranteeHasOne(t *testing.T) {
	named := documented(t)
	for _, g := range guards {
		t.Run(g.String(), func(t *testing.T) {
			if !slices.Contains(named[g.guarantee], testName{g.folder, g.test}) {
				t.Errorf("docs/guarantees.md does not name %s of %s under %s", g.test, g.folder, g.guarantee)
			}
			g.patch.Apply(t)
		})
	}
	for id := range named {
		if !slices.ContainsFunc(guards, func(g guard) bool { return g.guarantee == id }) {
			t.Errorf("no guard of %s is taken out", id)
		}
	}
}
