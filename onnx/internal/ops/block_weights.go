package ops

import (
	"slices"
	"sync"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/quant"
)

// blockWeights is rows of small unsigned integers, in blocks that each have a scale and a zero point.
type blockWeights struct {
	levels      tensor // {row, block, value}
	scale, zero tensor // {row, block, 1}
}

// packedWeights reads rows of bytes, as MatMulNBits and QMoE have them. The zero points may be packed as
// the weights are, or floats, or absent.
func packedWeights(data, scale, zero tensor, rows, blocks, block, bits int) blockWeights {
	switch {
	case !present(zero):
		zero = tenon.Full(tenon.NewShape(tenon.F32, rows, blocks), middle(bits))
	case zero.DType() == tenon.U8:
		zero = unpacked(zero.Reshape(rows, tenon.Auto), bits).Slice(1, 0, blocks)
	}
	levels := unpacked(data.Reshape(rows, tenon.Auto), bits).Slice(1, 0, blocks*block).Reshape(rows, blocks, block)
	return blockWeights{levels, scale.Reshape(rows, blocks, 1), zero.Reshape(rows, blocks, 1)}
}

// middle is the zero point of symmetric weights.
func middle(bits int) float64 { return float64(int(1) << (bits - 1)) }

// unpacked cuts the bytes along the last axis into numbers of so many bits, the lowest first.
func unpacked(x tensor, bits int) tensor {
	if bits == 8 {
		return x
	}
	shifts := tenon.Arange(tenon.U8, 0, 8, float64(bits))
	return x.Unsqueeze(-1).ShiftRightLogical(shifts).And(x.Const(float64(int(1)<<bits-1))).Merge(tenon.Unnamed, -2, -1)
}

// readBits reads the width of packed integers.
func readBits(a *attributes, name string, otherwise int) int {
	bits := a.int(name, otherwise)
	if !slices.Contains([]int{2, 4, 8}, bits) {
		fail("weights of %d bits are not supported", bits)
	}
	return bits
}

// expanded returns the weights as floats of the given sizes, the last of which is the length of a row.
func (w blockWeights) expanded(dt tenon.DType, sizes []int) tensor {
	values := w.levels.Cast(dt).Sub(w.zero.Cast(dt)).Mul(w.scale.Cast(dt))
	return values.Merge(tenon.Unnamed, 1, 2).Slice(1, 0, last(sizes)).Reshape(sizes...)
}

// packed is expanded, in a form that products read directly.
func (w blockWeights) packed(e *evaluation, bits int, sizes []int) tensor {
	const length = quant.GroupLength
	rows, format := product(sizes[:len(sizes)-1]), quant.Q8_F32
	levels := w.levels.Cast(tenon.U8).Reshape(rows, tenon.Auto, length)
	check(levels.Err())
	if bits < 8 {
		format = quant.Q4_F32
		levels = levels.Slice(2, 0, length/2).Add(levels.Slice(2, length/2, length).MulScalar(16))
	}
	scale, zero := w.scale.Cast(tenon.F32), w.zero.Cast(tenon.F32)
	header := tenon.Concat(2, scale, scale.Mul(zero)).RepeatEach(1, w.levels.Size(2)/length).BitCast(tenon.U8)
	header = header.Reshape(rows, levels.Size(1), tenon.Auto)
	data := tenon.Concat(2, header, levels).Slice(1, 0, last(sizes)/length)
	defer tenon.Release(data)
	return tenon.FromBlocks(read[uint8](e, data), tenon.NewShape(tenon.F32, sizes...), tenon.BlockFormat(format), nil)
}

// derivedWeight is made from a model's constants by the first trace that needs it, and shared by all later ones.
type derivedWeight struct {
	deriving sync.Mutex
	weight   tensor
}

func (d *derivedWeight) get(derive func() tensor) tensor {
	d.deriving.Lock()
	defer d.deriving.Unlock()
	if !present(d.weight) {
		d.weight = derive()
	}
	return d.weight
}

// packer converts one node's weights to Tenon's blocks.
type packer struct {
	bits      int
	exact     bool // what the weights multiply must not be rounded
	converted derivedWeight
}

// newPacker keeps the whole model from rounding activations to bytes, unless this node allows that.
func newPacker(a *attributes, bits int, mayRound bool) *packer {
	if !mayRound {
		a.scope.loader.program.exact = true
	}
	return &packer{bits: bits, exact: !mayRound}
}

func allowsBytes(a *attributes) bool {
	const bytesLevel = 4
	return a.int("accuracy_level", 0) == bytesLevel
}

// weights returns what the given inputs hold. They are packed as F32 if they can be, and otherwise expanded to dt.
func (p *packer) weights(
	c *call, inputs []int, dt tenon.DType, sizes []int, block int, parts func() blockWeights,
) tensor {
	varies := func(i int) bool { return c.has(i) && !c.inputs[i].shared }
	wouldRound := p.exact && c.mode != tracing // only the model's own stages are compiled with the option against it
	fits := block%quant.GroupLength == 0 && last(sizes)%quant.GroupLength == 0 && dt != tenon.F64
	if !fits || wouldRound || slices.ContainsFunc(inputs, varies) {
		return parts().expanded(dt, sizes)
	}
	return p.converted.get(func() tensor { return parts().packed(c.evaluation, p.bits, sizes) })
}
