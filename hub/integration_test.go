//go:build integration

package hub

import (
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/internal/testing/pythontest"
)

const publishedModel = "sentence-transformers/all-MiniLM-L6-v2"

// python runs script with the model's name in the variable model, and returns what it prints.
func python(t *testing.T, script string) string {
	t.Helper()
	return pythontest.Run(t, "-c", "import huggingface_hub as hf\nmodel = '"+publishedModel+"'\n"+script)
}

func TestPythonReadsOurDownloads(t *testing.T) {
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	model := mustOpen(t, publishedModel)
	var paths []string
	for _, file := range []string{"1_Pooling/config.json", weightsFile} {
		path, err := model.Path(t.Context(), file)
		if err != nil {
			t.Fatal(err)
		}
		paths = append(paths, path)
	}
	wantError(t, pathError(t, model, "model.safetensors.index.json"), "has no file", fs.ErrNotExist)

	t.Setenv("HF_HUB_OFFLINE", "1")
	got := python(t, `
scan = hf.scan_cache_dir()
assert not scan.warnings, scan.warnings
assert [(repo.repo_id, repo.nb_files, list(repo.refs)) for repo in scan.repos] == [(model, 2, ["main"])]
print(hf.hf_hub_download(model, "1_Pooling/config.json"), hf.hf_hub_download(model, "model.safetensors"))`)
	if want := strings.Join(paths, " "); got != want {
		t.Errorf("Python found %s, want %s", got, want)
	}
}

func TestWeReadPythonsDownloads(t *testing.T) {
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	want := python(t, `print(hf.hf_hub_download(model, "1_Pooling/config.json"))`)
	t.Setenv("HF_HUB_OFFLINE", "1")
	if got, err := mustOpen(t, publishedModel).Path(t.Context(), "1_Pooling/config.json"); got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

// The Hub confirms an absence and mirrors may not, so this uses the fake one.
func TestPythonReadsOurAbsences(t *testing.T) {
	newFakeHub(t)
	model := mustOpen(t, modelName)
	wantFile(t, model, "config.json", config)
	wantError(t, pathError(t, model, "absent.json"), "has no file", fs.ErrNotExist)
	if got := python(t, `print(hf.try_to_load_from_cache("`+modelName+`", "absent.json") is hf._CACHED_NO_EXIST)`); got != "True" {
		t.Errorf("Python knows of the absence: %s", got)
	}
}

func TestWeReadPythonsSharedStore(t *testing.T) {
	f := newFakeHub(t)
	wantFile(t, mustOpen(t, modelName), weightsFile, string(weights))
	// Python does this after a download through Xet.
	python(t, `
import os
from huggingface_hub.utils._shared_blobs import publish_blob_to_shared_store
blob = r"`+f.cached("blobs/"+weightsETag)+`"
assert publish_blob_to_shared_store(
    blob_path=blob, xet_hash="e" * 64, cache_dir=os.environ["HF_HUB_CACHE"], expected_size=os.path.getsize(blob))
assert os.path.islink(blob)`)
	for _, name := range []string{modelName, modelName + "@" + secondCommit} {
		wantFile(t, mustOpen(t, name), weightsFile, string(weights))
	}
	if downloads := len(f.seen("/storage", "")); downloads != 1 {
		t.Errorf("%d downloads, want 1", downloads)
	}
	python(t, "assert not hf.scan_cache_dir().warnings")
}

func TestPythonWaitsForOurLock(t *testing.T) {
	path := filepath.Join(t.TempDir(), "blob.lock")
	tryLock := `
from filelock import Timeout
from huggingface_hub.utils import WeakFileLock
try:
    with WeakFileLock(r"` + path + `", timeout=0.2):
        print("taken")
except Timeout:
    print("held")`
	release, err := lock(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	if got := python(t, tryLock); got != "held" {
		t.Errorf("while we hold the lock, Python finds it %s", got)
	}
	release()
	if got := python(t, tryLock); got != "taken" {
		t.Errorf("after we release the lock, Python finds it %s", got)
	}
}
