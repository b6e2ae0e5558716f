package portable

import (
	"math/bits"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

func threefry(f *run.Frame, def *ir.Def, args []array, out array) error {
	coalesce(&out, &args[0], &args[1], &args[2], &args[3])
	return forRanges(f, out, def.Count(), 8, func(start, end int) {
		var words [4][runLength]int64
		var results [runLength]int64
		out.runs(start, end, func(number, count int) {
			for i := range words {
				load(words[i][:count], &args[i], args[i].offset(number), args[i].innerStride())
			}
			for i := range count {
				x0, x1 := encipher(uint32(words[0][i]), uint32(words[1][i]), uint32(words[2][i]), uint32(words[3][i]))
				results[i] = int64(x0 ^ x1)
				if def.DType == dtype.U64 {
					results[i] = int64(x0)<<32 | int64(x1)
				}
			}
			store(&out, out.offset(number), out.innerStride(), results[:count])
		})
	})
}

// encipher is ir.WordArithmetic.Threefry without a call for each step.
func encipher(key0, key1, x0, x1 uint32) (uint32, uint32) {
	key2 := key0 ^ key1 ^ ir.ThreefryParity
	x0, x1 = x0+key0, x1+key1
	for group := range ir.ThreefryRotations {
		for _, by := range &ir.ThreefryRotations[group] {
			x0 += x1
			x1 = bits.RotateLeft32(x1, by) ^ x0
		}
		key0, key1, key2 = key1, key2, key0
		x0, x1 = x0+key0, x1+key1+uint32(group+1)
	}
	return x0, x1
}
