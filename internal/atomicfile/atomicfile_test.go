package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestAFailureLeavesTheOldFileAndNoOther(t *testing.T) {
	dir := t.TempDir()
	path, failure := filepath.Join(dir, "file"), errors.New("failed")
	if err := errors.Join(Write(path, []byte("first")), Write(path, []byte("second"))); err != nil {
		t.Fatal(err)
	}
	for _, err := range []error{
		Replace(path, func(*os.File) error { return failure }, nil),
		Replace(path, func(*os.File) error { return nil }, func() error { return failure }),
	} {
		if !errors.Is(err, failure) {
			t.Errorf("got %v, want the failure", err)
		}
	}
	data, _ := os.ReadFile(path)
	if files, _ := os.ReadDir(dir); string(data) != "second" || len(files) != 1 {
		t.Errorf("the file has %q, and its folder %v", data, files)
	}
}
