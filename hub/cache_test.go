package hub

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

// shareWeights puts content in the store that huggingface_hub 2.8 shares between models, as the weights' blob.
func (f *fakeHub) shareWeights(content string) (stored string) {
	if runtime.GOOS == "windows" {
		f.t.Skip("symbolic links need a privilege")
	}
	entry := "blobs/ee/" + strings.Repeat("e", 64)
	stored = filepath.Join(f.cacheDir, entry)
	writeFile(f.t, stored, content)
	err := errors.Join(os.MkdirAll(f.cached("blobs"), 0o777), os.Symlink("../../"+entry, f.cached("blobs/"+weightsETag)))
	if err != nil {
		f.t.Fatal(err)
	}
	return stored
}

func TestASharedBlobIsUsedAndLeftInPlace(t *testing.T) {
	for _, noSymlinks := range []string{"0", "1"} {
		f := newFakeHub(t)
		t.Setenv("HF_HUB_DISABLE_SYMLINKS", noSymlinks)
		f.shareWeights(string(weights))
		wantFile(t, mustOpen(t, modelName), weightsFile, string(weights))
		wantContent(t, f.cached("blobs/"+weightsETag), string(weights))
		if downloads := len(f.seen("/storage", "")); downloads != 0 {
			t.Errorf("%d downloads, want none", downloads)
		}
	}
}

func TestADamagedSharedBlobIsNeitherUsedNorWritten(t *testing.T) {
	f := newFakeHub(t)
	stored := f.shareWeights("cut")
	wantFile(t, mustOpen(t, modelName), weightsFile, string(weights))
	wantContent(t, stored, "cut")
}

func TestADeletedSharedBlobIsFetchedAgain(t *testing.T) {
	stored := newFakeHub(t).shareWeights(string(weights))
	model := mustOpen(t, modelName)
	wantFile(t, model, weightsFile, string(weights))
	if err := os.Remove(stored); err != nil {
		t.Fatal(err)
	}
	wantFile(t, model, weightsFile, string(weights))
}

func TestTheWaitForALockEndsWithTheContext(t *testing.T) {
	skipWithoutLocks(t)
	f := newFakeHub(t)
	model := mustOpen(t, modelName)
	release, err := lock(t.Context(), filepath.Join(f.cacheDir, ".locks/models--owner--model", configETag+".lock"))
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := model.Path(ctx, "config.json"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v while another held the lock", err)
	}
	release()
	wantFile(t, model, "config.json", config)
}
