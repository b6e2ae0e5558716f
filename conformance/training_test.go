//go:build integration

package conformance

import (
	"path/filepath"
	"reflect"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/pythontest"
	"github.com/tenon-ml/tenon/safetensors"
	"github.com/tenon-ml/tenon/tenontest"
)

func TestStoredTrainingValuesAreCurrent(t *testing.T) {
	root := t.TempDir()
	pythontest.Run(t, "../tools/reference/training_cases.py", root)
	written, _ := filepath.Glob(filepath.Join(root, "*", "testdata", "*"))
	if len(written) == 0 {
		t.Fatal("training_cases.py wrote nothing")
	}
	for _, path := range written {
		relative, _ := filepath.Rel(root, path)
		stored, fresh := openTensors(t, filepath.Join("..", relative)), openTensors(t, path)
		if !reflect.DeepEqual(stored.Entries(), fresh.Entries()) {
			t.Fatalf("training_cases.py writes other tensors to %s", relative)
		}
		for _, entry := range fresh.Entries() {
			var both [2]tenon.Tensor
			both[0], _ = stored.Tensor(entry.Name)
			both[1], _ = fresh.Tensor(entry.Name)
			tenontest.Within(labelled{t, entry.Name}, both[0], both[1], tenontest.Tolerance{Abs: 1e-4, Rel: 1e-4})
		}
	}
}

func openTensors(t *testing.T, path string) *safetensors.File {
	t.Helper()
	file, err := safetensors.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(file.Close)
	return file
}
