package portable

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

func reduce(f *run.Frame, def *ir.Def, args []array, out array) error {
	combine, axes := def.Reduction()
	identity := ir.Identity(combine, def.DType)
	rows, row := args[0].only(ir.OtherAxes(len(args[0].dims), axes...)), args[0].only(axes)
	row.start = 0
	coalesce(&row)
	switch def.DType.Kind() {
	case dtype.Float:
		return reduceRows(f, &rows, &row, &out, identity.Float(), floatFunctions[combine])
	case dtype.Complex:
		start := complex(identity.Float(), math.Float64frombits(identity.ImagBits))
		return reduceRows(f, &rows, &row, &out, start, complexFunctions[combine])
	}
	return reduceRows(f, &rows, &row, &out, identity.Int(), integerFunction(combine, def.DType))
}

// reduceRows combines the elements of row from each start in rows, a run at a time for accuracy.
func reduceRows[T wide](f *run.Frame, rows, row, out *array, identity T, combine func(a, b T) T) error {
	length := ir.Product(row.dims)
	return forRanges(f, *out, ir.Product(out.dims), length, func(start, end int) {
		var values [runLength]T
		for result := start; result < end; result++ {
			total, at := [1]T{identity}, rows.offset(result)
			row.runs(0, length, func(number, count int) {
				load(values[:count], row, at+row.offset(number), row.innerStride())
				partial := values[0]
				for _, v := range values[1:count] {
					partial = combine(partial, v)
				}
				total[0] = combine(total[0], partial)
			})
			store(out, out.offset(result), 0, total[:])
		}
	})
}
