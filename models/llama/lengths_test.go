package llama_test

import (
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/models/internal/modeltest"
	"github.com/tenon-ml/tenon/models/lm"
)

func TestANewLengthCompilesNothing(t *testing.T) {
	for name, c := range modeltest.Read(t, "testdata") {
		t.Run(name, func(t *testing.T) {
			var model *lm.Model
			if c.Appended != nil {
				model = load(t, ggufFile(t, c.GGUF(t)), lm.Options{})
			} else {
				model = load(t, c.Folder(t, tenon.F32, "{}"), lm.Options{})
			}
			if compiled := modeltest.CheckLengths(t, model); compiled > 0 && engine.ServesManySizes() {
				t.Errorf("compiled %d plans", compiled)
			}
		})
	}
}
