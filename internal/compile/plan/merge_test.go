package plan

import (
	"testing"

	"github.com/tenon-ml/tenon/internal/graph/ir"
)

func TestWhichResultsShareAStep(t *testing.T) {
	var in inputs
	x, row := in.floats(32, 32), ir.NewBroadcast(in.floats(32), []int{32, 32}, []int{1})
	product, centred, raised, doubled := ir.NewDot(x, x, 0), add(x, rowSums(x)), exp(x), add(x, x)
	for _, c := range []struct {
		name    string
		results []*ir.Node
		steps   string
	}{
		{"a product and its activation", []*ir.Node{product, exp(product)}, "matmul"},
		{"a norm and its shift", []*ir.Node{centred, add(centred, row)}, "rows"},
		{"two that meet in a third", []*ir.Node{raised, doubled, add(raised, doubled)}, "loop"},
		{"not across another reader", []*ir.Node{scan(product), exp(product)}, "matmul cumulative loop"},
		{"not one that reads other elements too", []*ir.Node{raised, add(raised, transposed(raised))}, "loop loop"},
		{"not a part", []*ir.Node{raised, exp(ir.SliceAt(raised, 0, 0, 16, 1))}, "loop loop"},
		{"not a repeat", []*ir.Node{raised, exp(ir.NewBroadcast(raised, []int{2, 32, 32}, []int{1, 2}))}, "loop loop"},
	} {
		t.Run(c.name, func(t *testing.T) { expectSteps(t, in.plan(c.results...), c.steps) })
	}
}

func TestAnUpdateJoinsItsGradientOnlyIfThatHoldsLessMemory(t *testing.T) {
	for batch, steps := range map[int]string{8: "cumulative matmul", 512: "cumulative matmul loop"} {
		var in inputs
		weights, first, second := in.donated(32, 32), in.donated(32, 32), in.donated(32, 32)
		activations := scan(in.floats(32, batch))
		gradient := ir.NewDot(activations, activations, 0)
		first, second = add(first, gradient), add(second, exp(gradient))
		p := in.plan(add(weights, add(first, second)), first, second)
		expectSteps(t, p, steps)
		expectReuse(t, p, map[int]int{0: 0, 1: 1, 2: 2})
		if batch == 8 && p.ArenaBytes != activations.Bytes() {
			t.Errorf("the arena has %d bytes, so the gradient is stored", p.ArenaBytes)
		}
	}
}
