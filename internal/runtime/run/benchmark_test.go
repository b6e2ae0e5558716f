package run

import (
	"fmt"
	"testing"
)

// BenchmarkSteps is the cost of a frame, and of handing out steps that do nothing.
func BenchmarkSteps(b *testing.B) {
	for _, steps := range []int{0, 400} {
		b.Run(fmt.Sprint(steps), func(b *testing.B) {
			for buffers := make([][]byte, 1); b.Loop(); {
				frame := NewFrame(b.Context(), buffers, 0)
				for range steps {
					if err := frame.Parallel(16, func(*Worker, int) {}); err != nil {
						b.Fatal(err)
					}
				}
				frame.Close()
			}
		})
	}
}
