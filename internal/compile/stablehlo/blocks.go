package stablehlo

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/quant"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// This file is package quant's Decode and Encode on whole arrays. Their first axis counts blocks.

// moveBits takes the pieces out of blocks of bytes, into so many numbers each.
func moveBits(blocks *ir.Node, pieces []quant.Piece, length int) *ir.Node {
	zero := ir.NewConst(dtype.U8, nil, dtype.Int(0))
	numbers := ir.NewBroadcast(zero, []int{blocks.Dims[0], length}, nil)
	for _, p := range pieces {
		run := ir.ApplyBits(ir.ShiftRightLogical, ir.SliceAt(blocks, 1, p.At, p.Count, 1), uint64(p.Shift))
		run = ir.ApplyBits(ir.ShiftLeft, ir.ApplyBits(ir.And, run, 1<<p.Bits-1), uint64(p.Bit))
		numbers = ir.Apply(ir.Or, numbers, ir.Pad(run, zero, 1, p.First, length-p.First-p.Count, 0))
	}
	return numbers
}

// inverse returns the pieces that put numbers back into blocks.
func inverse(pieces []quant.Piece) (back []quant.Piece) {
	for _, p := range pieces {
		back = append(back, quant.Piece{
			First: p.At, Bit: p.Shift,
			At: p.First, Shift: p.Bit,
			Count: p.Count, Bits: p.Bits,
		})
	}
	return back
}

func halfAt(at int) []quant.Piece { return []quant.Piece{{Count: 2, Bits: 8, At: at}} }

// spread repeats x along the last axis of like.
func spread(x, like *ir.Node) *ir.Node { return ir.Restore(x, like.Dims, like.Rank()-1) }

// stepsOf returns the product of each block's F16 with the integers of its sub-blocks.
func stepsOf(half, integers *ir.Node) *ir.Node {
	return ir.Apply(ir.Mul, spread(ir.NewCast(half, dtype.F32), integers), ir.NewCast(integers, dtype.F32))
}

func lowerDequantize(n *ir.Node) *ir.Node {
	data, l, m := n.Arg(0), n.BlockFormat().Layout(), n.BlockFormat().Map()
	count, subs, last := data.Count()/l.Bytes, l.Length/l.SubLength, n.Rank()-1
	blocks := ir.NewReshape(data, []int{count, l.Bytes})
	steps := func(at int, pieces []quant.Piece) *ir.Node {
		integers := ir.NewConst(dtype.I8, []int{count, subs}, dtype.Int(1))
		if l.HasScales() {
			integers = ir.NewCast(moveBits(blocks, pieces, subs), dtype.I8)
		}
		return stepsOf(ir.NewBitCast(moveBits(blocks, halfAt(at), 2), l.ScaleType), integers)
	}
	values := ir.NewCast(ir.ApplyBits(ir.Xor, moveBits(blocks, m.Integers, l.Length), uint64(m.Flip)), dtype.F32)
	values = ir.NewReshape(ir.ApplyConst(ir.Sub, values, float64(l.Zero)), []int{count, subs, l.SubLength})
	values = ir.Apply(ir.Mul, spread(steps(m.Scale, m.Scales), values), values)
	if l.HasMins {
		values = ir.Apply(ir.Sub, values, spread(steps(m.MinScale, m.Mins), values))
	}
	values = ir.NewReshape(values, ir.Resized(n.Dims, last, data.Dims[last]/l.Bytes*l.Length))
	return ir.SliceAt(values, last, 0, n.Dims[last], 1)
}

