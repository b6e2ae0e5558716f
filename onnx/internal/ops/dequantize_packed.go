package ops

import (
	"maps"
	"slices"

	"github.com/tenon-ml/tenon"
)

// blockDecoder gives the F32 values of a vector of bytes in one of GGUF's formats.
type blockDecoder struct {
	values, bytes int // of a block
	decode        func(c *call, s tenon.Shape) tensor
}

var blockDecoders = map[string]blockDecoder{
	"gguf:q4_0":   keptAsBlocks(tenon.Q4_0),
	"gguf:q4_1":   keptAsBlocks(tenon.Q4_1),
	"gguf:q5_0":   keptAsBlocks(tenon.Q5_0),
	"gguf:q5_1":   keptAsBlocks(tenon.Q5_1),
	"gguf:q8_0":   keptAsBlocks(tenon.Q8_0),
	"gguf:q2_k":   keptAsBlocks(tenon.Q2_K),
	"gguf:q3_k":   keptAsBlocks(tenon.Q3_K),
	"gguf:q4_k":   keptAsBlocks(tenon.Q4_K),
	"gguf:q5_k":   keptAsBlocks(tenon.Q5_K),
	"gguf:q6_k":   keptAsBlocks(tenon.Q6_K),
	"gguf:iq4_nl": keptAsBlocks(tenon.IQ4_NL),
	"gguf:iq4_xs": keptAsBlocks(tenon.IQ4_XS),
	"gguf:mxfp4":  keptAsBlocks(tenon.MXFP4),

	"gguf:q8_1": expanded(32, 36, func(b tensor) tensor { return signedBytes(b, 4, 36).Mul(halfAt(b, 0)) }),
	"gguf:q8_k": expanded(256, 292, func(b tensor) tensor {
		return signedBytes(b, 4, 260).Mul(b.Slice(1, 0, 4).BitCast(tenon.F32).Unsqueeze(1))
	}),
	"gguf:q1_0": expanded(128, 18, func(b tensor) tensor {
		return line(bitPlanes(b.Slice(1, 2, 18), 1, 1), 2, -1).Mul(halfAt(b, 0))
	}),
	"gguf:q2_0": expanded(64, 18, func(b tensor) tensor {
		return bitPlanes(b.Slice(1, 2, 18), 2, 1).SubScalar(1).Mul(halfAt(b, 0))
	}),
	"gguf:tq2_0": expanded(256, 66, func(b tensor) tensor {
		return bitPlanes(b.Slice(1, 0, 64), 2, 32).SubScalar(1).Mul(halfAt(b, 64))
	}),
	"gguf:tq1_0": expanded(256, 54, func(b tensor) tensor {
		runs := b.Split(1, 32, 16, 4, tenon.Auto)
		digits := tenon.Concat(1, trits(runs[0], 5), trits(runs[1], 5), trits(runs[2], 4))
		return digits.SubScalar(1).Mul(halfAt(b, 52))
	}),
	"gguf:nvfp4": expanded(64, 36, func(b tensor) tensor {
		const notANumber = 0x7f // which stands for a scale of 0
		codes := b.Slice(1, 0, 4)
		scales := codes.And(b.Const(notANumber)).BitCast(tenon.F8E4M3FN).Cast(tenon.F32)
		scales = tenon.Where(codes.EqualScalar(notANumber), scales.Const(0), scales)
		scales = tenon.Where(scales.IsNaN(), scales.Const(480), scales) // the format has no other NaN
		levels := tenon.FromSlice([]float32{0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6})
		return levels.Take(0, bitPlanes(b.Slice(1, 4, 36), 4, 8).Cast(tenon.I32)).Mul(scales.RepeatEach(1, 16))
	}),
}

// keptAsBlocks is for the formats that products read directly.
func keptAsBlocks(f tenon.BlockFormat) blockDecoder {
	values, bytes := f.Block()
	return blockDecoder{values, bytes, func(c *call, s tenon.Shape) tensor {
		return tenon.FromBlocks(read[uint8](c.evaluation, c.in(0)), s, f, nil)
	}}
}

// expanded gives decode a row for each block.
func expanded(values, bytes int, decode func(blocks tensor) tensor) blockDecoder {
	return blockDecoder{values, bytes, func(c *call, s tenon.Shape) tensor {
		return decode(c.in(0).Reshape(tenon.Auto, bytes)).ReshapeTo(s)
	}}
}

func halfAt(blocks tensor, at int) tensor {
	return blocks.Slice(1, at, at+2).BitCast(tenon.F16).Cast(tenon.F32).Unsqueeze(1)
}

func signedBytes(blocks tensor, start, end int) tensor {
	return blocks.Slice(1, start, end).Cast(tenon.I8).Cast(tenon.F32)
}

// bitPlanes gives, for each run of bytes, the lowest field of each byte, then the next of each, and so on.
func bitPlanes(bytes tensor, width, run int) tensor {
	shifts := iota64(8 / width).MulScalar(float64(width)).Cast(tenon.U8).Unsqueeze(1)
	fields := bytes.Reshape(bytes.Size(0), tenon.Auto, 1, run).ShiftRightLogical(shifts)
	return fields.And(bytes.Const(float64(int(1)<<width-1))).Merge(tenon.Unnamed, 1, 2, 3).Cast(tenon.F32)
}

// trits reads each byte as a fraction in base 3, and gives the first digit of each, then the next, and so on.
func trits(bytes tensor, digits int) tensor {
	powers := tenon.FromSlice([]uint8{1, 3, 9, 27, 81}[:digits]).Unsqueeze(1)
	return bytes.Unsqueeze(1).Mul(powers).Cast(tenon.F32).MulScalar(3.0/256).Floor().Merge(tenon.Unnamed, 1, 2)
}

func dequantizePacked(a *attributes) function {
	format := a.require("format").choice("format", slices.Sorted(maps.Keys(blockDecoders))...)
	d, dt := blockDecoders[format], a.dtype("output_dtype", tenon.F32)
	s := sizedShape(tenon.F32, fixedSizes(a.require("shape").ints("shape"))...)
	if s.Rank() == 0 || s.Size(-1)%d.values != 0 {
		fail("the last axis of %v is not whole blocks of %d values", s, d.values)
	}
	a.scope.loader.program.exact = true
	return func(c *call) tensor {
		x, length := c.ofRank(0, 1, 1), s.Count()/d.values*d.bytes
		if x.DType() != tenon.U8 || x.Size(0) != length {
			fail("%v takes %d bytes as %s, but the input is %v", s, length, format, x.Shape())
		}
		if length == 0 {
			return tenon.Full(s.WithDType(dt), 0)
		}
		return d.decode(c, s).Cast(dt)
	}
}
