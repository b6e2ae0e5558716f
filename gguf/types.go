package gguf

import (
	"io"
	"strings"

	"github.com/tenon-ml/tenon"
)

// A tensorType stores each row in blocks of a fixed number of values and bytes.
type tensorType struct {
	name                 string
	blockLen, blockBytes uint64
	load                 loader // nil for a type that can only be listed
}

type loader func(data io.ReaderAt, sizes []int, release func()) tenon.Tensor

func plain(dtype tenon.DType) loader {
	return func(data io.ReaderAt, sizes []int, release func()) tenon.Tensor {
		return tenon.FromReaderAt(data, tenon.NewShape(dtype, sizes...), release)
	}
}

func quantized(format tenon.BlockFormat) tensorType {
	values, bytes := format.Block()
	load := func(data io.ReaderAt, sizes []int, release func()) tenon.Tensor {
		return tenon.BlocksFromReaderAt(data, tenon.NewShape(tenon.F32, sizes...), format, release)
	}
	return tensorType{strings.ToUpper(format.String()), uint64(values), uint64(bytes), load}
}

var tensorTypes = map[uint32]tensorType{
	0:  {"F32", 1, 4, plain(tenon.F32)},
	1:  {"F16", 1, 2, plain(tenon.F16)},
	2:  quantized(tenon.Q4_0),
	3:  quantized(tenon.Q4_1),
	6:  quantized(tenon.Q5_0),
	7:  quantized(tenon.Q5_1),
	8:  quantized(tenon.Q8_0),
	9:  {"Q8_1", 32, 36, nil},
	10: quantized(tenon.Q2_K),
	11: quantized(tenon.Q3_K),
	12: quantized(tenon.Q4_K),
	13: quantized(tenon.Q5_K),
	14: quantized(tenon.Q6_K),
	15: {"Q8_K", 256, 292, nil},
	16: {"IQ2_XXS", 256, 66, nil},
	17: {"IQ2_XS", 256, 74, nil},
	18: {"IQ3_XXS", 256, 98, nil},
	19: {"IQ1_S", 256, 50, nil},
	20: quantized(tenon.IQ4_NL),
	21: {"IQ3_S", 256, 110, nil},
	22: {"IQ2_S", 256, 82, nil},
	23: quantized(tenon.IQ4_XS),
	24: {"I8", 1, 1, plain(tenon.I8)},
	25: {"I16", 1, 2, plain(tenon.I16)},
	26: {"I32", 1, 4, plain(tenon.I32)},
	27: {"I64", 1, 8, plain(tenon.I64)},
	28: {"F64", 1, 8, plain(tenon.F64)},
	29: {"IQ1_M", 256, 56, nil},
	30: {"BF16", 1, 2, plain(tenon.BF16)},
	34: {"TQ1_0", 256, 54, nil},
	35: {"TQ2_0", 256, 66, nil},
	39: quantized(tenon.MXFP4),
	40: {"NVFP4", 64, 36, nil},
	41: {"Q1_0", 128, 18, nil},
}
