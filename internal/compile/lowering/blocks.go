package lowering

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

// readBits is moveBits for decoding, where each piece starts at a multiple of its length. It only slices,
// repeats and shifts, which a compiler can fuse into the work that reads the numbers.
func readBits(blocks *ir.Node, pieces []quant.Piece, length int) *ir.Node {
	count, p := blocks.Dims[0], pieces[0]
	runs, used := length/p.Count, 1
	var numbers *ir.Node
	if runs <= len(pieces) && runs*p.Bits%8 == 0 && areInterleaved(pieces[:runs]) {
		numbers, used = readInterleaved(blocks, p, runs), runs
	} else {
		dims := []int{count, runs, p.Count}
		run := ir.ApplyBits(ir.ShiftRightLogical, ir.SliceAt(blocks, 1, p.At, p.Count, 1), uint64(p.Shift))
		run = ir.Restore(run, dims, 1)
		isOwn := ir.ApplyConst(ir.Equal, ir.NewIota(dtype.I32, dims, 1), float64(p.First/p.Count))
		numbers = ir.NewSelect(isOwn, run, ir.Like(run, 0))
	}
	numbers = ir.ApplyBits(ir.ShiftLeft, ir.ApplyBits(ir.And, numbers, 1<<p.Bits-1), uint64(p.Bit))
	numbers = ir.NewReshape(numbers, []int{count, length})
	if used == len(pieces) {
		return numbers
	}
	return ir.Apply(ir.Or, numbers, readBits(blocks, pieces[used:], length))
}

// readInterleaved returns a byte for each number of so many runs, with that number's bits lowest.
func readInterleaved(blocks *ir.Node, first quant.Piece, runs int) *ir.Node {
	perByte := 8 / first.Bits
	dims := []int{blocks.Dims[0], runs / perByte, perByte, first.Count}
	stored := ir.SliceAt(blocks, 1, first.At, runs/perByte*first.Count, 1)
	stored = ir.Restore(ir.NewReshape(stored, []int{dims[0], dims[1], dims[3]}), dims, 2)
	shifts := ir.ApplyConst(ir.Mul, ir.NewIota(dtype.I32, dims, 2), float64(first.Bits))
	return ir.Apply(ir.ShiftRightLogical, stored, ir.NewCast(shifts, dtype.U8))
}

