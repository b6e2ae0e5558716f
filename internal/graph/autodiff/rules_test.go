package autodiff_test

import (
	"testing"

	"github.com/tenon-ml/tenon/internal/graph/autodiff"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

func TestEveryOpHasRules(t *testing.T) {
	for op := ir.Data; op < ir.OpCount; op++ {
		gradient, batching := autodiff.HasRules(op)
		if !gradient {
			t.Errorf("%v must either be flat or have a rule for its gradient, which may refuse", op)
		}
		if !batching {
			t.Errorf("%v has no rule for batching", op)
		}
	}
}
