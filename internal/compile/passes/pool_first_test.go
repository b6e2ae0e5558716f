package passes

import (
	"testing"

	"github.com/tenon-ml/tenon/internal/graph/ir"
)

func TestPoolsGoBeforePointwiseConvolutions(t *testing.T) {
	x, shortcut := param(0, 2, 12, 1, 5), param(2, 2, 12, 7)
	conv := func(before int) *ir.Node {
		axes := []ir.ConvAxis{{Stride: 1, Before: before, After: -before, Dilation: 1, InputDilation: 1}}
		return ir.NewReshape(ir.NewConv(x, param(1, 1, 1, 5, 7), axes), shortcut.Dims)
	}
	pool := func(combine ir.Op, x *ir.Node, stride int) *ir.Node {
		return ir.NewReduce(combine, ir.NewWindow(x, 1, 3, stride, 1), 2)
	}
	y := conv(0)
	for _, c := range []struct {
		name    string
		outputs []*ir.Node
		moves   bool
	}{
		{"windows", []*ir.Node{pool(ir.Add, y, 3)}, true},
		{"all the pixels", []*ir.Node{ir.NewReduce(ir.Add, y, 1)}, true},
		{"with a shortcut", []*ir.Node{pool(ir.Add, ir.Apply(ir.Add, shortcut, y), 3)}, true},
		{"as many pixels after", []*ir.Node{pool(ir.Add, y, 1)}, false},
		{"a maximum", []*ir.Node{pool(ir.Max, y, 3)}, false},
		{"the channels", []*ir.Node{ir.NewReduce(ir.Add, y, 2)}, false},
		{"after an activation", []*ir.Node{pool(ir.Add, ir.Apply(ir.Tanh, y), 3)}, false},
		{"shifted by padding", []*ir.Node{pool(ir.Add, conv(1), 3)}, false},
		{"needed whole too", []*ir.Node{pool(ir.Add, y, 3), y}, false},
		{"added to itself", []*ir.Node{pool(ir.Add, ir.Apply(ir.Add, y, y), 3)}, false},
	} {
		if g := recognized(t, c.outputs...); g.HasOp(ir.Dot) != c.moves || g.HasOp(ir.Conv) == c.moves {
			t.Errorf("%s: got\n%v", c.name, g)
		}
	}
}
