package plan

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Sliding is a convolution that keeps its own axes and its padding. Its Matmul's A has the axes
// [image, row, pixel, group, in], B has [group, row, pixel, in, out], and the epilogue
// has [image, row, pixel, channels...], with one axis of channels if it transforms.
type Sliding struct {
	Down, Along     SlidingAxis
	Groups, In, Out int
}

// SlidingAxis is one spatial axis of a Sliding.
type SlidingAxis struct {
	ir.ConvAxis
	Inputs, Taps, Outputs int
	Tile                  int // as ir.NewTiledConv has it
}

// Transforms reports whether the convolution uses Winograd's method.
func (s *Sliding) Transforms() bool { return s.Down.Tile > 1 || s.Along.Tile > 1 }

// admitsConv reports whether the group's loops suit the template that will compute a Conv.
func (g *group) admitsConv(u *use) bool {
	if u.node.ConvTile() == nil {
		return g.walksChannels(u)
	}
	// The loops must visit all of the result, and end with its innermost axis.
	visited := 1
	for _, l := range g.loops {
		visited *= l.size
	}
	last := len(g.loops) - 1
	return visited == u.node.Count() && (last < 0 || ir.Product(u.node.Dims[u.terms[last].axis+1:]) == 1)
}

// sliding completes a group that holds a tiled Conv. It returns nil if the epilogue cannot take the Conv's axes.
func (g *group) sliding(epilogue *Loop) *Matmul {
	const shortestRow = 4
	conv := g.product.node
	x, w, last := conv.Arg(0), conv.Arg(1), conv.Rank()-1
	// The spatial axes of the node, where -1 is the single row of a one-dimensional image.
	down, along := -1, 1
	if conv.Rank() == 5 {
		if down, along = 1, 2; conv.Dims[2] < min(shortestRow, conv.Dims[1]) {
			down, along = 2, 1
		}
	}
	s := &Sliding{slidingAxis(conv, down), slidingAxis(conv, along), w.Dims[0], w.Dims[last-1], w.Dims[last]}
	var order, dims []int
	for i, axes := range [][]int{{0}, {down}, {along}, {last - 1, last}} {
		loops, sizes := g.joinedLoops(epilogue, axes)
		if len(loops) == 0 || len(loops) > 1 && (i < 3 || s.Transforms()) {
			return nil
		}
		order, dims = append(order, loops...), append(dims, sizes...)
	}
	epilogue.Dims = dims
	reorder(order, stridesOf(withIndices(epilogue.accesses())))

	m := &Matmul{DType: conv.DType, Depth: ir.Product(w.Dims[1:last]), Epilogue: epilogue, Convolves: true, Sliding: s}
	m.A, m.B = g.factorView(x), g.factorView(w)
	reorder([]int{0, down, along, last - 1, last}, stridesOf(withIndices([]*Access{&m.A, &m.B})))
	return m
}

// joinedLoops finds the loops that visit some axes of the group's Conv in row-major order, if any do, and joins
// those that l's accesses step through evenly. It returns the innermost of each run, or -1, and the runs' sizes.
func (g *group) joinedLoops(l *Loop, axes []int) (loops, sizes []int) {
	u, strides := g.product, stridesOf(withIndices(l.accesses()))
	for _, axis := range slices.Backward(axes) {
		for covered := 1; axis >= 0 && covered < u.node.Dims[axis]; {
			loop := slices.Index(u.terms, term{axis, covered})
			if loop < 0 {
				return nil, nil
			}
			covered *= l.Dims[loop]
			if len(loops) > 0 && !slices.ContainsFunc(strides, func(s *[]int) bool { return (*s)[loop] != (*s)[loops[0]]*sizes[0] }) {
				sizes[0] *= l.Dims[loop]
			} else {
				loops, sizes = slices.Insert(loops, 0, loop), slices.Insert(sizes, 0, l.Dims[loop])
			}
		}
	}
	if len(loops) == 0 {
		return []int{-1}, []int{1}
	}
	return loops, sizes
}

func slidingAxis(conv *ir.Node, axis int) SlidingAxis {
	if axis < 0 {
		return SlidingAxis{ir.ConvAxis{Stride: 1, Dilation: 1, InputDilation: 1}, 1, 1, 1, 1}
	}
	return SlidingAxis{conv.ConvAxes()[axis-1], conv.Arg(0).Dims[axis], conv.Arg(1).Dims[axis], conv.Dims[axis], conv.ConvTile()[axis-1]}
}
