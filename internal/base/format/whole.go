package format

import "github.com/tenon-ml/tenon/internal/base/dtype"

// Whole lays out a tensor of type dt in the default style, given all its elements as Widest(dt).
func Whole(dt dtype.DType, dims []int, data []byte) string {
	return Layout(dims, Words(dt, appendShown(nil, data, dims, Shown(dims)), len(dims) == 0, Default))
}

func appendShown(picked, data []byte, dims []int, shown [][]int) []byte {
	if len(dims) == 0 || len(data) == 0 {
		return append(picked, data...)
	}
	size := len(data) / dims[0]
	pick := func(i int) { picked = appendShown(picked, data[i*size:][:size], dims[1:], shown[1:]) }
	if shown[0] == nil {
		for i := range dims[0] {
			pick(i)
		}
	}
	for _, i := range shown[0] {
		pick(i)
	}
	return picked
}
