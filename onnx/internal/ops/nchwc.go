package ops

import (
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx/internal/wire"
)

// At its highest level, ONNX Runtime's optimiser keeps images with their channels in blocks of one vector, and
// reorders the kernels to match. Here images stay in the usual order, padded to whole blocks, and the kernels are put
// back. The standard operators that the optimiser leaves among these give the same result in either order, but for
// one Reshape.

const blockedDomain = "com.microsoft.nchwc"

// valueID names a value anywhere in a model.
type valueID struct {
	graph *graph
	slot  int
}

// blockedOperator returns the row that gives a node its meaning among blocked images, and notes which values those are.
func (s *scope) blockedOperator(n *node, source *wire.Node, row operator) operator {
	b := s.loader.blocks
	isBlocked := len(n.inputs) > 0 && b.images[valueID{s.graph, n.inputs[0]}]
	if source.Domain != blockedDomain && !isBlocked || source.Op == "ReorderOutput" || len(n.outputs) == 0 {
		return row
	}
	b.images[valueID{s.graph, n.outputs[0]}] = true
	n.neverConstant = true // the block's size is known only when the whole model has been read
	if n.op == "Reshape" {
		row.build = blockedReshape
	}
	return row
}

// constant returns an input that is known at load, or nil.
func (a *attributes) constant(i int) *value {
	if i >= len(a.node.inputs) || a.node.inputs[i] == absent {
		return nil
	}
	return a.scope.graph.constants[a.node.inputs[i]]
}

// blockedReshape gives the lanes of a block an axis of their own, so that an Add can broadcast, or takes it away.
func blockedReshape(a *attributes) function {
	a.fixed("allowzero", 0)
	sizes := a.constant(1)
	if sizes == nil || sizes.host == nil || !slices.Contains([]int{4, 5}, len(sizes.host.ints)) {
		fail("cannot reshape an image whose channels are in blocks")
	}
	if len(sizes.host.ints) == 5 {
		a.scope.loader.blocks.require(func(block int) bool { return int64(block) == last(sizes.host.ints).fixed() })
	}
	return identity
}

func reorderInput(a *attributes) function {
	b, isLast := a.scope.loader.blocks, a.flag("channels_last")
	return func(c *call) tensor {
		x := c.ofRank(0, 4, 4)
		if isLast {
			x = channelsFirst(x)
		}
		return fitted(x, 1, tenon.FixedSize(ceilDiv(x.Size(1), b.size)*b.size))
	}
}

func reorderOutput(a *attributes) function {
	channels, isLast := a.count("channels", 0), a.flag("channels_last")
	return func(c *call) tensor {
		y := c.ofRank(0, 4, 4).Slice(1, 0, channels)
		if isLast {
			return y.MoveLast(1)
		}
		return y
	}
}

func blockedConv(a *attributes) function {
	b, kernel := a.scope.loader.blocks, a.constant(1)
	if kernel == nil || kernel.shape().Rank() != 4 {
		fail("its kernel must be a constant with four axes")
	}
	isGrouped := a.has("group") && last(a.unread["group"].Ints) > 1
	b.addKernel(kernel.asTensor(), b.images[valueID{a.scope.graph, a.node.inputs[0]}], isGrouped)
	convolve := fusedConv(a)
	var restored derivedWeight
	return func(c *call) tensor {
		inputs, usual := slices.Clone(c.inputs), unblocked(c.in(1), b.size)
		if c.value(1) == kernel {
			usual = restored.get(func() tensor { return c.evaluated(usual) })
		}
		inputs[1] = valueOf(usual)
		return c.applied(convolve, inputs...)
	}
}

// unblocked returns a kernel in the usual order. It is stored with a block of its outputs
// last, and just before that a block of its inputs if it has enough of them.
func unblocked(kernel tensor, block int) tensor {
	s, inputs := sizesOf(kernel), block
	if s[1] < block {
		inputs = 1
	}
	stored := kernel.Reshape(s[0]/block, s[1]/inputs, s[2], s[3], inputs, block)
	return stored.Permute(0, 5, 1, 4, 2, 3).Reshape(s...)
}

func blockedUpsample(a *attributes) function {
	r := resizer{
		mode:        a.choice("mode", "nearest", "linear"),
		coordinates: a.choice("coordinate_transformation_mode", "asymmetric", "align_corners", "half_pixel"),
		rounding:    "floor",
	}
	scales := mapped(a.require("scales").ints("scales"), func(n int) float64 { return float64(n) })
	if len(scales) != 4 || slices.Min(scales) < 1 {
		fail("the scales %v are not four positive numbers", scales)
	}
	return func(c *call) tensor {
		x, axes := c.ofRank(0, 4, 4), span(0, 4)
		if y := r.resizedVarying(c.evaluation, x, axes, varyingByScales(x, axes, scales)); present(y) {
			return y
		}
		return r.resized(c.evaluation, x, axes, byScales(x, axes, scales))
	}
}
