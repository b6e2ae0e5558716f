package engine

import (
	"encoding/binary"
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// asLiteral returns a constant that is a single F32 or F64 as a Const, whose value the rewriter can see, or else nil.
func asLiteral(def *ir.Def, value *memory.Buffer) *ir.Node {
	if value == nil || value.Remote != nil || def.Count() != 1 {
		return nil
	}
	v := math.NaN()
	switch def.DType {
	case dtype.F32:
		v = float64(math.Float32frombits(binary.NativeEndian.Uint32(value.Bytes)))
	case dtype.F64:
		v = math.Float64frombits(binary.NativeEndian.Uint64(value.Bytes))
	}
	if math.IsNaN(v) {
		return nil // a literal would not keep the bits of a NaN
	}
	return ir.NewConst(def.DType, def.Dims, def.DType.Literal(v))
}
