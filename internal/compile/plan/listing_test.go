package plan

import (
	"testing"

	"github.com/tenon-ml/tenon/internal/graph/ir"
)

func TestAPlanIsListed(t *testing.T) {
	var in inputs
	x := in.floats(4, 32)
	got := in.plan(ir.NewReduce(ir.Add, ir.ApplyConst(ir.Mul, x, 0.5), 1)).String()
	const want = `buffers, with an arena of 0 bytes
  b0 f32[4] output 0
  b1 f32[4,32] input 0
step 0: rows
  for [4] reducing [32], vectors along axis 1
    v0 f32 = b1(32,1)
    v1 f32 = 0.5
    v2 f32 = mul v0 v1
    v3 f32 = reduce add v2
    b0(1,0) = v3
`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
