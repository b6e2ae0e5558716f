// Package quant reads and writes quantised formats, most of them GGUF's. Each stores a run of
// values as small integers, with a scale that they share.
package quant

import "github.com/tenon-ml/tenon/internal/base/dtype"

// Format is one of the formats. Zero is none.
type Format uint8

// The formats.
const (
	Q8_0 Format = iota + 1
	Q4_0
	Q5_0
	Q4_K
	Q5_K
	Q6_K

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
type Layout struct {
	Name      string
	Length    int // values in a block
	Bytes     int // of a block
	SubLength int // values that share a scale
	Bits      int // of an integer
	Zero      int
	HasMins   bool
	ScaleType dtype.DType // of Scale and MinScale
}

var layouts = [FormatCount]Layout{
	Q8_0: {"q8_0", 32, 34, 32, 8, 128, false, dtype.F16},
	Q4_0: {"q4_0", 32, 18, 32, 4, 8, false, dtype.F16},
	Q5_0: {"q5_0", 32, 22, 32, 5, 16, false, dtype.F16},
	Q4_K: {"q4_k", 256, 144, 32, 4, 0, true, dtype.F16},
	Q5_K: {"q5_k", 256, 176, 32, 5, 0, true, dtype.F16},
	Q6_K: {"q6_k", 256, 210, 16, 6, 32, false, dtype.F16},

	Q4_F32: {"q4_f32", 32, 24, 32, 4, 0, true, dtype.F32},
	Q8_F32: {"q8_f32", 32, 40, 32, 8, 0, true, dtype.F32},

	Q8_BF16: {"q8_bf16", 32, 34, 32, 8, 128, false, dtype.BF16},
}

// Layout describes a valid format.
func (f Format) Layout() *Layout { return &layouts[f] }

// Count returns how many blocks hold so many values.
func (l *Layout) Count(values int) int { return (values + l.Length - 1) / l.Length }

// HasScales reports whether a block has sub-blocks. Without them, Scales[0] and Mins[0] are 1.
func (l *Layout) HasScales() bool { return l.Length > l.SubLength }

// Block is one block in a form that is the same for every format.
type Block struct {
	Quads           [MostLength / 4]uint32 // four unsigned integers each, the first in the lowest byte
	Scale, MinScale uint32                 // their bits
	Scales, Mins    [16]int8
}

// EveryByte repeats a byte over a quad, when it multiplies it.
const EveryByte = 0x01010101

func (b *Block) integer(i int) int { return int(b.Quads[i/4] >> (i % 4 * 8) & 0xFF) }
