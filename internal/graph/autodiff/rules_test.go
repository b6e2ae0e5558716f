package autodiff

import (
	"testing"

	"github.com/tenon-ml/tenon/internal/graph/ir"
)

func TestEveryOpHasRules(t *testing.T) {
	for op := ir.Data; op < ir.OpCount; op++ {
		r := rules[op]
		if r.picks {
			continue
		}
		if r.flat == (r.pull != nil) {
			t.Errorf("%v must either be flat or have a rule for its gradient, which may refuse", op)
		}
		if r.batch == nil {
			t.Errorf("%v has no rule for batching", op)
		}
	}
}
