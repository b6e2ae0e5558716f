// Package quant reads and writes quantised formats, most of them GGUF's. Each stores a run of
// values as small integers, with a scale that they share.
package quant

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
)

// Format is one of the formats. Zero is none.
type Format uint8

// The formats. Package tenon's BlockFormat has the public ones, with the same numbers.
const (
	Q8_0 Format = iota + 1
	Q4_0
	Q5_0
	Q4_K
	Q5_K
	Q6_K
	Q4_1
	Q5_1
	Q2_K
	Q3_K
	IQ4_NL
	IQ4_XS
	MXFP4

	// These are not public. They hold any 32 values of the form scale*q - offset exactly, as ONNX's MatMulNBits needs.
	// A block is the scale and the offset as F32, then each q. With 8 bits a q is a byte.
	// With 4 bits, the first 16 are in the low halves of 16 bytes.
	Q4_F32
	Q8_F32

	// Q8_BF16 is not public either. It is the size of Q8_0, but its BF16 scale reaches as far as F32 does.
	Q8_BF16
	FormatCount
)

// GroupLength is the number of values in the smallest block, and in each part of a larger one.
const GroupLength = 32

// MostLength is the number of values in the largest block.
const MostLength = 256

// Layout says how a format's integers become values: an integer q in sub-block s stands for
//
//	Scale*Scales[s]*(q-Zero) - MinScale*Mins[s]
//
// A format with Levels has Levels[q] in place of q-Zero, and its Zero lifts those to unsigned bytes for the kernels.
type Layout struct {
	Name      string
	Length    int // values in a block
	Bytes     int // of a block
	SubLength int // values that share a scale
	Bits      int // of an integer
	Zero      int
	HasMins   bool
	ScaleType dtype.DType // of Scale and MinScale
	MostScale int         // the largest of Scales and Mins
	Levels    *[16]int8
}

var (
	nonLinearLevels = &[16]int8{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}
	doubledFP4      = &[16]int8{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}
)

var layouts = [FormatCount]Layout{
	Q8_0: {"q8_0", 32, 34, 32, 8, 128, false, dtype.F16, 0, nil},
	Q4_0: {"q4_0", 32, 18, 32, 4, 8, false, dtype.F16, 0, nil},
	Q4_1: {"q4_1", 32, 20, 32, 4, 0, true, dtype.F16, 0, nil},
	Q5_0: {"q5_0", 32, 22, 32, 5, 16, false, dtype.F16, 0, nil},
	Q5_1: {"q5_1", 32, 24, 32, 5, 0, true, dtype.F16, 0, nil},
	Q2_K: {"q2_k", 256, 84, 16, 2, 0, true, dtype.F16, 15, nil},
	Q3_K: {"q3_k", 256, 110, 16, 3, 4, false, dtype.F16, 31, nil},
	Q4_K: {"q4_k", 256, 144, 32, 4, 0, true, dtype.F16, 63, nil},
	Q5_K: {"q5_k", 256, 176, 32, 5, 0, true, dtype.F16, 63, nil},
	Q6_K: {"q6_k", 256, 210, 16, 6, 32, false, dtype.F16, 127, nil},

	IQ4_NL: {"iq4_nl", 32, 18, 32, 4, 128, false, dtype.F16, 0, nonLinearLevels},
	IQ4_XS: {"iq4_xs", 256, 136, 32, 4, 128, false, dtype.F16, 31, nonLinearLevels},
	MXFP4:  {"mxfp4", 32, 17, 32, 4, 12, false, dtype.BF16, 0, doubledFP4},

	Q4_F32: {"q4_f32", 32, 24, 32, 4, 0, true, dtype.F32, 0, nil},
	Q8_F32: {"q8_f32", 32, 40, 32, 8, 0, true, dtype.F32, 0, nil},

	Q8_BF16: {"q8_bf16", 32, 34, 32, 8, 128, false, dtype.BF16, 0, nil},
}

// Layout describes a valid format.
func (f Format) Layout() *Layout { return &layouts[f] }

// Count returns how many blocks hold so many values.
func (l *Layout) Count(values int) int { return (values + l.Length - 1) / l.Length }

// HasScales reports whether a block has sub-blocks. Without them, Scales[0] and Mins[0] are 1.
func (l *Layout) HasScales() bool { return l.Length > l.SubLength }

// Level returns the steps that an integer stands for.
func (l *Layout) Level(q int) int {
	if l.Levels != nil {
		return int(l.Levels[q])
	}
	return q - l.Zero
}

// LowestLevel returns the least of them.
func (l *Layout) LowestLevel() int {
	if l.Levels != nil {
		return int(slices.Min(l.Levels[:]))
	}
	return -l.Zero
}

// LargestWeight returns the most that a level plus Zero can be.
func (l *Layout) LargestWeight() int {
	if l.Levels != nil {
		return int(slices.Max(l.Levels[:])) + l.Zero
	}
	return 1<<l.Bits - 1
}

// Block is one block in a form that is the same for every format.
type Block struct {
	Quads           [MostLength / 4]uint32 // four unsigned integers each, the first in the lowest byte
	Scale, MinScale uint32                 // their bits
	Scales, Mins    [16]int8
}

// EveryByte repeats a byte over a quad, when it multiplies it.
const EveryByte = 0x01010101

func (b *Block) integer(i int) int { return int(b.Quads[i/4] >> (i % 4 * 8) & 0xFF) }
