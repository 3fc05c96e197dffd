package background

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestTheLogIsBoundedAcrossStarts(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	var line []byte
	for start := range byte(7) {
		log, err := OpenLog(dir)
		if err != nil {
			t.Fatal(err)
		}
		line = bytes.Repeat([]byte{'a' + start}, maxLog/5)
		for range 3 {
			if _, err := log.Write(line); err != nil {
				t.Fatal(err)
			}
		}
		if err := log.Close(); err != nil {
			t.Fatal(err)
		}
	}
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	latest, _ := os.ReadFile(LogFile(dir))
	earlier, _ := os.ReadFile(LogFile(dir) + ".1")
	if len(files) != 2 || !bytes.Equal(latest, line) || len(earlier) != 5*len(line) {
		t.Errorf("%v, with %d and %d bytes", files, len(latest), len(earlier))
	}
}
