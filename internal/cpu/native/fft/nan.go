package fft

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// spreadNaN makes each line NaN throughout unless its first term is finite: see ir.NewFFT.
// The lines lie side by side in so many lanes, with their first terms' imaginary parts at imagAt.
func (t *fourier) spreadNaN(lines []byte, lanes, imagAt int) {
	if t.part == dtype.F64 {
		spreadNaN(memory.As[float64](lines), lanes, imagAt)
	} else {
		spreadNaN(memory.As[float32](lines), lanes, imagAt)
	}
}

func spreadNaN[T float32 | float64](parts []T, lanes, imagAt int) {
	imags := parts[imagAt:][:lanes]
	for lane, re := range parts[:lanes] {
		if re*0 == imags[lane]*0 { // a NaN or an infinity gives NaN, which equals nothing
			continue
		}
		for i := lane; i < len(parts); i += lanes {
			parts[i] = T(math.NaN())
		}
	}
}
