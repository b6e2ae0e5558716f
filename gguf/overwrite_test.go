package gguf

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/tenon-ml/tenon/internal/base/modelfile"
)

func TestCuttingAnOpenFileIsAnError(t *testing.T) {
	const count, q8 = 32 * 4096, uint32(8)
	contents := header(1, 1, "name", uint32(8), "kept", "w", uint32(1), count, q8, 0)
	path := filepath.Join(t.TempDir(), "m.gguf")
	must(0, os.WriteFile(path, append(contents, make([]byte, 2*count)...), 0o644))
	f := must(Open(path))
	defer f.Close()
	w := must(f.Tensor("w"))
	must(0, os.Truncate(path, 0))
	if _, err := valuesOf(w); !errors.Is(err, modelfile.ErrChanged) {
		t.Errorf("got %v", err)
	}
	if name := f.Metadata()["name"]; name != "kept" {
		t.Errorf("the name is now %q", name)
	}
}
