package gpt2_test

import (
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/models/gpt2"
	"github.com/tenon-ml/tenon/models/internal/modeltest"
	"github.com/tenon-ml/tenon/models/lm"
)

func TestANewLengthCompilesNothing(t *testing.T) {
	folder := modeltest.Read(t, "testdata")["gpt2"].Folder(t, tenon.F32, "{}")
	model, err := gpt2.Load(t.Context(), folder, lm.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if compiled := modeltest.CheckLengths(t, model); compiled > 0 && engine.ServesManySizes() {
		t.Errorf("compiled %d plans", compiled)
	}
}
