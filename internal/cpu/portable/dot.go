package portable

import (
	"github.com/tenon-ml/tenon/internal/base/quant"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// A product is worked out in square tiles, a stretch of the contracted axis at a time.
const (
	tileSide  = 48
	tileDepth = 128
)

func dot(f *run.Frame, def *ir.Def, args []array, out array) error {
	return bySort(def.DType, dotAs[int64], dotAs[float64], dotAs[complex128])(f, def, args, out)
}

// factor is one side of a product: where its batches start, and where the lines along the contracted axis start in one.
type factor struct {
	batches, lines array
	count, stride  int
}

func newFactor(a array, batchRank int) factor {
	last := len(a.dims) - 1
	side := factor{
		batches: a.only(ir.Span(0, batchRank)),
		lines:   a.only(ir.Span(batchRank, last)),
		stride:  a.strides[last],
	}
	side.lines.start = 0
	side.count = ir.Product(side.lines.dims)
	return side
}

// loadLines widens a stretch of each of some lines, tileDepth apart.
func loadLines[T wide](to []T, side *factor, batch, firstLine, lines, from, depth int) {
	start := side.batches.offset(batch)
	for i := range lines {
		line, at := to[i*tileDepth:][:depth], start+side.lines.offset(firstLine+i)
		for _, p := range side.lines.picks {
			length := p.indices.dims[len(p.indices.dims)-1]
			first := (batch*side.count + firstLine + i) * length
			at += p.scale * int(memory.As[int64](p.indices.data)[p.indices.offset(first)])
		}
		if format := side.lines.blocks; format != 0 {
			quant.Decode(any(line).([]float64), format, side.lines.data[at:], from)
		} else {
			load(line, &side.lines, at+from*side.stride, side.stride)
		}
	}
}

// eachTile returns the way to run the tiles of a product that contracts depth elements.
func eachTile(f *run.Frame, def *ir.Def, depth int) func(int, func(*run.Worker, int)) error {
	if def.DType.Bits() < 8 || def.Count() < workPerChunk/depth {
		return f.Serial
	}
	return f.Parallel
}

func tileScratch[T wide](w *run.Worker) (left, right, sums []T) {
	const lineValues, tileValues = tileSide * tileDepth, tileSide * tileSide
	scratch := memory.As[T](w.Scratch((2*lineValues + tileValues) * 16))
	return scratch[:lineValues], scratch[lineValues : 2*lineValues], scratch[2*lineValues:][:tileValues]
}

//go:noinline
func dotAs[T wide](f *run.Frame, def *ir.Def, args []array, out array) error {
	a, b := newFactor(args[0], def.BatchAxes()), newFactor(args[1], def.BatchAxes())
	depth := args[0].dims[len(args[0].dims)-1]
	down, across := (a.count+tileSide-1)/tileSide, (b.count+tileSide-1)/tileSide
	return eachTile(f, def, depth)(ir.Product(a.batches.dims)*down*across, func(w *run.Worker, tile int) {
		left, right, sums := tileScratch[T](w)
		batch, row, column := tile/across/down, tile/across%down*tileSide, tile%across*tileSide
		rows, columns := min(tileSide, a.count-row), min(tileSide, b.count-column)
		clear(sums[:rows*tileSide])
		for from := 0; from < depth && !f.Cancelled(); from += tileDepth {
			stretch := min(tileDepth, depth-from)
			loadLines(left, &a, batch, row, rows, from, stretch)
			loadLines(right, &b, batch, column, columns, from, stretch)
			multiplyTile(sums, left, right, rows, columns, stretch)
		}
		for i := range rows {
			store(&out, out.start+(batch*a.count+row+i)*b.count+column, 1, sums[i*tileSide:][:columns])
		}
	})
}

// multiplyTile takes four columns at once so that their sums overlap in time. Those past the last are never stored.
func multiplyTile[T wide](sums, left, right []T, rows, columns, depth int) {
	for j := 0; j < columns; j += 4 {
		b0 := right[j*tileDepth:][:depth]
		b1 := right[(j+1)*tileDepth:][:depth]
		b2 := right[(j+2)*tileDepth:][:depth]
		b3 := right[(j+3)*tileDepth:][:depth]
		for i := range rows {
			var s0, s1, s2, s3 T
			for k, v := range left[i*tileDepth:][:depth] {
				s0, s1, s2, s3 = s0+v*b0[k], s1+v*b1[k], s2+v*b2[k], s3+v*b3[k]
			}
			to := sums[i*tileSide+j:][:4]
			to[0], to[1], to[2], to[3] = to[0]+s0, to[1]+s1, to[2]+s2, to[3]+s3
		}
	}
}
