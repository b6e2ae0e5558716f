package tenon

import (
	"context"
	"encoding/binary"
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/quant"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// QuantizeWeight is for loading a model. It gives the values of [Tensor.Quantize] along the last axis, but the result
// holds no unrounded copy in memory. A tensor that is still in its file (see [FromReaderAt]) stays there, and its rows
// are rounded as they are read, so a compiled function keeps only the packed form. Any other is evaluated now.
// One that has the format already is left as it is.
func QuantizeWeight(ctx context.Context, t Tensor, f BlockFormat) (Tensor, error) {
	rounded := t.Quantize(f, -1)
	if err := rounded.Err(); err != nil {
		return rounded, err
	}
	r := newRoundingReader(t.node, quant.Format(f))
	if r == nil {
		return rounded, Eval(ctx, rounded)
	}
	if r.storedFormat == r.format {
		r.source.Release()
		return t, nil
	}
	rounded = record("QuantizeWeight", func() Tensor {
		shape := NewShape(U8, ir.Resized(t.node.Dims, t.Rank()-1, r.rowBytes())...)
		data := fromBuffer(shape, memory.FromFile(r, shape.Bytes(), r.source.Release))
		return t.with(ir.NewDequantize(data.node, r.format, r.length))
	}, t)
	return rounded, rounded.Err()
}

// roundingReader gives the blocks for rows of floats, or of other blocks, that are in a file.
type roundingReader struct {
	source         *memory.Buffer
	storedType     dtype.DType
	storedFormat   quant.Format // 0 for floats
	storedRowBytes int
	length         int // of a row
	format         quant.Format
}

// newRoundingReader returns nil unless n's rows lie in order in a file. The reader has a hold on that.
func newRoundingReader(n *ir.Node, format quant.Format) *roundingReader {
	r := &roundingReader{length: n.Dims[n.Rank()-1], format: format}
	for n.Cell() != nil {
		buffer, args, _ := n.Cell().Acquire()
		switch {
		case buffer != nil:
			size := n.DType.Size()
			if !buffer.InFile() || r.storedFormat == 0 && size != 2 && size != 4 {
				buffer.Release()
				return nil
			}
			r.source, r.storedType, r.storedRowBytes = buffer, n.DType, r.length*size
			if r.storedFormat != 0 {
				l := r.storedFormat.Layout()
				r.storedRowBytes = l.Count(r.length) * l.Bytes
			}
			return r
		case len(args) != 1:
			return nil
		case n.Op == ir.Dequantize && n.Dims[n.Rank()-1] == r.length:
			r.storedFormat = n.BlockFormat()
		case n.Op != ir.Reshape:
			return nil
		}
		n = args[0]
	}
	return nil
}

func (r *roundingReader) rowBytes() int {
	l := r.format.Layout()
	return l.Count(r.length) * l.Bytes
}

// roundedAtOnce is how many bytes of the file are read together.
const roundedAtOnce = 128 << 10

// ReadAt is asked only for bytes that there are.
func (r *roundingReader) ReadAt(part []byte, offset int64) (int, error) {
	rowBytes, l := r.rowBytes(), r.format.Layout()
	row, skipped := int(offset)/rowBytes, int(offset)%rowBytes
	end := row + (skipped+len(part)+rowBytes-1)/rowBytes
	rowsAtOnce := max(roundedAtOnce/r.storedRowBytes, 1)
	space, err := memory.Scratch(rowsAtOnce * r.storedRowBytes)
	if err != nil {
		return 0, err
	}
	defer memory.RecycleScratch(space)

	var values [quant.MostLength]float32
	blocks, done := make([]byte, rowBytes), 0
	for ; row < end; row += rowsAtOnce {
		strip := space[:min(end-row, rowsAtOnce)*r.storedRowBytes]
		if err := r.source.Read(strip, row*r.storedRowBytes); err != nil {
			return done, err
		}
		for ; len(strip) > 0; strip = strip[r.storedRowBytes:] {
			for first := 0; first < r.length; first += l.Length {
				count := min(r.length-first, l.Length)
				r.decode(values[:count], strip, first)
				clear(values[count:l.Length])
				r.format.Encode(blocks[first/l.Length*l.Bytes:], values[:l.Length])
			}
			done += copy(part[done:], blocks[skipped:])
			skipped = 0
		}
	}
	return done, nil
}

// decode gives the values of a stored row from number first on.
func (r *roundingReader) decode(values []float32, row []byte, first int) {
	switch {
	case r.storedFormat != 0:
		quant.Decode(values, r.storedFormat, row, first)
	case r.storedType == dtype.F32:
		for i := range values {
			values[i] = math.Float32frombits(binary.LittleEndian.Uint32(row[4*(first+i):]))
		}
	default:
		half := r.storedType.Minifloat()
		for i := range values {
			values[i] = float32(half.Decode(binary.LittleEndian.Uint16(row[2*(first+i):])))
		}
	}
}
