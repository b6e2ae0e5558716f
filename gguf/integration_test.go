//go:build integration

package gguf

import (
	"testing"

	"github.com/tenon-ml/tenon/internal/testing/pythontest"
)

func TestFreshFilesMatchPython(t *testing.T) {
	folder := t.TempDir()
	pythontest.Run(t, "../tools/reference/gguf_cases.py", "tensors", folder)
	pythontest.Run(t, "../tools/reference/gguf_cases.py", "tokenizers", folder, "2000")
	checkTensors(t, folder)
	checkParts(t, folder+"/parts")
	checkTokenizers(t, folder)
}
