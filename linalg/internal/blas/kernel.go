package blas

import (
	"encoding/binary"
	"math"
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// MostLanes is the number of F32 in the widest vector.
const MostLanes = 16

// Kernel is a family of generated functions. Each is written when it is first called.
type Kernel struct {
	id        uint64
	arguments int
	write     func(w Writer, variant int)
	loaded    []atomic.Pointer[loaded] // for each variant, in F32 and in F64
}

type loaded struct {
	machine *vm.Machine
	code    *run.Code
}

var kernelCount atomic.Uint64

// NewKernel returns a kernel with so many arguments, and variants numbered from 0.
func NewKernel(arguments, variants int, write func(w Writer, variant int)) *Kernel {
	return &Kernel{kernelCount.Add(1), arguments, write, make([]atomic.Pointer[loaded], 2*variants)}
}

// Call runs a variant of a kernel, in a context that has a Machine. Go cannot preempt it, so it should be brief.
func Call[T Float](c *Context, k *Kernel, variant int, arguments ...uint64) {
	slot := &k.loaded[2*variant+sizeOf[T]()/8]
	found := slot.Load()
	if found == nil || found.machine != c.Machine {
		g := gen.New(nil, c.Machine)
		found = &loaded{c.Machine, g.Code(description{k, TypeOf[T](), variant})}
		if g.Err != nil {
			panic(g.Err)
		}
		slot.Store(found)
	}
	if 8*len(c.arguments) < found.code.FrameBytes {
		c.growArguments(found.code.FrameBytes)
	}
	for i, argument := range arguments { //nolint:staticcheck // copy would wait for the caller's narrower stores
		c.arguments[i] = argument
	}
	found.code.Call(c.arguments)
}

func (c *Context) growArguments(bytes int) {
	const usualBytes = 512
	frame, err := memory.Allocate(max(bytes, usualBytes))
	if err != nil {
		panic(err)
	}
	c.arguments = memory.As[uint64](frame)
}

// Lanes returns how many elements fill a vector, in a context that has a Machine.
func Lanes[T Float](c *Context) int { return c.Machine.VectorBytes / sizeOf[T]() }

// Address is the argument for where a slice starts.
func Address[T any](elements []T) uint64 {
	return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(elements))))
}

// Bytes is the argument for a stride of so many elements.
func Bytes[T Float](elements int) uint64 { return uint64(elements * sizeOf[T]()) }

// Bits is the argument for a number, which [Writer.Number] reads.
func Bits[T Float](v T) uint64 {
	if unsafe.Sizeof(v) == 4 {
		return uint64(math.Float32bits(float32(v)))
	}
	return math.Float64bits(float64(v))
}

type description struct {
	*Kernel
	dt      dtype.DType
	variant int
}

func (d description) AppendKey(key []byte) []byte {
	key = binary.AppendUvarint(append(key, "\x00blas"...), d.id)
	return binary.AppendUvarint(append(key, byte(d.dt)), uint64(d.variant))
}

func (d description) Write(m *vm.Machine) *vm.Builder {
	b := vm.NewBuilder(m, d.dt.Size(), d.arguments)
	d.write(Writer{b, d.dt}, d.variant)
	return b
}

// Writer is a builder for one element type.
type Writer struct {
	*vm.Builder
	Type dtype.DType
}

// Variable returns a copy of an argument, which may be changed.
func (w Writer) Variable(argument int) vm.Scalar { return w.Copy(w.Argument(argument)) }

// Number returns an argument that [Bits] made, in every lane.
func (w Writer) Number(argument int) vm.Value {
	integers := dtype.I64
	if w.Type == dtype.F32 {
		integers = dtype.I32
	}
	return w.Splat(integers, w.Argument(argument)).As(w.Type)
}

// Zeros returns a variable of so many vectors.
func (w Writer) Zeros(parts int) vm.Value { return w.Const(w.Type, 0).Variable(parts) }

// Read loads count elements from a pointer.
func (w Writer) Read(from vm.Scalar, count int) vm.Value {
	return w.Load(w.Type, vm.At(from, 0), count)
}

// Write stores count elements at a pointer.
func (w Writer) Write(to vm.Scalar, count int, v vm.Value) { w.Store(w.Type, vm.At(to, 0), count, v) }

// Lines gives the addresses of up to eight rows that lie a stride apart, which is known only at run time.
type Lines struct{ stride, thrice vm.Scalar }

// Lines prepares for so many rows, with the stride in an argument.
func (w Writer) Lines(argument, rows int) Lines {
	l := Lines{stride: w.Variable(argument)}
	if rows > 3 {
		l.thrice = w.Locate(vm.Address{Base: l.stride, Index: l.stride, Scale: 2})
	}
	return l
}

// Row returns the address of a row. It adds an instruction for the last of an odd number past four.
func (w Writer) Row(l Lines, first vm.Scalar, row int) vm.Address {
	switch row {
	case 0:
		return vm.At(first, 0)
	case 1, 2, 4, 8:
		return vm.Address{Base: first, Index: l.stride, Scale: row}
	case 3, 6:
		return vm.Address{Base: first, Index: l.thrice, Scale: row / 3}
	}
	return w.Row(l, w.Locate(w.Row(l, first, 4)), row-4)
}

// Span is how a kernel covers a run of elements: by turns of several vectors, then by single ones, then by a tail.
type Span struct {
	Turns, Vectors uint64 // two neighbouring arguments
	Tail           int    // part of the variant, below MostLanes
}

// SpanOf divides a length into turns of so many vectors.
func SpanOf[T Float](c *Context, length, unroll int) Span {
	lanes := Lanes[T](c)
	vectors := uint(length) >> bits.TrailingZeros(uint(lanes))
	return Span{uint64(vectors / uint(unroll)), uint64(vectors % uint(unroll)), length & (lanes - 1)}
}

// Sweep calls body for each piece of the Span that begins at an argument, and moves the pointers past it.
func (w Writer) Sweep(argument, unroll, tail int, body func(count int), pointers ...vm.Scalar) {
	piece := func(count int) {
		body(count)
		for _, pointer := range pointers {
			w.Advance(pointer, count*w.Type.Size())
		}
	}
	w.Repeat(w.Argument(argument), func() { piece(unroll * w.Lanes) })
	if unroll > 1 {
		w.Repeat(w.Argument(argument+1), func() { piece(w.Lanes) })
	}
	if tail > 0 {
		piece(tail)
	}
}

// Transposed returns the columns of a square that has a vector for each row.
func (w Writer) Transposed(rows []vm.Value) []vm.Value {
	perPiece := vm.PieceBytes / w.Type.Size()
	rows = w.unzip(rows, 1, perPiece)
	return w.unzip(rows, perPiece, w.Lanes/perPiece)
}

// unzip transposes each square of side by side units of so many lanes. Each
// round parts the even units of two rows from their odd ones, which is one instruction.
func (w Writer) unzip(rows []vm.Value, unit, side int) []vm.Value {
	for round := 1; round < side; round *= 2 {
		next := make([]vm.Value, len(rows))
		for i := range next {
			place := i / unit % side
			pair := i + (2*(place%(side/2))-place)*unit
			next[i] = rows[pair].Shuffle(rows[pair+unit], func(lane int) int {
				own := lane / unit % side
				from := 2*own + place/(side/2)
				return from/side*w.Lanes + lane + (from%side-own)*unit
			})
		}
		rows = next
	}
	return rows
}
