package tenon

import (
	"strconv"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/quant"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// BlockFormat is a way to store weights as small integers, in blocks that share a scale.
// The formats are those of GGUF files, byte for byte. The zero BlockFormat is none.
//
// A quantised tensor has the type F32 and works in every operation. [Tensor.Dot] and
// [Tensor.MatMul] over the axis that its blocks lie along, and [Tensor.Take] along any
// other, read the blocks directly. Other operations expand it for as long as they run.
// Such a product may round its other operand to 8 bits; see [Precision].
type BlockFormat uint8

// The formats, with the values in a block and the bits that each then takes.
const (
	Q8_0 BlockFormat = iota + 1 // 32 values, 8.5 bits
	Q4_0                        // 32 values, 4.5 bits
	Q5_0                        // 32 values, 5.5 bits
	Q4_K                        // 256 values, 4.5 bits
	Q5_K                        // 256 values, 5.5 bits
	Q6_K                        // 256 values, 6.6 bits
	Q4_1                        // 32 values, 5 bits
	Q5_1                        // 32 values, 6 bits
	Q2_K                        // 256 values, 2.6 bits
	Q3_K                        // 256 values, 3.4 bits

	IQ4_NL // 32 values, 4.5 bits, with levels that are closer near zero
	IQ4_XS // 256 values, 4.25 bits, with the same levels
	MXFP4  // 32 values, 4.25 bits: 4-bit floats times a power of two
)

func (f BlockFormat) valid() bool { return f > 0 && quant.Format(f) < quant.FormatCount }

// String gives a name such as "q4_0".
func (f BlockFormat) String() string {
	if !f.valid() {
		return "BlockFormat(" + strconv.Itoa(int(f)) + ")"
	}
	return quant.Format(f).Layout().Name
}

// Block returns how many values one block holds, and how many bytes it takes.
func (f BlockFormat) Block() (values, bytes int) {
	if !f.valid() {
		return 0, 0
	}
	l := quant.Format(f).Layout()
	return l.Length, l.Bytes
}

func (f BlockFormat) checked() quant.Format {
	if !f.valid() {
		fault.Raise(ErrValue, "%v is not a block format", f)
	}
	return quant.Format(f)
}

// FromBlocks is [FromBytes] for quantised data. s has the type F32, and
// the blocks lie along its last axis, which they must fill exactly.
func FromBlocks(data []byte, s Shape, f BlockFormat, release func()) Tensor {
	return asBlocks("FromBlocks", FromBytes(data, NewShape(U8, len(data)), release), s, f)
}

func asBlocks(op string, bytes Tensor, s Shape, f BlockFormat) Tensor {
	return record(op, func() Tensor {
		s.usable()
		l, sizes := f.checked().Layout(), s.Sizes()
		last := len(sizes) - 1
		switch {
		case s.dtype != F32:
			fault.Raise(ErrDType, "quantised values are f32, not %v", s)
		case last < 0 || sizes[last]%l.Length != 0:
			fault.Raise(ErrShape, "the last axis of %v is not whole %v blocks of %d values", s, f, l.Length)
		case bytes.Size(0) != s.Count()/l.Length*l.Bytes:
			fault.Raise(ErrShape, "%v takes %d bytes as %v, not %d", s, s.Count()/l.Length*l.Bytes, f, bytes.Size(0))
		}
		rows := ir.NewReshape(bytes.node, ir.Resized(sizes, last, sizes[last]/l.Length*l.Bytes))
		return newTensor(ir.NewDequantize(rows, f.checked(), sizes[last]), s)
	}, bytes)
}

// Quantize rounds t to blocks that lie along the given axes, taken as one in that order: pass
// those that products will sum over. They may have any size. The result is F32, with t's axes,
// and [Eval] keeps only its blocks. A block with a NaN, an infinity or a value too large for its
// scale is all NaN. No gradient passes through the rounding.
func (t Tensor) Quantize(f BlockFormat, along ...Axis) Tensor {
	return record("Quantize", func() Tensor {
		t.requireKind(dtype.Float)
		if len(along) == 0 {
			fault.Raise(ErrShape, "no axis given for the blocks of %v to lie along", *t.shape)
		}
		blocked := t.shape.positions(nil, along)
		others := ir.OtherAxes(t.Rank(), blocked...)
		order := append(others, blocked...)
		length := ir.Product(ir.Pick(t.node.Dims, blocked))
		x := ir.Permute(ir.NewCast(t.node, dtype.F32), order)
		data := ir.NewQuantize(ir.NewReshape(x, append(ir.Pick(t.node.Dims, others), length)), f.checked())
		decoded := ir.NewReshape(ir.NewDequantize(data, f.checked(), length), x.Dims)
		return t.with(ir.NewBroadcast(decoded, t.node.Dims, order))
	}, t)
}

// storedNode returns what evaluating n stores: n itself, or its blocks if it is quantised.
func storedNode(n *ir.Node) *ir.Node {
	if data, _ := ir.QuantizedView(n); data != nil {
		return data
	}
	return n
}

// appendBlocksKey returns what a call passes for n, and appends how n is made of that if it is quantised.
func appendBlocksKey(key []byte, n *ir.Node) (passed *ir.Node, _ []byte) {
	data, steps := ir.QuantizedView(n)
	if data == nil {
		return n, key
	}
	key = append(key, 0xFF, byte(len(steps))) // with which no shape begins
	for _, step := range steps {
		key = step.AppendKey(key)
	}
	return data, key
}

// passBlocks makes the parameter for each quantised argument its blocks.
func passBlocks(params []*ir.Node, placeholders, args []Tensor) {
	for i, t := range args {
		if data, steps := ir.QuantizedView(t.node); data != nil {
			param := ir.NewParam(data.DType, data.Dims, i)
			param.Source, params[i] = params[i].Source, param
			placeholders[i].node = ir.Replay(param, steps, param.Source)
		}
	}
}

// Quantized reports whether t is stored as blocks, as the results of [Tensor.Quantize] and [FromBlocks] are.
func (t Tensor) Quantized() bool { return t.node != nil && storedNode(t.node) != t.node }