func lowerQuantize(n *ir.Node) *ir.Node {
	x, l, m := n.Arg(0), n.BlockFormat().Layout(), n.BlockFormat().Map()
	count, last := n.Count()/l.Bytes, n.Rank()-1
	x = ir.Pad(x, ir.NewConst(x.DType, nil, dtype.Literal{}), last, 0, l.Count(x.Dims[last])*l.Length-x.Dims[last], 0)
	x = ir.NewReshape(x, []int{count, l.Length / l.SubLength, l.SubLength})
	blocks := ir.NewConst(dtype.U8, []int{count, l.Bytes}, dtype.Int(0))
	store := func(numbers *ir.Node, pieces []quant.Piece) {
		blocks = ir.Apply(ir.Or, blocks, moveBits(ir.NewCast(numbers, dtype.U8), inverse(pieces), l.Bytes))
	}

	steps, offsets := bestSteps(x, l)
	scale, scales := shareScale(steps, l)
	store(scales, m.Scales)
	total := ir.NewCast(scale, dtype.F32)
	if l.HasMins {
		minScale, mins := shareScale(offsets, l)
		store(mins, m.Mins)
		store(ir.NewBitCast(minScale, dtype.U8), halfAt(m.MinScale))
		total = ir.Apply(ir.Add, total, ir.NewCast(minScale, dtype.F32))
		x = ir.Apply(ir.Add, x, spread(stepsOf(minScale, mins), x))
	}
	finite := ir.ApplyConst(ir.Less, ir.Apply(ir.Abs, total), math.Inf(1))
	scale = ir.NewSelect(finite, scale, ir.Like(scale, math.NaN()))
	store(ir.NewBitCast(scale, dtype.U8), halfAt(m.Scale))
	integers := ir.ApplyBits(ir.Add, nearest(x, stepsOf(scale, scales), -l.Zero, 1<<l.Bits-1-l.Zero), uint64(l.Zero))
	store(ir.NewReshape(ir.ApplyBits(ir.Xor, integers, uint64(m.Flip)), []int{count, l.Length}), m.Integers)
	return ir.NewReshape(blocks, n.Dims)
}

func bestSteps(x *ir.Node, l *quant.Layout) (steps, offsets *ir.Node) {
	lowest := ir.ApplyConst(ir.Min, ir.NewReduce(ir.Min, x, 2), 0)
	highest := ir.ApplyConst(ir.Max, ir.NewReduce(ir.Max, x, 2), 0)
	depth := ir.Apply(ir.Neg, lowest)
	switch {
	case l.HasMins:
		return ir.ApplyConst(ir.Div, ir.Apply(ir.Sub, highest, lowest), float64(int(1)<<l.Bits-1)), depth
	case l.Bits == 8:
		return ir.ApplyConst(ir.Div, ir.Apply(ir.Max, highest, depth), math.MaxInt8), nil
	}
	upwards := ir.Apply(ir.Or, ir.Apply(ir.Less, depth, highest), ir.Apply(ir.NotEqual, highest, highest))
	return ir.ApplyConst(ir.Div, ir.NewSelect(upwards, highest, lowest), float64(-l.Zero)), nil
}

// shareScale turns the values of each block's sub-blocks into integers, and the F16 that one of them is worth.
func shareScale(values *ir.Node, l *quant.Layout) (scale, integers *ir.Node) {
	most := math.MaxInt8
	switch {
	case !l.HasScales():
		scale = ir.NewCast(ir.NewReshape(values, values.Dims[:1]), l.ScaleType)
		return scale, ir.NewConst(dtype.I32, values.Dims, dtype.Int(1))
	case l.HasMins:
		most /= 2
	}
	largest := ir.NewReduce(ir.Max, ir.Apply(ir.Abs, values), 1)
	scale = ir.NewCast(ir.ApplyConst(ir.Div, largest, float64(most)), dtype.F16)
	return scale, nearest(values, ir.NewCast(scale, dtype.F32), -most, most)
}

func nearest(values, steps *ir.Node, lowest, highest int) *ir.Node {
	steps = spread(steps, values)
	q := ir.NewCast(ir.Apply(ir.Round, ir.Apply(ir.Div, values, steps)), dtype.I32)
	q = ir.ApplyConst(ir.Min, ir.ApplyConst(ir.Max, q, float64(lowest)), float64(highest))
	return ir.NewSelect(isZero(steps), ir.Like(q, 0), q)
}
