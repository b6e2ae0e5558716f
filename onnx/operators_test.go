package onnx_test

import (
	"archive/zip"
	"os"
	"path/filepath"
	"testing"

	"github.com/tenon-ml/tenon/internal/testing/enginetest"
)

const storedCases = "testdata/cases.zip"

// cases is a folder with the models of storedCases.
var cases string

func TestMain(m *testing.M) {
	cases = must(os.MkdirTemp("", "onnx"))
	defer func() { _ = os.RemoveAll(cases) }()
	unpack(storedCases, cases)
	m.Run()
}

// unpack takes an archive that tools/reference/onnx_cases.py wrote.
func unpack(archive, folder string) {
	reader := must(zip.OpenReader(archive))
	defer reader.Close()
	if err := os.CopyFS(folder, reader); err != nil {
		panic(err)
	}
}

func checkFolders(t *testing.T, parent string, relative, absolute float64) {
	folders := must(filepath.Glob(filepath.Join(parent, "*")))
	if len(folders) == 0 {
		t.Fatalf("no cases in %s", parent)
	}
	for _, folder := range folders {
		if got, want, err := runFolder(t.Context(), folder); err != nil {
			t.Errorf("%s: %v", filepath.Base(folder), err)
		} else {
			agree(t, filepath.Base(folder), got, want, relative, absolute)
		}
	}
}

func checkSmallModels(t *testing.T, folder string) {
	enginetest.EachBackend(t, func(t *testing.T) { checkFolders(t, folder, 1e-4, 2e-5) })
}

func TestSmallModelsMatchONNXRuntime(t *testing.T) { checkSmallModels(t, cases) }
