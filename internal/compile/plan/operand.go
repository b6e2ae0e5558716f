package plan

import (
	"encoding/binary"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/quant"
)

// Operand is an array that a product or a call reads. Its Access has a stride for each
// of Dims, and in Indirect any tables of indices through which it is reached.
type Operand struct {
	Access
	Dims    []int    // the sizes, or for an axis with a Length its bound
	Lengths []Length // the sizes that are given at run time

	Blocks  quant.Format // if set, the buffer holds quantised blocks along the last axis, and strides count bytes
	Packing Packing      // chosen by selection

	// RowLength, if not 0, is for a matmul's B that is read from the packed form of its transpose: see
	// [Matmul.Untransposed]. The buffer holds that matrix, with any blocks along its rows, and strides count elements.
	RowLength int
}

// Length is the size of an axis, read when the step runs.
type Length struct {
	Axis int
	// From is another of the step's operands. It has an integer for each index of as many
	// of this operand's first axes as it has strides, and so a single one if it has none.
	From *Access
}

// Packing is the form in which a kernel reads an operand. The zero value reads it in place.
type Packing struct {
	When  PackTime
	Panel int         // if set, so many columns lie side by side, and each such panel is contiguous along the depth
	Word  dtype.DType // if set, neighbours along the depth take this type and share a 32-bit word
}

// PackTime says when an operand is copied into its packed form.
type PackTime uint8

// The times.
const (
	InPlace       PackTime = iota
	PackedOnce             // a constant, when the step is prepared
	PackedPerCall          // whole, into memory that the workers share
	PackedPerTask          // a cache tile at a time, into a worker's own memory
)

func (t PackTime) String() string {
	return [...]string{"in place", "packed once", "packed per call", "packed per task"}[t]
}

// WordElements returns how many elements make one step along the depth.
func (p Packing) WordElements() int {
	if p.Word == 0 {
		return 1
	}
	return 4 / p.Word.Size()
}

// LastStride returns the stride along the last axis, which for a Matmul's operand is the depth.
func (o *Operand) LastStride() int { return o.Strides[len(o.Strides)-1] }

// Size returns an axis's size in this run, for the entry with a row-major number among the batch axes.
func (o *Operand) Size(buffers [][]byte, axis, entry int) int {
	for _, length := range o.Lengths {
		if length.Axis == axis {
			strides := length.From.Strides
			size := length.From.Integer(buffers, OffsetOf(entry, o.Dims[:len(strides)], strides))
			return int(min(max(size, 0), int64(o.Dims[axis])))
		}
	}
	return o.Dims[axis]
}

// Integer reads the element that lies offset past the start, which may have any integer type.
func (a *Access) Integer(buffers [][]byte, offset int) int64 {
	bits := a.DType.Bits()
	firstBit := int64(a.Start(buffers)+offset) * int64(bits)
	var word [8]byte
	copy(word[:(bits+7)/8], buffers[a.Buffer][firstBit/8:])
	atTop := binary.LittleEndian.Uint64(word[:]) >> (firstBit % 8) << (64 - bits)
	if a.DType.Is(dtype.Signed) {
		return int64(atTop) >> (64 - bits)
	}
	return int64(atTop >> (64 - bits))
}
