package plan

import (
	"slices"
	"testing"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

func TestFusionGroups(t *testing.T) {
	var in inputs
	x, y, row := in.floats(32, 32), in.floats(32, 32), in.floats(32)
	rows := ir.NewBroadcast(in.add(dtype.I64, 32), x.Dims, []int{0})
	shared, product := exp(x), ir.NewDot(x, y, 0)
	for _, c := range []struct {
		name   string
		result *ir.Node
		steps  string
	}{
		{"a chain", exp(add(exp(x), y)), "loop"},
		{"views", add(transposed(exp(x)), ir.NewReshape(ir.NewReshape(y, []int{4, 256}), y.Dims)), "loop"},
		{"a gather", exp(ir.NewGather(x, []int{-1, 1}, []int{0}, rows)), "loop"},
		{"a value used twice at one index", add(shared, exp(shared)), "loop"},
		{"a value used at two indices", add(shared, transposed(shared)), "loop loop"},
		{"a value that a broadcast repeats", add(x, ir.NewBroadcast(exp(row), x.Dims, []int{1})), "loop loop"},
		{"a value that another step needs", add(shared, scan(shared)), "loop cumulative loop"},
		{"passes over a row", ir.Apply(ir.Div, shared, rowSums(shared)), "rows"},
		{"reductions along different axes", add(rowSums(x), transposed(rowSums(y))), "rows rows"},
		{"an epilogue", exp(add(product, y)), "matmul"},
		{"a prologue", ir.NewDot(shared, y, 0), "loop matmul"},
		{"two products", add(product, ir.NewDot(y, x, 0)), "matmul matmul"},
		{"a reduced product", ir.NewReduce(ir.Add, product, 1), "matmul rows"},
		{"parts written in place", ir.NewConcat(0, shared, scan(y), product), "cumulative matmul loop"},
	} {
		t.Run(c.name, func(t *testing.T) { expectSteps(t, in.plan(c.result), c.steps) })
	}
}

func TestWithoutFusionViewsAreStillFree(t *testing.T) {
	var in inputs
	x := in.floats(4, 6)
	p := in.planFor(machine.Portable, exp(exp(ir.SliceAt(transposed(x), 0, 1, 2, 3))))
	expectSteps(t, p, "exp exp")
	if a := p.Steps[0].Call.Args[0]; a.Offset != 1 || !slices.Equal(a.Strides, []int{3, 6}) {
		t.Errorf("the view starts at %d, with strides %v", a.Offset, a.Strides)
	}
}

func TestALoopJoinsTheAxesThatItCan(t *testing.T) {
	var in inputs
	x, bias := in.floats(2, 3, 1, 4, 16), in.floats(4, 16)
	sum := add(x, ir.NewBroadcast(bias, x.Dims, []int{3, 4}))
	if dims := in.plan(sum).Steps[0].Loop.Dims; !slices.Equal(dims, []int{6, 64}) {
		t.Errorf("the loop's sizes are %v", dims)
	}
}

func TestALongChainIsCutIntoBoundedKernels(t *testing.T) {
	var in inputs
	x := in.floats(100)
	for range 3 * mostFused {
		x = exp(x)
	}
	expectSteps(t, in.plan(x), "loop loop loop")
}
