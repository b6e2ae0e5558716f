package plan

import "fmt"

// WinogradGradient is the call for an ir.NewLongConv. It cuts the kernel into pieces of GradientPiece taps a side.
// A task takes one group, for at most GradientBlock of the input channels and as many of the output's.
type WinogradGradient struct{ *Call }

// The sizes of a WinogradGradient.
const GradientPiece, GradientBlock = 4, 64

func (WinogradGradient) describe() (kernel, division string) {
	return fmt.Sprintf("winograd F(3x3, %[1]dx%[1]d) f32", GradientPiece), ""
}
