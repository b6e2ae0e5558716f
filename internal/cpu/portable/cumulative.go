package portable

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// lines is an array seen as one-dimensional lines along an axis.
type lines struct {
	array  // the first element of each line
	length int
	stride int
}

func (a array) along(axis int) lines {
	return lines{a.only(ir.OtherAxes(len(a.dims), axis)), a.dims[axis], a.strides[axis]}
}

func (l *lines) reverse() {
	l.start, l.stride = l.start+(l.length-1)*l.stride, -l.stride
}

func cumulative(f *run.Frame, def *ir.Def, args []array, out array) error {
	combine, axis, reverse := def.Cumulation()
	from, to := args[0].along(axis), out.along(axis)
	if reverse {
		from.reverse()
		to.reverse()
	}
	switch def.DType.Kind() {
	case dtype.Float:
		return scanLines(f, &from, &to, floatFunctions[combine])
	case dtype.Complex:
		return scanLines(f, &from, &to, complexFunctions[combine])
	}
	return scanLines(f, &from, &to, integerFunction(combine, def.DType))
}

// scanLines carries its total in the wide type, which keeps long F32 sums accurate.
func scanLines[T wide](f *run.Frame, from, to *lines, combine func(a, b T) T) error {
	return forRanges(f, to.array, ir.Product(to.dims), to.length, func(start, end int) {
		var buffer [runLength]T
		for line := start; line < end; line++ {
			var total T
			source, target := from.offset(line), to.offset(line)
			for first := 0; first < to.length && (first == 0 || !f.Cancelled()); first += runLength {
				values := buffer[:min(runLength, to.length-first)]
				load(values, &from.array, source+first*from.stride, from.stride)
				for i, v := range values {
					if first+i > 0 {
						v = combine(total, v)
					}
					total, values[i] = v, v
				}
				store(&to.array, target+first*to.stride, to.stride, values)
			}
		}
	})
}
