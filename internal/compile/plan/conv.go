package plan

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Conv is a convolution that keeps its own axes and its padding, for a direct kernel or Winograd's method.
// A has the axes [image, row, pixel, group, in], B has [group, row, pixel, in, out], and the epilogue
// has [image, row, pixel, channels...], with one axis of channels for Winograd's method.
type Conv struct {
	ProductParts
	Down, Along     SpatialAxis
	Groups, In, Out int

	// NeededSums is as Loop.Needed, along the images, rows and pixels. The epilogue may
	// go further, as when it writes the zeros that pad the next convolution, but it then masks the sums.
	NeededSums []Extent

	// Source, if set, computes A, which is never stored. Its epilogue has the axes [image, row, pixel, channel].
	Source *Matmul
}

// source returns the product that the step computes on the way to its own, or nil.
func (s *Step) source() *Matmul {
	if c, isConv := s.Product.(*Conv); isConv {
		return c.Source
	}
	return nil
}

// SpatialAxis is the rows of a Conv, or the pixels of each.
type SpatialAxis struct {
	ir.ConvAxis
	Inputs, Taps, Outputs int
	Tile                  int // as ir.NewTiledConv has it
}

// Images returns the size of the batch.
func (c *Conv) Images() int { return c.Epilogue.Dims[0] }

// IsWinograd reports whether lowering gave the convolution tiles for Winograd's method.
func (c *Conv) IsWinograd() bool { return c.Down.Tile > 1 || c.Along.Tile > 1 }

// Weights implements Product.
func (c *Conv) Weights() *Operand {
	if c.Source != nil {
		return &c.Source.B
	}
	if !c.IsWinograd() || len(c.B.Indirect) > 0 {
		return nil
	}
	return &c.B
}

func (c *Conv) kind() string {
	if c.IsWinograd() {
		return "winograd"
	}
	return "conv"
}

func (c *Conv) work(buffers []Buffer) (ofA, ofB, executed float64) {
	executed = 1
	for _, axis := range []SpatialAxis{c.Down, c.Along} {
		if form := axis.Winograd(); c.IsWinograd() {
			executed *= float64(form.Points*form.Pieces) / float64(axis.Tile*axis.Taps)
		}
	}
	return float64(buffers[c.A.Buffer].Node.Count()), float64(buffers[c.B.Buffer].Node.Count()), executed
}

// admitsConv reports whether the group's loops suit the kernel that will compute a Conv.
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

// conv completes a group that holds a tiled Conv. It returns nil if the epilogue cannot take the Conv's axes.
func (g *group) conv(parts ProductParts) Product {
	const shortestRow = 4 // of pixels that are worth a register tile, unless the columns are shorter still
	epilogue := parts.Epilogue
	conv := g.product.node
	x, w, last := conv.Arg(0), conv.Arg(1), conv.Rank()-1
	// The spatial axes of the node, where -1 is the single row of a one-dimensional image.
	down, along := -1, 1
	if conv.Rank() == 5 {
		down, along = 1, 2
		if conv.Dims[2] < min(shortestRow, conv.Dims[1]) {
			down, along = 2, 1
		}
	}
	c := &Conv{
		ProductParts: parts, Down: spatialAxis(conv, down), Along: spatialAxis(conv, along),
		Groups: w.Dims[0], In: w.Dims[last-1], Out: w.Dims[last],
	}
	var order, dims []int
	for i, axes := range [][]int{{0}, {down}, {along}, {last - 1, last}} {
		loops, sizes := g.joinedLoops(epilogue, axes)
		if len(loops) == 0 || len(loops) > 1 && (i < 3 || c.IsWinograd()) {
			return nil
		}
		order, dims = append(order, loops...), append(dims, sizes...)
	}
	epilogue.Dims = dims
	reorder(order, stridesOf(withIndices(epilogue.accesses())))

	c.Depth = ir.Product(w.Dims[1:last])
	operand := func(n *ir.Node) Operand {
		o := Operand{Access: g.factorView(n)}
		order := []int{0, down, along, last - 1, last}
		o.Dims = reorderDims(n.Dims, order, stridesOf(withIndices([]*Access{&o.Access})))
		return o
	}
	c.A = operand(x)
	c.B = operand(w)
	return c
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
			uneven := func(s *[]int) bool { return (*s)[loop] != (*s)[loops[0]]*sizes[0] }
			if len(loops) > 0 && !slices.ContainsFunc(strides, uneven) {
				sizes[0] *= l.Dims[loop]
			} else {
				loops, sizes = lists.Insert(loops, 0, loop), lists.Insert(sizes, 0, l.Dims[loop])
			}
		}
	}
	if len(loops) == 0 {
		return []int{-1}, []int{1}
	}
	return loops, sizes
}

func spatialAxis(conv *ir.Node, axis int) SpatialAxis {
	if axis < 0 {
		return SpatialAxis{ir.ConvAxis{Stride: 1, Dilation: 1, InputDilation: 1}, 1, 1, 1, 1}
	}
	return SpatialAxis{
		conv.ConvAxes()[axis-1], conv.Arg(0).Dims[axis], conv.Arg(1).Dims[axis], conv.Dims[axis],
		conv.ConvTile()[axis-1],
	}
}

// BatchesOf divides so many tiles evenly among the threads, into batches of no more than most.
func (w *Winograd) BatchesOf(tiles, most int, m *machine.Description) tiling.Axis {
	count := tiling.CeilDiv(tiles, most)
	if w.Panels.Count%m.Threads != 0 || count > 1 { // the panels alone do not divide evenly among the threads
		count = max(min(tiling.RoundUp(count, m.Threads), tiles/m.GEMM.Rows), count)
	}
	return tiling.BySize(tiles, tiling.CeilDiv(tiles, count))
}

// WinogradAxis is how Winograd's method takes one axis. A long kernel is cut into pieces, which then count as
// more input channels.
type WinogradAxis struct{ Tile, Points, Pieces int }

// MostWinogradPoints is as many as F32 can take along one axis.
const MostWinogradPoints = 8

// NewWinogradAxis is for tiles of so many outputs. A tile of 1 has one tap.
func NewWinogradAxis(tile, taps int) WinogradAxis {
	if tile == 1 {
		return WinogradAxis{1, 1, 1}
	}
	pieces := tiling.CeilDiv(taps, MostWinogradPoints+1-tile)
	return WinogradAxis{tile, tiling.RoundUp(tile+tiling.CeilDiv(taps, pieces)-1, 2), pieces}
}

// Taps returns how many each piece has. Those past the kernel's end are zero.
func (a WinogradAxis) Taps() int { return a.Points - a.Tile + 1 }

// Winograd returns the form of the axis in a Conv that has tiles.
func (a *SpatialAxis) Winograd() WinogradAxis { return NewWinogradAxis(a.Tile, a.Taps) }

// WinogradScale returns the powers of 2 and of 3 by which a tile of so many outputs scales sums of integers.
func WinogradScale(tile int) (twos, threes int) { return tile - 1, tile / 4 }
