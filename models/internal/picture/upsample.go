package picture

import "github.com/tenon-ml/tenon/models/internal/picture/jpeg"

// An upsampler writes row y of a plane at full size, from its two nearest rows. To double a size, both
// libraries weigh the nearest sample 3 and the next 1, but each rounds in its own way.
type upsampler func(out, near, far []byte, p jpeg.Plane, y int)

// upsampleJPEG is libjpeg-turbo's "fancy upsampling".
func upsampleJPEG(out, near, far []byte, p jpeg.Plane, y int) {
	switch doubles := p.Across == 2 && p.Width > 2; {
	case doubles && p.Down == 2:
		triangle(out, near, far, 8, 7)
	case doubles && p.Down == 1:
		triangle(out, near, near, 4, 8)
	case p.Across == 1 && p.Down == 2:
		for x := range near {
			out[x] = byte((3*int(near[x]) + int(far[x]) + 1 + y%2) >> 2)
		}
	default:
		for x := range out {
			out[x] = near[x/p.Across]
		}
	}
}

func upsampleWebP(out, near, far []byte, _ jpeg.Plane, _ int) { triangle(out, near, far, 8, 8) }

// triangle doubles a row. The biases are added, in sixteenths, before even and odd results are rounded down.
func triangle(out, near, far []byte, evenBias, oddBias uint32) {
	far = far[:len(near)]
	left := 3*uint32(near[0]) + uint32(far[0])
	out[0] = byte((4*left + evenBias) >> 4)
	for x := 1; x < len(near); x++ {
		right := 3*uint32(near[x]) + uint32(far[x])
		out[2*x-1] = byte((3*left + right + oddBias) >> 4)
		out[2*x] = byte((3*right + left + evenBias) >> 4)
		left = right
	}
	out[len(out)-1] = byte((4*left + oddBias) >> 4)
}
