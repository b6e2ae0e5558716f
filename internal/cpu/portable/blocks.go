package portable

import (
	"github.com/tenon-ml/tenon/internal/base/quant"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// eachBlock calls body for each block along the last axis of values, with the number of its row and of its first value
// there.
func eachBlock(f *run.Frame, l *quant.Layout, values, out array, body func(row, first, count int)) error {
	length := values.dims[len(values.dims)-1]
	perRow := l.Count(length)
	return forRanges(f, out, ir.Product(values.dims)/length*perRow, 4*l.Length, func(start, end int) {
		for block := start; block < end; block++ {
			first := block % perRow * l.Length
			body(block/perRow, first, min(length-first, l.Length))
		}
	})
}

func quantize(f *run.Frame, def *ir.Def, args []array, out array) error {
	x, l, last := args[0], def.BlockFormat().Layout(), def.Rank()-1
	return eachBlock(f, l, x, out, func(row, first, count int) {
		var widened [quant.MostLength]float64
		var values [quant.MostLength]float32
		loadFloats(widened[:count], &x, x.offset(row*x.dims[last]+first), x.innerStride())
		for i, v := range widened[:count] {
			values[i] = float32(v)
		}
		def.BlockFormat().Encode(out.data[out.start+row*def.Dims[last]+first/l.Length*l.Bytes:], values[:l.Length])
	})
}

func dequantize(f *run.Frame, def *ir.Def, args []array, out array) error {
	data := args[0]
	l := def.BlockFormat().Layout()
	last := def.Rank() - 1
	return eachBlock(f, l, out, out, func(row, first, count int) {
		var storage [quant.MostLength]byte
		block := storage[:l.Bytes]
		at := data.offset(row*data.dims[last] + first/l.Length*l.Bytes)
		for i := range block {
			block[i] = data.data[at+i*data.innerStride()]
		}
		decoded := memory.As[float32](out.data)[out.start+row*def.Dims[last]+first:][:count]
		quant.Decode(decoded, def.BlockFormat(), block, 0)
	})
}