// areInterleaved reports whether pieces hold the same bits of one run after another, with as many as fit in a byte.
func areInterleaved(pieces []quant.Piece) bool {
	first := pieces[0]
	for i, p := range pieces {
		want := first
		want.First, want.At, want.Shift = i*first.Count, first.At+i*first.Bits/8*first.Count, i*first.Bits%8
		if p != want {
			return false
		}
	}
	return 8%first.Bits == 0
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

// floatAt reads a float from each block. It joins the bytes by shifts, since XLA fuses no cast that changes the width.
func floatAt(blocks *ir.Node, at int, dt dtype.DType) *ir.Node {
	word := dtype.U16
	if dt == dtype.F32 {
		word = dtype.U32
	}
	bits := ir.NewConst(word, blocks.Dims[:1], dtype.Int(0))
	for i := range dt.Size() {
		part := ir.NewCast(ir.NewReshape(ir.SliceAt(blocks, 1, at+i, 1, 1), bits.Dims), word)
		bits = ir.Apply(ir.Or, bits, ir.ApplyBits(ir.ShiftLeft, part, uint64(8*i)))
	}
	return ir.NewBitCast(bits, dt)
}

func scaleAt(at int, l *quant.Layout) []quant.Piece {
	return []quant.Piece{{Count: l.ScaleType.Size(), Bits: 8, At: at}}
}

// spread repeats x along the last axis of like.
func spread(x, like *ir.Node) *ir.Node { return ir.Restore(x, like.Dims, like.Rank()-1) }

// stepsOf returns the product of each block's F16 with the integers of its sub-blocks.
func stepsOf(half, integers *ir.Node) *ir.Node {
	return ir.Apply(ir.Mul, spread(ir.NewCast(half, dtype.F32), integers), ir.NewCast(integers, dtype.F32))
}

// Unpacked is quantised data as F32. Each value is its level times the step of its sub-block, plus the offset.
type Unpacked struct {
	Levels         *ir.Node // [block, sub-block, value], whole numbers
	Steps, Offsets *ir.Node // [block, sub-block]; Offsets may be nil
}

// Unpack takes apart the blocks of a Dequantize.
func Unpack(n *ir.Node) (u Unpacked) {
	data, l, m := n.Arg(0), n.BlockFormat().Layout(), n.BlockFormat().Map()
	count, subs := data.Count()/l.Bytes, l.Length/l.SubLength
	blocks := ir.NewReshape(data, []int{count, l.Bytes})
	steps := func(scale *ir.Node, pieces []quant.Piece, zero int) *ir.Node {
		integers := ir.NewConst(dtype.I8, []int{count, subs}, dtype.Int(1))
		if l.HasScales() {
			integers = ir.ApplyConst(ir.Sub, ir.NewCast(readBits(blocks, pieces, subs), dtype.I8), float64(zero))
		}
		return stepsOf(scale, integers)
	}
	scale := floatAt(blocks, m.Scale, l.ScaleType)
	if n.BlockFormat() == quant.MXFP4 {
		scale = scaleOfExponent(ir.NewReshape(ir.SliceAt(blocks, 1, m.Scale, 1, 1), []int{count}))
	}
	values := levelsOf(ir.ApplyBits(ir.Xor, readBits(blocks, m.Integers, l.Length), uint64(m.Flip)), l)
	u.Levels = ir.NewReshape(values, []int{count, subs, l.SubLength})
	u.Steps = steps(scale, m.Scales, m.ScaleZero)
	if l.HasMins {
		u.Offsets = steps(floatAt(blocks, m.MinScale, l.ScaleType), m.Mins, 0)
		if !m.AddsMin {
			u.Offsets = ir.Apply(ir.Neg, u.Offsets)
		}
	}
	return u
}

func Dequantize(n *ir.Node) *ir.Node {
	data, l, last := n.Arg(0), n.BlockFormat().Layout(), n.Rank()-1
	u := Unpack(n)
	values := ir.Apply(ir.Mul, spread(u.Steps, u.Levels), u.Levels)
	if u.Offsets != nil {
		values = ir.Apply(ir.Add, values, spread(u.Offsets, values))
	}
	values = ir.NewReshape(values, ir.Resized(n.Dims, last, data.Dims[last]/l.Bytes*l.Length))
	return ir.SliceAt(values, last, 0, n.Dims[last], 1)
}

// levelsOf returns the steps that integers stand for, as F32.
func levelsOf(integers *ir.Node, l *quant.Layout) *ir.Node {
	values := ir.NewCast(integers, dtype.F32)
	if l.Levels == nil {
		return ir.ApplyConst(ir.Sub, values, float64(l.Zero))
	}
	levels := values
	for q, level := range l.Levels {
		levels = ir.NewSelect(ir.ApplyConst(ir.Equal, values, float64(q)), ir.Like(values, float64(level)), levels)
	}
	return levels
}

// scaleOfExponent returns MXFP4's scale, as BF16.
func scaleOfExponent(e *ir.Node) *ir.Node {
	e = ir.NewCast(e, dtype.U16)
	normal := ir.ApplyBits(ir.ShiftLeft, ir.ApplyConst(ir.Sub, e, 1), quant.ExponentShift)
	subnormal := ir.Apply(ir.ShiftLeft, ir.Like(e, quant.SmallestScale), e)
	scale := ir.NewBitCast(ir.NewSelect(ir.ApplyConst(ir.Less, e, 2), subnormal, normal), dtype.BF16)
	return ir.NewSelect(ir.ApplyConst(ir.Equal, e, quant.NaNExponent), ir.Like(scale, math.NaN()), scale)
}

// bestExponent returns MXFP4's exponent for each block, as U8.
func bestExponent(x *ir.Node) *ir.Node {
	const fractionBits, allOnes = 23, 255
	largest := ir.NewBitCast(ir.NewReduce(ir.Max, ir.Apply(ir.Abs, x), 1, 2), dtype.I32)
	e := ir.ApplyBits(ir.And, ir.ApplyBits(ir.ShiftRightLogical, largest, fractionBits), allOnes)
	lowered := ir.ApplyConst(ir.Max, ir.ApplyConst(ir.Sub, e, quant.LargestFP4Exponent), 0)
	return ir.NewCast(ir.NewSelect(ir.ApplyConst(ir.Equal, e, allOnes), e, lowered), dtype.U8)
}

func Quantize(n *ir.Node) *ir.Node {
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
	store(ir.ApplyConst(ir.Add, scales, float64(m.ScaleZero)), m.Scales)
	total := ir.NewCast(scale, dtype.F32)
	if l.HasMins {
		minScale, mins := shareScale(offsets, l)
		store(mins, m.Mins)
		total = ir.Apply(ir.Add, total, ir.NewCast(minScale, dtype.F32))
		x = ir.Apply(ir.Add, x, spread(stepsOf(minScale, mins), x))
		if m.AddsMin {
			minScale = ir.Apply(ir.Neg, minScale)
		}
		store(ir.NewBitCast(minScale, dtype.U8), scaleAt(m.MinScale, l))
	}
	if n.BlockFormat() == quant.MXFP4 {
		exponent := bestExponent(x)
		scale = scaleOfExponent(exponent)
		store(ir.NewReshape(exponent, []int{count, 1}), []quant.Piece{{Count: 1, Bits: 8, At: m.Scale}})
	} else {
		finite := ir.ApplyConst(ir.Less, ir.Apply(ir.Abs, total), math.Inf(1))
		scale = ir.NewSelect(finite, scale, ir.Like(scale, math.NaN()))
		store(ir.NewBitCast(scale, dtype.U8), scaleAt(m.Scale, l))
	}
	integers := nearestIntegers(x, stepsOf(scale, scales), l)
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
	return ir.ApplyConst(ir.Div, ir.NewSelect(upwards, highest, lowest), float64(l.LowestLevel())), nil
}

// shareScale turns the values of each block's sub-blocks into integers, and the F16 that one of them is worth.
func shareScale(values *ir.Node, l *quant.Layout) (scale, integers *ir.Node) {
	if !l.HasScales() {
		scale = ir.NewCast(ir.NewReshape(values, values.Dims[:1]), l.ScaleType)
		return scale, ir.NewConst(dtype.I32, values.Dims, dtype.Int(1))
	}
	largest := ir.NewReduce(ir.Max, ir.Apply(ir.Abs, values), 1)
	scale = ir.NewCast(ir.ApplyConst(ir.Div, largest, float64(l.MostScale)), dtype.F16)
	return scale, nearest(values, ir.NewCast(scale, dtype.F32), -l.MostScale, l.MostScale)
}

// nearestIntegers returns what a block stores for each value.
func nearestIntegers(values, steps *ir.Node, l *quant.Layout) *ir.Node {
	if l.Levels == nil {
		return ir.ApplyBits(ir.Add, nearest(values, steps, -l.Zero, 1<<l.Bits-1-l.Zero), uint64(l.Zero))
	}
	steps = spread(steps, values)
	best, least := ir.NewConst(dtype.I32, values.Dims, dtype.Int(0)), ir.Like(values, math.Inf(1))
	for q, level := range l.Levels {
		distance := ir.Apply(ir.Abs, ir.Apply(ir.Sub, ir.ApplyConst(ir.Mul, steps, float64(level)), values))
		closer := ir.Apply(ir.Less, distance, least)
		best, least = ir.NewSelect(closer, ir.Like(best, float64(q)), best), ir.NewSelect(closer, distance, least)
	}
	return best
}

func nearest(values, steps *ir.Node, lowest, highest int) *ir.Node {
	steps = spread(steps, values)
	q := ir.NewCast(ir.Apply(ir.Round, ir.Apply(ir.Div, values, steps)), dtype.I32)
	q = ir.ApplyConst(ir.Min, ir.ApplyConst(ir.Max, q, float64(lowest)), float64(highest))
	return ir.NewSelect(IsZero(steps), ir.Like(q, 0), q)
}
