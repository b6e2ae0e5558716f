//go:build integration

package onnx_test

import (
	"archive/zip"
	"maps"
	"path"
	"path/filepath"
	"testing"

	"github.com/tenon-ml/tenon/internal/testing/pythontest"
)

const script = "../tools/reference/onnx_cases.py"

func TestPublishedModelsMatchONNXRuntime(t *testing.T) {
	folder := t.TempDir()
	pythontest.Run(t, script, "published", folder)
	checkFolders(t, folder, 0, 1e-3)
}

func TestStoredCasesAreCurrent(t *testing.T) {
	fresh := filepath.Join(t.TempDir(), "cases.zip")
	pythontest.Run(t, script, "cases", fresh)
	if !maps.Equal(modelChecksums(fresh), modelChecksums(storedCases)) {
		t.Errorf("the models differ; run: python %s cases %s", script, storedCases)
	}
	folder := t.TempDir()
	unpack(fresh, folder)
	checkSmallModels(t, folder)
}

func modelChecksums(archive string) map[string]uint32 {
	reader := must(zip.OpenReader(archive))
	defer reader.Close()
	sums := map[string]uint32{}
	for _, file := range reader.File {
		if path.Ext(file.Name) == ".onnx" {
			sums[file.Name] = file.CRC32
		}
	}
	return sums
}
