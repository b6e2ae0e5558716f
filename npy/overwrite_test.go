package npy

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tenon-ml/tenon/internal/base/modelfile"
)

func TestAWriteDuringAReadIsAnError(t *testing.T) {
	path, longAgo := filepath.Join(t.TempDir(), "a.npy"), time.Unix(1_000_000_000, 0)
	if err := errors.Join(os.WriteFile(path, []byte("old"), 0o644), os.Chtimes(path, longAgo, longAgo)); err != nil {
		t.Fatal(err)
	}
	_, err := fromFile(path, func(io.Reader, int64) (int, error) { return 0, os.WriteFile(path, []byte("new"), 0o644) })
	if !errors.Is(err, modelfile.ErrChanged) {
		t.Errorf("got %v", err)
	}
}
