package ops

import (
	"slices"
	"sync"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/quant"
)

// nBits is a MatMulNBits node: rows of small integers, in blocks that each have a scale and a zero point.
type nBits struct {
	depth, columns, bits, block, blocks int
	exact                               bool // what the weights multiply must not be rounded

	converting sync.Mutex
	converted  tensor // the model's own weights, as Tenon's blocks
}

func matMulNBits(a *attributes) function {
	n := &nBits{
		depth:   a.count("K", 0),
		columns: a.count("N", 0),
		bits:    a.int("bits", 4),
		block:   a.count("block_size", 0),
	}
	if !slices.Contains([]int{2, 4, 8}, n.bits) {
		fail("weights of %d bits are not supported", n.bits)
	}
	const allowsBytes = 4
	n.exact = a.int("accuracy_level", 0) != allowsBytes
	if n.exact {
		a.scope.loader.program.exact = true
	}
	n.blocks = ceilDiv(n.depth, n.block)
	return func(c *call) tensor {
		c.refuse(4, "g_idx")
		x, weights := c.in(0), n.asBlocks(c)
		if !present(weights) {
			levels, scale, zero := n.parts(c, x.DType())
			weights = levels.Cast(x.DType()).Sub(zero).Mul(scale).Reshape(n.columns, tenon.Auto).Slice(1, 0, n.depth)
			return plus(x.MatMul(weights.Permute()), c.optional(5))
		}
		return plus(x.Cast(tenon.F32).MatMul(weights.Permute()).Cast(x.DType()), c.optional(5))
	}
}

// parts returns the integers as [column, block, value], and the scales and zero points as [column, block, 1].
func (n *nBits) parts(c *call, dt tenon.DType) (levels, scale, zero tensor) {
	zero = tenon.Full(tenon.NewShape(dt, n.columns, n.blocks), float64(int(1)<<(n.bits-1)))
	if c.has(3) {
		zero = c.in(3)
		if zero.DType() == tenon.U8 {
			zero = unpacked(zero, n.columns, n.bits, n.blocks)
		}
	}
	levels = unpacked(c.in(1), n.columns, n.bits, n.blocks*n.block).Reshape(n.columns, n.blocks, n.block)
	return levels, c.in(2).Cast(dt).Reshape(n.columns, n.blocks, 1), zero.Cast(dt).Reshape(n.columns, n.blocks, 1)
}

// asBlocks returns the weights in a form that products read directly, or the zero Tensor if they have none.
func (n *nBits) asBlocks(c *call) tensor {
	format := tenon.BlockFormat(quant.Q4_F32)
	if n.bits == 8 {
		format = tenon.BlockFormat(quant.Q8_F32)
	}
	length, _ := format.Block()
	isConstant := c.value(1).shared && c.value(2).shared && (!c.has(3) || c.value(3).shared)
	wouldRound := n.exact && c.mode != tracing // only the model's own stages are compiled with the option against it
	if !isConstant || wouldRound || n.block%length != 0 || n.depth%length != 0 || c.in(0).DType() == tenon.F64 {
		return tensor{}
	}
	n.converting.Lock()
	defer n.converting.Unlock()
	if !present(n.converted) {
		levels, scale, zero := n.parts(c, tenon.F32)
		levels = levels.Cast(tenon.U8).Reshape(n.columns, tenon.Auto, length)
		if n.bits < 8 {
			levels = levels.Slice(2, 0, length/2).Add(levels.Slice(2, length/2, length).MulScalar(16))
		}
		header := tenon.Concat(2, scale, scale.Mul(zero)).RepeatEach(1, n.block/length).BitCast(tenon.U8)
		header = header.Reshape(n.columns, levels.Size(1), tenon.Auto)
		data := tenon.Concat(2, header, levels).Slice(1, 0, n.depth/length)
		blocks := read[uint8](c.evaluation, data)
		n.converted = tenon.FromBlocks(blocks, tenon.NewShape(tenon.F32, n.columns, n.depth), format, nil)
		tenon.Release(data)
	}
	return n.converted
}

// unpacked cuts rows of bytes into numbers of so many bits, the lowest first, and keeps count of each row.
func unpacked(packed tensor, rows, bits, count int) tensor {
	x := packed.Reshape(rows, tenon.Auto)
	if bits < 8 {
		shifts := tenon.Arange(tenon.U8, 0, 8, float64(bits))
		x = x.Unsqueeze(-1).ShiftRightLogical(shifts).And(x.Const(float64(int(1)<<bits - 1)))
	}
	return x.Reshape(rows, tenon.Auto).Slice(1, 0, count)
}
