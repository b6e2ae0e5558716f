package weights

import (
	"fmt"

	"github.com/tenon-ml/tenon"
)

var dtypes = map[int64]tenon.DType{
	1: tenon.F32, 2: tenon.U8, 3: tenon.I8, 4: tenon.U16, 5: tenon.I16, 6: tenon.I32, 7: tenon.I64,
	9: tenon.Bool, 10: tenon.F16, 11: tenon.F64, 12: tenon.U32, 13: tenon.U64, 14: tenon.C64, 15: tenon.C128,
	16: tenon.BF16, 17: tenon.F8E4M3FN, 18: tenon.F8E4M3FNUZ, 19: tenon.F8E5M2, 20: tenon.F8E5M2FNUZ,
	21: tenon.U4, 22: tenon.I4,
}

var missingTypes = map[int64]string{8: "string"}

// DType returns the element type that ONNX gives a number, or for a [Narrow] one that which holds it.
func DType(number int64) (tenon.DType, error) {
	if dt, ok := dtypes[number]; ok {
		return dt, nil
	}
	if narrow := NarrowType(number); narrow != nil {
		return narrow.Holder, nil
	}
	if name, ok := missingTypes[number]; ok {
		return 0, fmt.Errorf("the element type %s is not supported", name)
	}
	return 0, fmt.Errorf("the element type number %d is unknown", number)
}
