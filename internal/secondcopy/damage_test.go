package secondcopy_test

import (
	"flag"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var seed = flag.Uint64("seed", 1, "of the damage")

// wayOut matches an error that says what to do.
var wayOut = regexp.MustCompile(`delete th|restore (it|the key)|upgrade toolberth|set TOOLBERTH_KEY`)

// TestEveryFileIsDamagedInTurn takes the folder as a kill leaves it for some kinds of
// damage, and as a clean stop does for the others. The seed says which.
func TestEveryFileIsDamagedInTurn(t *testing.T) {
	t.Parallel()
	s := mustStart(t, t.TempDir(), true)
	s.populate()
	killed, want := s.killed(), s.facts()
	s.stop()

	random := rand.New(rand.NewPCG(*seed, 0))
	files := 0
	must(t, fs.WalkDir(os.DirFS(s.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		files++
		for _, kind := range []string{"flip", "cut", "delete"} {
			source, stop, where := s.dir, "stopped", random.Float64()
			if _, err := os.Stat(filepath.Join(killed, name)); random.IntN(2) == 0 && err == nil {
				source, stop = killed, "killed"
			}
			length := size(t, filepath.Join(source, name))
			if length == 0 && kind != "delete" {
				continue
			}
			t.Run(strings.Join([]string{strings.TrimPrefix(name, "jetstream/$G/streams/"), kind, stop}, " "), func(t *testing.T) {
				t.Parallel()
				dir := clone(t, source)
				switch path := filepath.Join(dir, name); kind {
				case "flip":
					flip(t, path, int(where*float64(8*length)))
				case "cut":
					must(t, os.Truncate(path, int64(where*float64(length))))
				default:
					must(t, os.Remove(path))
				}
				checkStart(t, dir, name, kind, want)
			})
		}
		return nil
	}))
	if files < 30 {
		t.Errorf("only %d files were damaged", files)
	}
}

func checkStart(t *testing.T, dir, damaged, kind string, want map[string]string) {
	s, err := start(t, dir, true)
	if err != nil {
		// With the rest sound, nothing in the store or its copy is a reason to refuse.
		if !wayOut.MatchString(err.Error()) || strings.HasPrefix(damaged, "jetstream") || damaged == copyFile {
			t.Fatalf("refused with: %v", err)
		}
		return
	}
	if diff := cmp.Diff(want, s.facts()); diff != "" {
		t.Errorf("the store changed:\n%s\n%s", diff, s.warnings)
	}
	// A cut that falls between two records may take only the last second's, as a power cut does.
	vital := strings.Contains(damaged, "_state/") || strings.Contains(damaged, "_catalog/")
	if damaged == copyFile || strings.HasSuffix(damaged, ".blk") && (vital || kind != "cut") || strings.Contains(damaged, "meta.") {
		if !regexp.MustCompile(`damaged|lost`).MatchString(s.warnings.String()) {
			t.Errorf("the damage was not told of:\n%s", s.warnings)
		}
	}
	if strings.Contains(damaged, "/obs/") { // a worker can use its consumers, or make them again
		s.worker().Shutdown(s.ctx)
	}
}
