// Package vm is the virtual vector machine that kernels are written against. A
// Builder offers any number of registers; a Target turns its few operations into
// one processor's instructions.
package vm

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/regalloc"
)

// Machine describes an instruction set.
type Machine struct {
	Name        string
	VectorBytes int
	Registers   int         // vector ones
	DotProducts DotProducts // these tell apart machines of one name
	Streams     bool        // Target.Stream has an effect
	NewTarget   func(lanes, arguments int) Target
}

// DotProducts is a set of the optional instructions that multiply all the narrow elements of a 32-bit lane.
type DotProducts uint8

// The members.
const (
	U8I8Quads DotProducts = 1 << iota // DotQuads
	I8Quads                           // DotSignedQuads, on a machine that lacks DotQuads
	BF16Pairs                         // DotBF16Pairs
	U8I8Pairs                         // DotBytePairs for any first operand; its sums saturate
)

// Has reports whether the set has any of some members.
func (set DotProducts) Has(members DotProducts) bool { return set&members != 0 }

// Reg is a virtual register.
type Reg = regalloc.Reg

// Op is an operation on each lane. The types that it takes are in its comment.
type Op uint8

// The operations.
const (
	Add       Op = iota // any
	Sub                 // any
	Mul                 // floats and 32-bit integers
	MulHalves           // 64-bit integers: the product of their unsigned low halves
	Div                 // floats
	Sqrt                // floats
	MulAdd              // floats: a*b + c, rounded once
	NegMulAdd           // floats: c - a*b
	MulSub              // floats: a*b - c
	Max                 // floats and 32-bit integers: a if a > b, else b
	Min                 // floats and 32-bit integers: a if a < b, else b
	Floor               // floats
	Ceil                // floats
	Trunc               // floats
	Round               // floats: to even
	RoundF16            // F32: to the nearest F16

	And // any, and masks
	Or
	Xor

	ShiftLeft  // integers; by the width or more gives 0
	ShiftRight // unsigned integers and I32, which keeps its sign

	// A comparison gives a mask.
	Equal     // any
	Less      // floats and signed integers
	LessEqual // floats
	NotEqual  // floats: true for NaN

	Select // a mask, then any two: the first of them where it is set

	OpCount
)

// Target writes one kernel for one processor. Every vector has the same number of
// lanes, of F32, F64, or an integer type of 32 or 64 bits. In memory lanes may also be
// F16, which loads as F32, or narrower integers, which load as I32 and are cut on storing.
// A count below the number of lanes touches no memory past that many; the others load as 0.
// A Target raises a fault for an operation that it has no instructions for.
type Target interface {
	New(class regalloc.Class, count int) Reg
	Move(dst, src Reg)

	// These return registers that must not be written.
	Argument(number int) Reg
	Integer(value int) Reg
	Constant(lanes []byte) Reg // the rest of the register is unspecified
	FirstLanes(count, laneBytes int) Reg

	Locate(dst Reg, a Address)
	LoadInteger(dst Reg, a Address)
	Prefetch(a Address)
	// Repeat runs body counter times, which may be 0, and uses the counter up.
	Repeat(counter Reg, body func())
	// While runs body for as long as the mask has a lane set. A rare body seldom runs at all.
	While(mask Reg, laneBytes int, rare bool, body func())
	// RotateLeft takes 32-bit lanes, and from 1 to 31 bits.
	RotateLeft(dst, src Reg, bits int)

	// Apply takes the type of the operands; for masks, that of the lanes they came from.
	Apply(op Op, t dtype.DType, dst Reg, args [3]Reg)
	ApplyToMasks(op Op, laneBytes int, dst, a, b Reg)
	ApplyToBytes(op ByteOp, dst, a, b Reg)
	// ApplyToFields is Apply for the 8- or 16-bit integers that fill a vector.
	ApplyToFields(op Op, field dtype.DType, dst, a, b Reg)
	ResizeMask(dst Reg, laneBytes int, src Reg)
	// Convert goes between I32, F32 and F64, truncating floats that are in range,
	// from I32 to I64, from U32 to U64, and from I64 to I32.
	Convert(dst Reg, to dtype.DType, src Reg, from dtype.DType)
	// Swap exchanges each group of so many bytes with its neighbour.
	Swap(dst Reg, t dtype.DType, src Reg, groupBytes int)
	// Shuffle fills each lane of a full vector from a place among the lanes of a and then of b.
	Shuffle(dst, a, b Reg, places []int)
	Splat(dst Reg, t dtype.DType, scalar Reg)

	Load(dst Reg, stored dtype.DType, a Address, count int)
	Broadcast(dst Reg, stored dtype.DType, a Address)
	Gather(dst Reg, stored dtype.DType, count int, at func(lane int) Address)
	// LoadColumns fills ColumnsPerLoad registers from dst on. Each lane of them comes
	// from its own row of 32-bit elements, and the rows lie rowBytes apart.
	LoadColumns(dst Reg, a Address, rowBytes int)
	Store(src Reg, stored dtype.DType, a Address, count int)
	Scatter(src Reg, stored dtype.DType, count int, at func(lane int) Address)

	// These move the first bytes of a vector as they are.
	LoadBytes(dst Reg, a Address, bytes int)
	StoreBytes(src Reg, a Address, bytes int)
	// Stream runs body, in which a store of a whole register is aligned to its width and may be non-temporal.
	Stream(body func())

	// Finish returns the code, and the bytes that its arguments and spills take.
	Finish() (code []byte, frameBytes int)
	// List returns the code as assembly, a line for each instruction or label. It is called instead of Finish.
	List() []string
}

// ColumnsPerLoad is the number of vectors that LoadColumns reads.
const ColumnsPerLoad = 4

// LaneType returns the type of the lanes that hold a stored type.
func LaneType(stored dtype.DType) dtype.DType {
	switch {
	case stored.Size() >= 4:
		return stored
	case stored.Is(dtype.Float):
		return dtype.F32
	}
	return dtype.I32
}
